# SPDX-License-Identifier: GPL-2.0-only
"""An open volume loses its header.  Each command that is printed then must bring the data back."""

import gc
import os
import random
import re
import shlex
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.command import command
from support.guest import sh
from support.lab import add_key
from support.samples import CHEAP_KDF, KEY, b64, luks, write
from xts_aesni.kernel import storage
from xts_aesni.libc import Call, syscall
from xts_aesni.luks import crypttab

KEYCTL_INVALIDATE = 21
NAME, NODE = "vault", "/dev/mapper/vault"
DATA = random.Random(20).randbytes(64 << 10)
LVM = "--config 'activation{udev_sync=0 udev_rules=0} devices{obtain_device_list_from_udev=0}'"

everywhere = pytest.mark.parametrize("lvm", [False, True], ids=["file system", "LVM"])


class Machine(ExitStack):
    """A volume with a mounted file system, perhaps on LVM, that holds DATA."""

    def start(self, lvm, *options, opening=""):
        self.lvm = lvm
        image, _ = luks(Path(), *options, size=12 << 20)
        self.disk = sh(f"losetup --find --show {image}").strip()
        self.callback(sh, f"losetup --detach {self.disk}")
        self.callback(self.close)
        sh(f"cryptsetup open -d secret {opening} {self.disk} {NAME} && mkdir mnt")
        if lvm:
            sh(f"vgcreate {LVM} -s 1m vg {NODE} && lvcreate {LVM} -Zn -L 6m -n lv vg")
        sh(f"mkfs.ext4 -q -b 4096 -O ^has_journal {self.top} && mount {self.top} mnt")
        write(Path("mnt/file"), DATA)
        os.sync()

    @property
    def top(self):
        return "/dev/mapper/vg-lv" if self.lvm else NODE

    def close(self):
        sh("! mountpoint -q mnt || umount mnt")
        sh(f"[ ! -e /dev/vg ] || vgchange {LVM} -an vg")
        sh(f"[ ! -e {NODE} ] || dmsetup remove {NAME}")

    def wipe(self):
        sh(f"dd if=/dev/zero of={self.disk} bs=1M count=1 oflag=direct status=none")

    def file_in(self, device):
        if self.lvm:
            sh(f"vgchange {LVM} -ay vg")
            device = self.top
        sh(f"e2fsck -fn {device} && mount {device} mnt")
        return Path("mnt/file").read_bytes()

    def file_after_reboot(self, options=""):
        self.close()
        sh(f"cryptsetup open -d secret {options} {self.disk} {NAME}")
        return self.file_in(NODE)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(storage.Storage, "in_ram", False)
    monkeypatch.setattr(storage.Storage, "lasts", True)
    monkeypatch.setattr(crypttab, "PATH", tmp_path / "crypttab")
    with Machine() as machine:
        yield machine


def advised(words):
    """The first command with these words that `status` prints."""
    outcome = command("status")
    said = outcome.out + outcome.err
    assert "do not close it or reboot" in said, outcome
    line = next(line for line in re.findall("`(.*?)`", said) if words in line)
    return line.replace("sudo ", "")


def follow(words, *more):
    line = advised(words)
    if not line.startswith("xts-aesni"):
        return sh(f"{line} {' '.join(more)}")
    outcome = command(*shlex.split(line)[1:], *more)
    assert outcome.code == 0, outcome
    return outcome


def restore(*more):
    follow("key restore", "-dsecret", *CHEAP_KDF, *more)


def is_well():
    outcome = command("status")
    return "do not close" not in outcome.out + outcome.err


# tier: test 6.1
def test_luks1_needs_neither_header_nor_passphrase(machine):
    machine.start(False, "--type=luks1")
    machine.wipe()
    assert "do not close it or reboot" in follow("key export").err
    restore()
    assert is_well() and machine.file_after_reboot() == DATA


@pytest.mark.parametrize(
    ("options", "opening"),
    [("--type=luks1", ""), ("--sector-size=4096", "--disable-keyring")],
    ids=["LUKS1", "LUKS2"],
)
def test_a_key_in_the_table_under_lvm(machine, options, opening):
    machine.start(True, options, opening=opening)
    machine.wipe()
    follow("key export")
    restore()
    assert is_well() and machine.file_after_reboot() == DATA


