# SPDX-License-Identifier: GPL-2.0-only
"""How each kind of machine boots a guest.

Each has two lines and no network: the console goes to the file `console` in the
guest's folder, and the command's output to `output`.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from .common import run
from .kernels import Kernel
from .unpack import unpacked


@dataclass(frozen=True)
class Guest:
    kernel: Kernel
    work: Path
    initramfs: Path
    cpu: str | None
    cpus: int
    memory: int
    append: str
    kvm: bool


# A busy host looks like a stall to its guest, so only the runner's timeout judges hangs.
COMMON = """
    panic=-1 loglevel=5 printk.devkmsg=on log_buf_len=4M cryptomgr.notests=1
    nowatchdog rcupdate.rcu_cpu_stall_suppress=1
""".split()
PC = [*COMMON, "console=ttyS0,115200", "reboot=t", "no_timer_check", "tsc=reliable"]


def qemu(guest: Guest) -> list[str]:
    # Debian's kernels have a PVH entry, which takes a plain vmlinux.
    image = unpacked(guest.kernel) / "vmlinux" if guest.kernel.packaged else guest.kernel.image
    # On a busy host, an emulated guest can misjudge its TSC's rate twentyfold.
    clock = [] if guest.kvm else ["clocksource=hpet"]
    # Told that byte-wise string instructions are fast, Linux uses them.  Emulated, they are not.
    cpu = (guest.cpu or "max") + ("" if guest.kvm else ",-erms,-fsrm,-fsrs")
    return [
        *("qemu-system-x86_64", "-accel", "kvm" if guest.kvm else "tcg"),
        *("-machine", "pc,smm=off,vmport=off,i8042=off", "-bios", "qboot.rom"),
        *("-cpu", cpu, "-smp", str(guest.cpus), "-m", str(guest.memory)),
        *("-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-serial", "file:console", "-serial", "file:output"),
        "-virtfs",
        "local,path=/,mount_tag=toolbox,security_model=none,readonly=on,multidevs=remap",
        *("-kernel", str(image), "-initrd", str(guest.initramfs)),
        *("-append", " ".join([*PC, *clock, guest.append])),
    ]


BOCHSRC = """\
megs: {memory}
cpu: model={cpu}, count={cpus}, ips=50000000, reset_on_triple_fault=0
clock: sync=none
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=output
display_library: term
sound: driver=dummy
speaker: enabled=0
panic: action=fatal
info: action=ignore
"""


def bochs(guest: Guest) -> list[str]:
    # Linux rejects Bochs's account of these features' state, and then turns all of AVX off.
    quirks = ["clearcpuid=pku,xsaves,xsavec,amx_tile", "tsc_early_khz=50000"]
    disc = guest.work / "disc"
    disc.mkdir()
    shutil.copy("/usr/lib/ISOLINUX/isolinux.bin", disc)
    shutil.copy("/usr/lib/syslinux/modules/bios/ldlinux.c32", disc)
    shutil.copy(guest.kernel.image, disc / "linux")
    shutil.copy(guest.initramfs, disc / "initrd")
    arguments = " ".join([*PC, *quirks, guest.append])
    (disc / "isolinux.cfg").write_text(f"default linux initrd=initrd {arguments}\n")
    run(
        *("xorrisofs", "-quiet", "-o", "boot.iso"),
        *("-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table", disc),
        cwd=guest.work,
    )
    (guest.work / "bochsrc").write_text(
        BOCHSRC.format(memory=guest.memory, cpu=guest.cpu or "tigerlake", cpus=guest.cpus)
    )
    return ["env", "TERM=vt100", "bochs-bin", "-q", "-f", "bochsrc"]


def uml(guest: Guest) -> list[str]:
    linux = [
        *(str(guest.kernel.image), f"mem={guest.memory}M", f"ncpus={guest.cpus}"),
        *(f"initrd={guest.initramfs}", f"uml_dir={guest.work}", "seccomp=on"),
        *("con=null", "con0=null,fd:3", "con1=null,fd:4", *COMMON, *guest.append.split()),
    ]
    # UML polls its lines, so they must be pipes, and signals its whole process group at exit.
    script = """
        ulimit -c 0
        { TMPDIR=/dev/shm setsid -w "$@" 3>&1 >&2 | cat >>console; } 4>&1 | cat >>output
    """
    # Every guest process is a host process.  They all end with their namespace.
    return ["unshare", "--pid", "--kill-child", "sh", "-c", script, "uml", *linux]


# How to start each machine, and the variables that guest/init and guest/run need on it.
MACHINES = {
    "qemu": (qemu, {"root": "9p", "line": "/dev/ttyS1", "halt": "reboot"}),
    "bochs": (bochs, {"root": "none", "line": "/dev/ttyS1", "halt": "reboot"}),
    "uml": (uml, {"root": "hostfs", "line": "/dev/tty1", "halt": "poweroff"}),
}
