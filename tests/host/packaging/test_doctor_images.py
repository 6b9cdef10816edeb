# SPDX-License-Identifier: GPL-2.0-only
# tier: test
"""Which boot images `xts-aesni doctor` finds, and what it makes of them."""

import os
import subprocess

import pytest

from xts_aesni import volumes
from xts_aesni.doctor import images, installation
from xts_aesni.kernel import blocks, module, storage

RELEASE = "6.12.1-amd64"
STUB = "/usr/lib/systemd/boot/efi/linuxx64.efi.stub"


@pytest.fixture
def add_image(tmp_path, monkeypatch):
    (tmp_path / "xts_aesni.ko").touch()
    (tmp_path / "init").touch()
    monkeypatch.setattr(module, "info", lambda field, release: str(tmp_path / "xts_aesni.ko"))
    monkeypatch.setattr(installation, "SETUP", tmp_path)
    monkeypatch.setattr(installation, "MODULES", tmp_path)
    monkeypatch.setattr(installation, "advice", lambda topic, release: f"{topic} {release}")
    monkeypatch.setattr(images, "PARTITIONS", [tmp_path / "boot"])
    monkeypatch.setattr(storage, "under", lambda folder: storage.Storage("", []))

    def add(name, files="init lib/xts_aesni.ko"):
        image = tmp_path / "boot" / name
        image.parent.mkdir(parents=True, exist_ok=True)
        script = f"mkdir -p lib; touch {files}; ls {files} | cpio --quiet -o -H newc >cpio; "
        if image.suffix == ".efi":
            script += f"objcopy --add-section .initrd=cpio {STUB} {image}"
        else:
            script += f"gzip <cpio >{image}"
        subprocess.run(script, shell=True, check=True, cwd=tmp_path, stderr=subprocess.DEVNULL)
        return image

    return add


@pytest.mark.parametrize(
    "name",
    ["initrd.img-{}", "initramfs-{}.img", "1234/{}/initrd", "EFI/Linux/1234-{}+3-0.efi"]
    + ["EFI/Linux/linux-{}-1234.efi"],
)
def test_each_layout(add_image, name):
    add_image(name.format(RELEASE.replace("6.12.1", "6.12.10")), "init")
    image = add_image(name.format(RELEASE), "init")
    (finding,) = images.check([RELEASE], "careful; ")
    assert (finding.result, finding.detail) == ("problem", f"{image} lacks the module")
    assert finding.remedy.startswith("careful; if your boot loader checks")
    assert finding.remedy.endswith(f"to make a new boot image, image-command {RELEASE}")

    add_image(name.format(RELEASE))
    assert [(each.result, each.remedy) for each in images.check([RELEASE], "")] == [("ok", None)]
    os.utime(image, (0, 0))
    assert "older than the module" in next(images.check([RELEASE], "")).detail


def test_arch_names_images_after_the_package(add_image, tmp_path):
    (tmp_path / RELEASE).mkdir()
    (tmp_path / RELEASE / "pkgbase").write_text("linux\n")
    for name in "initramfs-linux.img", "initramfs-linux-lts.img", "EFI/Linux/arch-linux.efi":
        add_image(name)
    assert [each.result for each in images.check([RELEASE], "")] == ["ok", "ok"]


def test_what_cannot_be_found_or_read_is_unknown(add_image):
    assert [each.result for each in images.check([RELEASE], "")] == ["unknown"]
    add_image(f"initrd.img-{RELEASE}").write_text("no archive")
    assert [each.result for each in images.check([RELEASE], "")] == ["unknown"]


def test_no_new_image_is_asked_for_a_fallback_kernel(add_image):
    add_image("initrd.img-6.1.0", "init")
    add_image(f"initrd.img-{RELEASE}")
    assert [each.subject for each in images.check(["6.1.0", RELEASE], "")] == [RELEASE]


@pytest.mark.parametrize("encrypted, result", [("dm-0", "problem"), ("dm-7", "ok")])
def test_nor_for_a_root_that_is_not_encrypted(add_image, monkeypatch, encrypted, result):
    add_image(f"initrd.img-{RELEASE}", "init")
    monkeypatch.setattr(storage.Storage, "layers", list(map(blocks.Block, ["dm-1", "dm-0"])))
    monkeypatch.setattr(blocks.Block, "sectors", 8)
    monkeypatch.setattr(volumes, "opened_by_cryptsetup", lambda: [blocks.Block(encrypted)])
    assert [each.result for each in images.check([RELEASE], "")] == [result]
