# SPDX-License-Identifier: GPL-2.0-only
"""Whether the boot images hold the module: initramfs files, and unified kernel images (UKIs)."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import files, system, volumes
from ..errors import Error
from ..kernel import module, storage
from . import OK, PROBLEM, UNKNOWN, Check, installation

PARTITIONS = (Path("/boot"), Path("/efi"), Path("/boot/efi"))
FAT_SECONDS = 2  # to which it rounds a file's time down


def remedy(release: str, caution: str) -> str:
    renew = "if your boot loader checks the image's hash or signature, renew that afterwards"
    command = installation.advice("image-command", release)
    return f"{caution}{renew}; to make a new boot image, {command}"


def check(releases: list[str], caution: str) -> Iterator[Check]:
    # A machine falls back on its other kernels, so their images are best left as they are.
    in_use = {os.uname().release, *releases[-1:]}
    for release in (each for each in releases if each in in_use):
        if not (installed := installation.SETUP.exists() and module.info("filename", release)):
            continue  # the dkms check has said so
        findings = [_judge(image, Path(installed)) for image in _images(release)]
        for result, detail in findings or [_lacking("no boot image was found", UNKNOWN)]:
            advice = None if result == OK else remedy(release, caution)
            yield Check("initramfs", release, result, detail, advice)


def _images(release: str) -> list[Path]:
    # Arch names a kernel's files after its package.
    name = files.text(installation.MODULES / release / "pkgbase") or release
    patterns = [
        *(f"initrd.img-{release}", f"initrd-{release}", f"initramfs-{release}.img"),
        *(f"initramfs-{name}.img", f"*/{release}/initrd", f"*/{release}/initrd.img-{release}"),
        *(f"EFI/Linux/*-{name}.efi", f"EFI/Linux/*-{release}[+.]*efi"),
        f"EFI/Linux/linux-{release}-*.efi",
    ]
    found = (path for folder in PARTITIONS for each in patterns for path in folder.glob(each))
    return sorted({path.resolve() for path in found if path.is_file()})


def _judge(image: Path, installed: Path) -> tuple[str, str]:
    if not (listing := _listing(image)):
        return _lacking(f"{image} cannot be listed", UNKNOWN)
    if f"/{module.NAME}.ko" not in listing:
        return _lacking(f"{image} lacks the module", PROBLEM)
    if image.stat().st_mtime + FAT_SECONDS < installed.stat().st_mtime:
        return PROBLEM, f"{image} is older than the module"
    return OK, f"{image} holds the module"


def _lacking(detail: str, result: str) -> tuple[str, str]:
    """What opens after the root gets the module from there."""
    # Where the root's disks are out of sight, as in a chroot or on ZFS, they may be encrypted.
    layers = {block for block in storage.under(Path("/")).layers if block.sectors}
    if layers and layers.isdisjoint(volumes.opened_by_cryptsetup()):
        return OK, f"{detail}, which is no loss, as the root is not encrypted"
    return result, detail


def _listing(image: Path) -> str:
    with suppress(Error), tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        if image.suffix == ".efi":
            uki, image = image, Path(folder, "initrd")
            system.run("objcopy", "-O", "binary", "--only-section=.initrd", str(uki), str(image))
        for lister in "lsinitramfs", "lsinitrd", "lsinitcpio":
            with suppress(Error):
                return system.run(lister, str(image)).stdout
    return ""