@pytest.mark.parametrize("same_uuid", [False, True])
def test_another_volumes_header_is_replaced_when_told(machine, same_uuid):
    machine.start(False, "--type=luks1")
    Path("other").mkdir()
    uuid = [f"--uuid={sh(f'cryptsetup luksUUID {machine.disk}').strip()}"] if same_uuid else []
    other, _ = luks(Path("other"), *uuid, key=KEY[::-1])
    sh(f"dd if={other} of={machine.disk} bs=1M count=2 oflag=direct status=none")
    follow("key export")
    for line in (f"restore FILE {machine.disk}", f"open FILE {machine.disk} rescued"):
        outcome = command("key", *line.split())
        assert outcome.code == 2 and "do not close it or reboot" in outcome.err
    restore("--replace-header", "--save=saved")
    assert is_well() and machine.file_after_reboot() == DATA


@everywhere
@pytest.mark.parametrize("kind", ["key backup", "header backup", "linked key"])
def test_a_key_in_the_keyring_comes_from_elsewhere(machine, lvm, kind):
    machine.start(lvm, "--sector-size=4096")
    if kind == "key backup":
        assert command("key", "export", NAME, "-oFILE", "--plain", "-dsecret").code == 0
    elif kind == "header backup":
        sh(f"cryptsetup luksHeaderBackup {machine.disk} --header-backup-file FILE")
    machine.wipe()
    if kind == "linked key":
        key = add_key("KEY", KEY)
        machine.callback(syscall, Call.KEYCTL, KEYCTL_INVALIDATE, key)
        follow("--volume-key-keyring")
    if kind == "header backup":
        proof = shlex.split(advised("key export"))[1:]
        follow("luksHeaderRestore", "--batch-mode")
        os.unlink("FILE")
        assert command(*proof, "-dsecret").code == 0
    else:
        restore()
    assert is_well() and machine.file_after_reboot() == DATA


@everywhere
def test_with_no_key_the_data_is_copied_off(machine, lvm):
    machine.start(lvm, "--sector-size=4096")
    machine.wipe()
    wrong = write(Path("wrong"), KEY[::-1])
    for options in ([], ["-dsecret"], ["--volume-key-file", wrong]):
        command("key", "export", NAME, "-oFILE", "--plain", *options).refused("do not close it")
    sh(f"cat {NODE} >/dev/null")  # the copy must not come from this cache
    write(Path("mnt/file"), DATA[::-1])
    sh("mount -o remount,ro mnt")
    follow("dd if=")
    assert not os.stat("FILE").st_mode & 0o077

    machine.close()
    copy = sh("losetup --find --show --sector-size 4096 FILE").strip()
    machine.callback(sh, f"losetup --detach {copy}")
    machine.callback(machine.close)
    assert machine.file_in(copy) == DATA[::-1]


@pytest.mark.parametrize("version", [1, 2])
def test_a_lost_detached_header_is_not_put_on_the_data(machine, version):
    header = Path("header").absolute()
    machine.start(
        False,
        f"--type=luks{version}",
        f"--header={header}",
        "--offset=0",
        opening=f"--header={header}",
    )
    write(crypttab.PATH, f"{NAME} {machine.disk} none luks,header={header}\n")
    if version == 2:
        assert command("key", "export", NAME, "-oFILE", "--plain", "-dsecret").code == 0
    write(header, bytes(1 << 20))
    assert "luksHeaderRestore" not in command("status").err
    if version == 1:
        follow("key export")
    restore()
    os.replace("NEW-FILE", header)
    assert is_well() and machine.file_after_reboot(f"--header={header}") == DATA


