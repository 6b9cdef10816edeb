# SPDX-License-Identifier: GPL-2.0-only
"""udev must go on seeing a volume as it did, and must never look inside a temporary mapping."""

import os
import subprocess
from pathlib import Path

from support.guest import sh, wait_until
from xts_aesni import volumes
from xts_aesni.kernel import mapper, mappings

UUID = "01234567-89ab-cdef-0123-456789abcdef"


def properties(name):
    sh("udevadm settle")
    lines = sh(f"udevadm info -q property {mapper.query(name).node}").splitlines()
    return dict(line.split("=", 1) for line in lines)


def test_links_stay_with_the_volume(lab, command, monkeypatch):
    monkeypatch.delenv("DM_DISABLE_UDEV")
    monkeypatch.setenv("SYSTEMD_IGNORE_CHROOT", "1")
    daemon = subprocess.Popen(["/usr/lib/systemd/systemd-udevd", "--resolve-names=never"])
    lab.callback(sh, "rm -rf /run/udev /dev/disk")  # or later tests would wait for udev
    lab.callback(daemon.wait)
    lab.callback(daemon.terminate)
    wait_until(Path("/run/udev/control").exists)

    lab.luks("data")
    sh(f"mkswap -U {UUID} /dev/mapper/data")
    link = f"/dev/disk/by-uuid/{UUID}"
    wait_until(lambda: os.path.exists(link))
    assert command("switch data --to stock -d key").code == 0
    after = properties("data")
    assert after["ID_FS_UUID"] == UUID and after.get("SYSTEMD_READY") != "0"
    assert "DM_UDEV_DISABLE_OTHER_RULES_FLAG" not in after
    assert os.path.realpath(link) == mapper.query("data").node

    lab.plain("swap")
    sh("mkswap /dev/mapper/swap")
    with mappings.temporary(volumes.read("swap").table) as copy:
        seen = properties(copy.name)
    assert seen["DM_UDEV_DISABLE_OTHER_RULES_FLAG"] == "1"
    assert "ID_FS_UUID" not in seen and "DEVLINKS" not in seen
