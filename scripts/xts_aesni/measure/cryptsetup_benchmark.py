# SPDX-License-Identifier: GPL-2.0-only
"""Run `cryptsetup benchmark` on a chosen driver, which it has no option for."""

import re
import socket

from .. import system
from ..errors import Error, Unavailable
from ..kernel import drivers
from .stats import MIB_IN_MB

REQUEST_BYTES = 65536
PROBES = 3


def require() -> None:
    system.find("cryptsetup")
    _bind().close()


def run(driver: str, key_bits: int) -> dict[str, float]:
    """MB/s in each direction."""
    with drivers.on_top(driver):
        _confirm_winner(driver)
        result = system.run(
            "cryptsetup", "benchmark", "--cipher=aes-xts", f"--key-size={key_bits}", check=False
        )
        _confirm_winner(driver)
    if result.returncode != 0:
        raise Error(f"cryptsetup benchmark failed ({system.complaint(result)}): try --only kernel")
    return parse(result.stdout, key_bits)


def parse(text: str, key_bits: int) -> dict[str, float]:
    speed = r"\s+(\d+\.\d+) MiB/s"
    found = re.search(rf"aes-xts\s+{key_bits}b{speed}{speed}", text)
    if not found or not all(map(float, found.groups())):
        last = text.strip().rpartition("\n")[2].strip()
        raise Error(f"cryptsetup benchmark gave no speed ({last!r}): try --only kernel")
    return {"encrypt": float(found[1]) * MIB_IN_MB, "decrypt": float(found[2]) * MIB_IN_MB}


def _bind() -> socket.socket:
    """Ask for xts(aes) as cryptsetup does."""
    link = None
    try:
        link = socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)
        link.bind(("skcipher", drivers.XTS))
    except OSError as error:
        if link:
            link.close()
        raise Unavailable(
            f"cryptsetup benchmark needs AF_ALG, which this kernel refuses ({error.strerror}): "
            "allow the module algif_skcipher, and keep crypto.af_alg_restrict under 2"
        ) from error
    return link


def _confirm_winner(driver: str) -> None:
    """See whose count of users rises.  Others' opening and closing can hide that, so retry."""
    for _ in range(PROBES):
        before = drivers.registered()
        with _bind():
            risen = drivers.gained_users(before)
        if risen == [driver]:
            return
    winner = " or ".join(risen) or "another driver"
    raise Error(f"AF_ALG got {winner}, not {driver}: stop whatever else is setting priorities")
