# SPDX-License-Identifier: GPL-2.0-only
"""Tiny volumes, made with the usual tools, and ways to watch them that do not use the command."""

import ctypes
import hashlib
import mmap
import os
import random
import signal
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.command import fork
from support.guest import sh, wait_until
from xts_aesni.kernel import drivers

PASSPHRASE = "correct horse"
QUICK = "--pbkdf pbkdf2 --pbkdf-force-iterations 1000 --hash sha512"
SMALL = "--luks2-keyslots-size 512k --offset 2048"
KEY = bytes(range(64)).hex()
HEADER = 1 << 20
BLOCK = 4096
SYS_IOCTL, DM_DEV_SUSPEND = "16", "c138fd06"  # as /proc/PID/syscall shows them
FLAGS = (
    "--allow-discards --perf-same_cpu_crypt --perf-submit_from_crypt_cpus "
    "--perf-no_read_workqueue --perf-no_write_workqueue"
)


def ours():
    return drivers.ours().name


def stock():
    return drivers.stock().name


def users():
    """The kernel's count of our module's users: a witness that owes nothing to the kprobe."""
    return int(Path("/sys/module/xts_aesni/refcnt").read_text())


def done():
    """The exit code after a move, which a kernel with no type information cannot confirm."""
    return 0 if Path("/sys/kernel/btf/dm_crypt").exists() else 3


def state(name):
    """Such as L--w: a live table, no inactive one, not suspended, writable."""
    return sh(f"dmsetup info -c --noheadings -o attr {name}").strip()


def in_flight(name):
    minor = sh(f"dmsetup info -c --noheadings -o minor {name}").strip()
    return sum(map(int, Path(f"/sys/block/dm-{minor}/inflight").read_text().split()))


def is_suspending(pid):
    call, *arguments = Path(f"/proc/{pid}/syscall").read_text().split()
    return call == SYS_IOCTL and arguments[1].endswith(DM_DEV_SUSPEND)


def table(name):
    return sh(f"dmsetup table --showkeys {name}")


def digest(path, size=None):
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(size)).hexdigest()


def read(name, size=BLOCK, offset=0):
    with open(os.open(f"/dev/mapper/{name}", os.O_RDONLY | os.O_DIRECT), "rb", 0) as device:
        buffer = mmap.mmap(-1, size)
        assert os.preadv(device.fileno(), [buffer], offset) == size
        return bytes(buffer)


def fill(name, size=BLOCK):
    data = random.randbytes(size)
    with open(f"/dev/mapper/{name}", "r+b", 0) as device:
        device.write(data)
        os.fsync(device.fileno())
    return data


def add_key(description, payload):
    """Puts a key in the user's keyring, and returns its number."""
    keyutils, user_keyring = ctypes.CDLL("libkeyutils.so.1"), -4
    size = ctypes.c_size_t(len(payload))
    key = keyutils.add_key(b"user", description.encode(), payload, size, user_keyring)
    assert key > 0
    return key