@pytest.mark.parametrize("opening", ["", "--disable-keyring"])
def test_a_header_backup_with_an_older_key_is_found_out(machine, opening):
    machine.start(False, opening=opening)
    Path("other").mkdir()
    uuid = sh(f"cryptsetup luksUUID {machine.disk}").strip()
    other, _ = luks(Path("other"), f"--uuid={uuid}", key=KEY[::-1])
    sh(f"dd if={other} of={machine.disk} bs=1M count=2 oflag=direct status=none")
    if opening:
        assert not is_well()
    else:
        command("key", "export", NAME, "-oFILE", "--plain", "-dsecret").refused(
            "not the one in use"
        )


@pytest.mark.parametrize("good", [0, 64], ids=["header", "key slot"])
def test_bad_sectors_lead_to_a_detached_header(machine, good):
    machine.start(False, "--type=luks1")
    machine.close()
    loop, machine.disk = machine.disk, "/dev/mapper/sick"
    sh(f"dmsetup create sick --table '0 24576 linear {loop} 0'")
    machine.callback(sh, "dmsetup remove sick")
    machine.callback(gc.collect)  # the command ran in this process, and its header is still loaded
    machine.callback(machine.close)
    assert machine.file_after_reboot() == DATA
    start = f"0 {good} linear {loop} 0\n" if good else ""
    table = f"{start}{good} 8 error\n{good + 8} {24568 - good} linear {loop} {good + 8}\n"
    sh("dmsetup load sick && dmsetup resume sick", table)
    assert command("status").code == 1 and "--header NEW-FILE" in advised("key restore")
    follow("key export")
    restore()
    assert machine.file_after_reboot("--header=NEW-FILE") == DATA


def test_no_header_is_written_for_one_of_several_segments(machine):
    machine.start(False, "--type=luks1")
    assert command("key", "export", NAME, "-oFILE", "--plain").code == 0
    machine.wipe()
    line = "{} {} crypt aes-xts-plain64 {} {} " + machine.disk + " {}\n"
    table = line.format(0, 20472, KEY.hex(), 0, 4096) + line.format(
        20472, 8, "12" * 63 + "34", 20472, 24568
    )
    sh(f"dmsetup load {NAME} && dmsetup resume {NAME}", table)
    outcome = command("key", "restore", "FILE", machine.disk, "-dsecret", "--force")
    assert outcome.code == 2 and "another key or layout" in outcome.err


def test_any_slip_repeats_the_warning(machine):
    machine.start(False, "--type=luks1")
    machine.wipe()
    for line in (f"restore absent {machine.disk}", f"export {NAME} -oF --wrap-key-file=absent"):
        outcome = command("key", *line.split())
        assert outcome.code == 2 and outcome.err.count("do not close it or reboot") == 1


def test_a_volume_that_no_backup_fits_is_not_told_to_make_one(machine):
    machine.start(False, "--type=luks1", "--cipher=aes-cbc-plain64", "--key-size=256")
    machine.wipe()
    outcome = command("key", "export", NAME, "-oFILE", "--plain")
    outcome.refused("do not close it or reboot", "dd if=")
    assert "xts-aesni key" not in outcome.err


def test_the_open_volume_proves_a_key_that_the_data_cannot(machine):
    machine.start(False)
    sh(f"umount mnt && dd if=/dev/urandom of={NODE} bs=1M count=2 oflag=direct status=none")
    assert command("key", "export", NAME, "-oFILE", "--plain", "-dsecret").code == 0
    write(Path("wrong"), Path("FILE").read_text().replace(b64(KEY), b64(KEY[::-1])))
    machine.wipe()
    outcome = command("key", "restore", "wrong", machine.disk, "-dsecret", "--force")
    assert outcome.code == 2 and "another key" in outcome.err and not is_well()
    restore()
    assert is_well()


@pytest.mark.parametrize(
    "verb", ["doctor", "switch --all --to stock", "tune vault", "key export vault -oF --plain"]
)
def test_every_verb_gives_the_way_out(machine, verb):
    machine.start(False)
    machine.wipe()
    line = advised("dd if=").replace("dd if=", "sudo dd if=")
    outcome = command(*verb.split())
    said = " ".join((outcome.out + outcome.err).split())
    assert outcome.code and "do not close it or reboot" in said and line in said, outcome
