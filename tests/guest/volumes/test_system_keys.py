# SPDX-License-Identifier: GPL-2.0-only
"""Open volumes unlock with what the system knows, and unlocking harms nothing."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import exit_code
from support.guest import sh, stand_in, wait_until
from support.lab import PASSPHRASE, QUICK, SMALL, add_key, die, fill, read, spawn, stock, users
from xts_aesni import memory
from xts_aesni.luks import header, sources
from xts_aesni.luks.container import Container

KEYS = Path("/etc/cryptsetup-keys.d")
# Linux 5.10 runs with cryptsetup 2.3.
NEW_CRYPTSETUP = pytest.mark.only_on("6.12")


@pytest.fixture
def crypttab(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    yield Path("/etc/crypttab").write_text
    Path("/etc/crypttab").unlink(missing_ok=True)
    shutil.rmtree(KEYS, ignore_errors=True)


# tier: test 6.1
def test_one_unattended_command_moves_every_volume(lab, command, crypttab):
    here = Path.cwd()
    lab.format("data", f"{SMALL} --header header")
    lab.open("data", "--header header", stock())
    lab.luks("logs", driver=stock())
    lab.format("mail")
    lab.open("mail", driver=stock())
    lab.plain("swap", driver=stock())
    KEYS.mkdir()
    shutil.copy("key", KEYS / "logs.key")
    Path("padded").write_text(f"pad{PASSPHRASE}")
    crypttab(
        f"# name device key options\n"
        f"data\t{here}/data.img\t{here}/key\tluks,discard,header={here}/header\n\n"
        f"logs {here}/logs.img none luks\n"
        f"renamed UUID={sh('cryptsetup luksUUID mail.img')[:-1]} {here}/padded keyfile-offset=3\n"
        f"swap /dev/loop3 /dev/urandom swap,cipher=aes-xts-plain64,size=512\n"
    )
    result = command("switch --all")
    assert (result.code, result.err, users()) == (0, "", 4)


def test_a_key_and_a_header_on_a_stick(lab, command, crypttab):
    os.mkdir("files")
    shutil.copy("key", "files/key")
    lab.format("data", f"{SMALL} --header files/header")
    lab.open("data", "--header files/header", stock())
    stick = lab.loop("stick", 8)
    sh(f"mkfs.ext4 -q -d files {stick}")
    crypttab(f"data /dev/none /key:{stick} header=/header:{stick}")
    assert (command("switch data").code, users()) == (0, 1)
    assert stick not in Path("/proc/mounts").read_text()

    sh(f"mount {stick} files")
    lab.callback(sh, "umount files")
    assert (command("switch data --to stock").code, users()) == (0, 0)


def test_a_kill_while_the_stick_is_mounted_leaves_it_free(lab, crypttab):
    def mounted_then_die(path, *_):
        Path("seen").write_bytes(Path(path).read_bytes())
        die()

    os.mkdir("files")
    shutil.copy("key", "files/key")
    lab.luks("data", driver=stock())
    sh(f"mkfs.ext4 -q -d files {(stick := lab.loop('stick', 8))}")
    crypttab(f"data /dev/none /key:{stick}")
    pid = spawn("switch data", lambda: setattr(sources, "key_file", mounted_then_die))
    assert (exit_code(pid), Path("seen").read_text()) == (-signal.SIGKILL, PASSPHRASE)
    wait_until(lambda: not Path("/sys/fs/ext4", Path(stick).name).exists())


def test_cephs_key_comes_from_its_monitors(lab, command, crypttab, monkeypatch):
    fsid, osd = "01234567-89ab-cdef-0123-456789abcdef", Path("osd/my-cluster-7").absolute()
    lab.luks("data", driver=stock())
    lab.luks("other", driver=stock())
    osd.mkdir(parents=True)
    (osd / "fsid").write_text(f"{fsid}\n")
    (osd / "block.db").symlink_to("/dev/mapper/data")
    monkeypatch.setattr(sources, "OSDS", osd.parent)
    monkeypatch.setenv("PATH", stand_in(Path.cwd(), "ceph", 'echo "$@" >>asked; cat key')["PATH"])
    result = command("switch --all --json")
    assert [volume["result"] for volume in result.json["volumes"]] == ["moved", "failed"]
    assert Path("asked").read_text() == (
        f"--conf=/etc/ceph/my-cluster.conf --name=client.osd-lockbox.{fsid} "
        f"--keyring={osd}/lockbox.keyring config-key get dm-crypt/osd/{fsid}/luks\n"
    )

    # Ceph's user can write there, and must not get a secret of root's onto a command line.
    (osd / "fsid").write_text("root:secret")
    assert "fsid is damaged" in command("switch data --to stock").err
    assert "secret" not in Path("asked").read_text()


@NEW_CRYPTSETUP
def test_a_volume_key_kept_in_a_keyring(lab, command, crypttab):
    lab.luks("data", flags="--link-vk-to-keyring @u::%user:kept", driver=stock())
    data = fill("data")
    add_key("unrelated", bytes(64))
    for name, cause in {"gone": "in no keyring", "unrelated": "not this volume's"}.items():
        assert cause in command(f"switch data --volume-key-keyring {name}").err
    assert (command("switch data --volume-key-keyring %user:kept").code, users()) == (0, 1)
    crypttab("data /dev/none none link-volume-key=@u::%user:kept")
    assert (command("switch data --to stock").code, users()) == (0, 0)
    assert read("data") == data


@NEW_CRYPTSETUP
def test_a_key_file_adds_to_tokens(lab, command):
    lab.luks("data", "--sector-size 512", driver=stock())
    sh("cryptsetup token add --key-description adds data.img")
    add_key("adds", PASSPHRASE.encode())
    Path("wrong").write_text("wrong")
    assert (command("switch data -d wrong").code, users()) == (0, 1)
    assert command("key export data.img -o backup --plain -d wrong").code == 0
    assert command("verify data --token-type other --key-description adds").code == 0


def test_unlocking_has_no_service_killed(lab, command):
    costly = "--pbkdf argon2id --pbkdf-memory 131072 --pbkdf-parallel 1 --pbkdf-force-iterations 4"
    sh(f"cryptsetup luksFormat -q {costly} -d key {SMALL} {lab.image('data')}")
    lab.open("data", driver=stock())
    hold = f"held = b'x' * {memory.available() - (100 << 20)}; print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], **pipes) as service:
        service.stdout.readline()
        result = command("switch data -d key")
        service.communicate(b"\n")
    assert (result.code, users(), service.returncode) == (1, 0, 0)
    assert "key slot 0 needs 160 MiB" in result.err
    assert (command("switch data -d key").code, users()) == (0, 1)


@pytest.mark.parametrize("good", [0, 64], ids=["header", "key slot"])
def test_a_failing_disk_is_named_as_such(lab, command, good):
    device = lab.loop("disk")
    lab.mapped("disk", f"0 4096 linear {device} 0")
    sh(f"cryptsetup luksFormat -q {QUICK} {SMALL} --sector-size 512 -d key /dev/mapper/disk")
    sh("cryptsetup open -d key /dev/mapper/disk data")
    lab.callback(sh, "cryptsetup close data")
    start = f"0 {good} linear {device} 0\n" if good else ""
    sh("dmsetup load disk", f"{start}{good} {2048 - good} error\n2048 2048 linear {device} 2048")
    sh("dmsetup resume disk")
    for line in ("switch data --to stock", "key export /dev/mapper/disk -o backup --plain"):
        result = command(f"{line} -d key")
        assert result.code == 2 and "I/O error" in result.err and "do not close" in result.err


@NEW_CRYPTSETUP
def test_a_drive_that_also_encrypts_is_refused(lab, command):
    """No emulator has such a drive, so give an ordinary volume the marks of one."""
    lab.luks("data", driver=stock())
    with open(sh("losetup -n -O NAME -j data.img").strip(), "r+b", 0) as device:
        for start in (0, 0x4000):
            copy = bytearray(os.pread(device.fileno(), 0x4000, start))
            metadata = json.loads(copy[4096:].rstrip(b"\0"))
            opal = {"opal_segment_number": 1, "opal_key_size": 32, "opal_segment_size": "1048576"}
            metadata["segments"]["0"] |= {"type": "hw-opal-crypt", "size": "1048576", **opal}
            metadata["config"]["requirements"] = {"mandatory": ["opal"]}
            copy[4096:] = json.dumps(metadata).encode().ljust(0x3000, b"\0")
            copy[448:512] = bytes(64)
            copy[448:480] = hashlib.sha256(copy).digest()
            os.pwrite(device.fileno(), copy, start)
        os.fsync(device.fileno())
    result = command("switch data -d key")
    assert (result.code, users()) == (1, 0) and "--hw-opal" in result.err


@pytest.mark.parametrize("on_device", [False, True], ids=["file", "device"])
def test_cryptsetup_waits_while_we_may_write(lab, on_device):
    path = lab.loop("data") if on_device else lab.image("data")
    sh(f"cryptsetup luksFormat -q {QUICK} {SMALL} -d key {path}")
    with header.locked(Path(path)):
        other = subprocess.Popen(["cryptsetup", "config", "--label=late", path])
        waiting = f"-> FLOCK  ADVISORY  READ {other.pid} "
        wait_until(lambda: waiting in Path("/proc/locks").read_text())
    assert other.wait() == 0


def test_key_export_holds_its_key_in_locked_memory(lab, command, monkeypatch):
    def look(*args):
        status = Path("/proc/self/status").read_text()
        locked.append(int(status.partition("VmLck:")[2].split()[0]))
        return real(*args)

    lab.format("data", f"{SMALL} --sector-size 512")
    locked, real = [], Container.key
    monkeypatch.setattr(Container, "key", look)
    assert command("key export data.img -o backup --plain -d key").code == 0
    assert locked[0] > 0
