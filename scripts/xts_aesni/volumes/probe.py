# SPDX-License-Identifier: GPL-2.0-only
"""The driver that a volume really uses.

No interface reports it.  But asking for a volume's table runs crypt_status() on each segment, and
a kprobe there can follow pointers from the target to the driver's name.  That causes no I/O and
reads no key.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..kernel import btf, kprobe, module
from . import Closed, Volume

BTF = Path("/sys/kernel/btf")
BLK_OPEN_WRITE = 2  # and FMODE_WRITE before it

# The templates that dm-crypt puts around xts(aes): essiv(XTS,HASH) and authenc(MAC,XTS).
TEMPLATES = re.compile(r"essiv\((.*),[^,]*\)|authenc\([^,]*,(.*)\)")
INLINE = "dm-inlinecrypt leaves the work to the disk's controller, or to blk-crypto-fallback"


class Use(NamedTuple):
    """A volume, and the drivers that it uses."""

    volume: Volume
    drivers: tuple[str, ...] = ()  # distinct, of its AES-XTS segments if any; empty if unknown
    why_unknown: str | None = None
    writable_table: bool | None = None

    @property
    def driver(self) -> str | None:
        return " + ".join(self.drivers) or None

    @property
    def xts_driver(self) -> str | None:
        """Without any template around it.  None if unknown, or if the segments differ."""
        names = set(map(_unwrap, self.drivers))
        return names.pop() if len(names) == 1 else None

    @property
    def ours(self) -> bool | None:
        if self.drivers:
            return all(f"{module.NAME}_" in name for name in self.drivers)
        return None if self.volume.main.aes_xts and module.LOADED.exists() else False

    @property
    def partly_ours(self) -> bool | None:
        """Like `ours`, but one segment is enough."""
        return any(f"{module.NAME}_" in name for name in self.drivers) or self.ours


def _unwrap(name: str) -> str:
    while inside := TEMPLATES.fullmatch(name):
        name = inside[1] or inside[2]
    return name


def survey(wanted: Sequence[Volume]) -> list[Use]:
    """Each volume as it is now, with its driver.  Leaves out any that has been closed."""
    if all(volume.main.inline for volume in wanted):
        return [interpret(volume, []) for volume in wanted]
    try:
        with kprobe.listening(*_definition()) as take:
            found = []
            for volume in wanted:
                is_open, samples = volume.refresh(), take()
                if is_open:
                    found.append(interpret(volume, samples))
            return found
    except PermissionError:
        why = "the kernel forbids kprobes, as in a container or under lockdown=confidentiality"
    except OSError as error:
        why = f"the kernel offers no kprobe events ({error.strerror})"
    except ValueError as error:
        why = f"the kernel's type information, {BTF}, will not do: {error}"
    return [Use(volume, why_unknown=INLINE if volume.main.inline else why) for volume in wanted]


def examine(volume: Volume) -> Use:
    for use in survey([volume]):
        return use
    raise Closed


def interpret(volume: Volume, samples: Sequence[kprobe.Sample]) -> Use:
    if volume.main.inline:
        return Use(volume, why_unknown=INLINE)
    segments = volume.segments
    # A long table is asked for more than once, and the last answer is the whole one.
    names = [
        sample["aead" if (segment.option("integrity") or "").endswith(":aead") else "skcipher"]
        for segment, sample in zip(segments, samples[-len(segments) :])
        if segment.aes_xts == volume.main.aes_xts
    ]
    if len(samples) < len(segments) or not all(re.fullmatch(r"[!-~]+", name) for name in names):
        return Use(volume, why_unknown="the kprobe gave no answer: are kprobes switched off?")
    writable = bool(int(samples[-1]["mode"]) & BLK_OPEN_WRITE)
    return Use(volume, tuple(dict.fromkeys(names)), writable_table=writable)


@functools.cache
def _definition() -> tuple[str, dict[str, str]]:
    """The function to probe, and what to fetch there.  +8(x) means the word at x + 8."""
    loaded = Path("/sys/module/dm_crypt/initstate").exists()  # or else it is built in
    files = [BTF / "vmlinux", *([BTF / "dm_crypt"] if loaded else [])]
    if not all(file.exists() for file in files):
        raise ValueError("it is missing; use a kernel with CONFIG_DEBUG_INFO_BTF")
    at = btf.Types(*(file.read_bytes() for file in files)).offset
    config = f"+{at('dm_target', 'private')}(%di)"
    fetches = {"mode": f"+{at('dm_dev', 'mode')}(+{at('crypt_config', 'dev')}({config})):u32"}
    # dm-crypt holds one kind of transform or the other, in a union: fetch it as both.
    transform = f"+0(+{at('crypt_config', 'cipher_tfm')}({config}))"
    for kind in ("skcipher", "aead"):
        offset = at(f"crypto_{kind}", "base") + at("crypto_tfm", "__crt_alg")
        fetches[kind] = f"+{at('crypto_alg', 'cra_driver_name')}(+{offset}({transform})):string"
    return "dm_crypt:crypt_status" if loaded else "crypt_status", fetches