def spawn(line, prepare=lambda: None):
    """Runs the command in a child process, and returns its id."""
    return fork(line.split(), prepare)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def writing(path, blocks):
    """Rewrites a file's first blocks all the while, and checks each before it replaces it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_DIRECT)
    buffer, stop, written, faults = mmap.mmap(-1, BLOCK), threading.Event(), {}, []
    count = [0]

    def check(offset):
        os.preadv(descriptor, [buffer], offset)
        assert buffer[:] == written[offset]

    def work():
        try:
            while not stop.wait(0.01):
                offset = random.randrange(blocks) * BLOCK
                if offset in written:
                    check(offset)
                buffer[:] = written[offset] = random.randbytes(BLOCK)
                os.pwrite(descriptor, buffer, offset)
                count[0] += 1
        except Exception as fault:
            faults.append(fault)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        wait_until(lambda: count[0] or faults)
        before = count[0]
        yield
        assert count[0] > before
    finally:
        stop.set()
        thread.join()
        for offset in written:
            check(offset)
        os.close(descriptor)
    assert not faults


class Disk:
    """/dev/mapper/NAME, whose behaviour can be changed while it is in use."""

    def __init__(self, lab, name="disk", mebibytes=2):
        sh("modprobe dm_delay")
        self.lab, self.name, self.sectors = lab, name, mebibytes << 11
        self.node, self.loop = f"/dev/mapper/{name}", lab.loop(name, mebibytes)
        lab.mapped(name, f"0 {self.sectors} linear {self.loop} 0")

    def become(self, lines):
        sh(f"dmsetup load {self.name} && dmsetup resume {self.name}", lines)

    def heal(self):
        self.become(f"0 {self.sectors} linear {self.loop} 0")

    def stall(self, reads=False):
        """Holds back writes, and perhaps reads, until it heals."""
        delays = f"{self.loop} 0 {900_000 * reads} {self.loop} 0 900000"
        self.become(f"0 {self.sectors} delay {delays}")
        self.lab.callback(self.recover)

    def recover(self):
        self.heal()
        for program in self.lab.programs:
            program.wait()
        # Until whatever was left waiting has gone.
        wait_until(lambda: not sh("pgrep -r D -f '_proces[s].py' || true"))
        wait_until(lambda: "temporary" not in sh("dmsetup ls"))

    def volume(self, name, driver=None):
        self.lab.mapped(name, f"0 2048 crypt aes-xts-plain64 {KEY} 0 {self.node} 0", driver)
        sh(f"dmsetup rename {name} --setuuid CRYPT-PLAIN-{name}")

    def hold_a_write_to(self, name):
        self.stall()
        self.lab.start(f"dd if=/dev/zero of=/dev/mapper/{name} bs=4k seek=9 count=1 oflag=direct")
        wait_until(lambda: in_flight(name))


class Lab(ExitStack):
    formatted = {}  # luksFormat is slow under emulation

    def __init__(self):
        super().__init__()
        Path("key").write_text(PASSPHRASE)
        self.programs = []

    def start(self, line):
        self.programs.append(subprocess.Popen(line.split()))
        return self.programs[-1]

    def image(self, name, mebibytes=2):
        with open(f"{name}.img", "wb") as file:
            file.truncate(mebibytes << 20)
        return f"{name}.img"

    def loop(self, name, mebibytes=2):
        device = sh(f"losetup -f --show {self.image(name, mebibytes)}").strip()
        self.callback(sh, f"losetup -d {device}")
        return device

    def format(self, name, options=SMALL, mebibytes=2):
        sh(f"cryptsetup luksFormat -q {QUICK} -d key {options} {self.image(name, mebibytes)}")

    def open(self, name, options="", driver=None):
        with self.on(driver):
            sh(f"cryptsetup open -d key {options} {name}.img {name}")
        self.callback(sh, f"cryptsetup close {name}")

    def luks(self, name, options="", flags="", driver=None, mebibytes=2):
        image = Path(f"{name}.img")
        if (options, mebibytes) not in self.formatted:
            self.format(name, f"{SMALL} {options}", mebibytes)
            self.formatted[options, mebibytes] = image.read_bytes()
        image.write_bytes(self.formatted[options, mebibytes])
        self.open(name, flags, driver)

    def mapped(self, name, lines, driver=None):
        with self.on(driver):
            sh(f"dmsetup create {name}", lines)
        self.callback(sh, f"dmsetup remove {name}")

    def plain(self, name, cipher="aes-xts-plain64", key=KEY, options="", driver=None):
        self.mapped(name, f"0 2048 crypt {cipher} {key} 0 {self.loop(name)} 0 {options}", driver)

    def mount(self, name, options=""):
        sh(f"mkfs.ext4 -q -b 4096 -O ^has_journal {options} /dev/mapper/{name}")
        os.mkdir(name)
        sh(f"mount -t ext4 /dev/mapper/{name} {name}")
        self.callback(sh, f"umount {name}")

    def on(self, driver):
        return drivers.on_top(driver or ours())
