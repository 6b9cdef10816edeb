# SPDX-License-Identifier: GPL-2.0-only
"""Build the modules, boot a throwaway guest, and run COMMAND in it as root.

The exit status is COMMAND's.  It is 2 if the guest never finished COMMAND, timed
out, logged a kernel warning or did not register an expected path.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import initramfs, kernels, modules
from .common import SCRIPTS, TOP, enter_toolbox, launch
from .console import judge
from .emulators import MACHINES, Guest
from .paths import PATHS


def path_list(text: str) -> list[str]:
    names = [name.removeprefix("xts_aesni_") for name in text.replace(",", " ").split()]
    if names == ["none"]:
        return []
    if not names or not set(names) <= set(PATHS):
        raise argparse.ArgumentTypeError(f"give 'none', or some of {','.join(PATHS)}")
    return names


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kernel", choices=kernels.SETS, required=True)
    add("--machine", choices=MACHINES, help="default: qemu, or uml for that kernel")
    add("--cpu", metavar="MODEL", help="QEMU's or Bochs's CPU model (max, tigerlake)")
    add("--cpus", type=int, default=1, metavar="N", help="default: %(default)s")
    add("--memory", type=int, default=1024, metavar="MB", help="default: %(default)s")
    add("--append", default="", metavar="ARGS", help="more kernel arguments")
    add("--modules", type=Path, action="append", default=[], metavar="DIR", help="build these too")
    add(
        "--expect",
        type=path_list,
        metavar="PATHS",
        help="the paths that must register, such as sse,avx, or 'none' (default: all that the "
        "CPU has; --cpu needs it); the driver is loaded for this after COMMAND, if need be",
    )
    add("--timeout", type=float, default=900, metavar="S", help="builds aside (%(default)s)")
    add("--kvm", action="store_true", help="have QEMU use KVM")
    add("command", nargs="+", metavar="COMMAND")
    args = parser.parse_args()

    args.machine = args.machine or ("uml" if args.kernel == "uml" else "qemu")
    if (args.machine == "uml") != (args.kernel == "uml"):
        parser.error("--machine uml and --kernel uml go together")
    if args.machine == "uml" and args.cpu:
        parser.error("User-Mode Linux runs on the host's CPU")
    if args.kvm and args.machine != "qemu":
        parser.error("--kvm is for QEMU")
    args.emulated = not args.kvm and args.machine != "uml"
    if args.expect is None:
        if args.cpu not in (None, "max"):
            parser.error("with --cpu, say which paths must register: --expect PATHS, or none")
        args.expect = default_paths(args.machine, args.emulated)
    return args


def default_paths(machine: str, emulated: bool) -> list[str]:
    if emulated:
        return [path for path in PATHS if machine == "bochs" or path != "vaes512"]
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return [path for path, needs in PATHS.items() if needs <= flags]


def boot(command: list[str], work: Path, timeout: float) -> bool:
    """Run a machine and relay its guest's output.  Return whether it timed out."""
    deadline = time.monotonic() + timeout
    (work / "console").touch()
    (work / "output").touch()
    with (work / "machine").open("w") as log, (work / "output").open("rb") as output:
        machine = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command],
            cwd=work,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
        )
        try:
            while True:
                ended = machine.poll() is not None
                sys.stdout.buffer.write(output.read())
                sys.stdout.flush()
                if ended or time.monotonic() > deadline:
                    return not ended
                time.sleep(0.1)
        finally:
            machine.kill()
            machine.wait()


def main() -> int:
    args = parse()
    enter_toolbox([kernels.SETS[args.kernel], "vm", "guest"])
    kernel = kernels.find(args.kernel)
    built = modules.build(kernel, args.modules)
    compileall.compile_dir(SCRIPTS, quiet=2)
    start, settings = MACHINES[args.machine]

    with tempfile.TemporaryDirectory(prefix="xts-aesni-vm-") as folder:
        work = Path(folder)
        installed = initramfs.install_modules(kernel, built, work)
        settings = settings | {
            "top": str(TOP),
            "modules": str(installed.parent),
            "shared": os.environ.get("XTS_AESNI_SHARED", ""),
            "machine": args.machine,
            "emulated": str(int(args.emulated)),
            "expect": " ".join(args.expect),
        }
        archive = initramfs.pack(work, installed, settings, args.command)
        guest = Guest(
            kernel, work, archive, args.cpu, args.cpus, args.memory, args.append, args.kvm
        )
        timed_out = boot(start(guest), work, args.timeout)
        # A machine that cannot start says why on its own standard error.
        console = (work / "console").read_bytes() or (work / "machine").read_bytes()
    return judge(console.decode(errors="replace"), args.expect, timed_out)


if __name__ == "__main__":
    launch(main, "scripts/vm")
