#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Boot the disk in a folder, and copy out the console."""

import argparse
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pexpect

TIMEOUT = 1200  # seconds, on a busy machine
PROMPTS = ["Please unlock disk root", "Please enter passphrase for disk"]
GAVE_UP = [r"\(initramfs\)", "emergency mode", "No key available", "No bootable", "grub>"]
QUICK_CPU = "qemu64,+aes,+pclmulqdq,+ssse3,+sse4.1,+sse4.2,+sha-ni,+rdrand"  # to emulate
MACHINE = """
    -accel tcg -m 1024 -nic none -nodefaults -display none -serial stdio -no-reboot
    -drive if=virtio,format=raw,file=disk,index=0,cache=unsafe
"""
UEFI = """
    -machine q35,smm=on -global driver=cfi.pflash01,property=secure,value=on
    -drive if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.secboot.fd
    -drive if=pflash,format=raw,file=variables
    -drive if=virtio,format=raw,file=esp,index=1
"""
TPM = """
    -chardev socket,id=tpm,path=tpm.socket -tpmdev emulator,id=tpm,chardev=tpm
    -device tpm-crb,tpmdev=tpm
"""


@contextmanager
def tpm(folder):
    socket = Path(folder, "tpm.socket")
    socket.unlink(missing_ok=True)
    command = "swtpm socket --tpm2 --tpmstate dir=. --ctrl type=unixio,path=tpm.socket"
    with subprocess.Popen(command.split(), cwd=folder) as process:
        try:
            while not socket.exists():
                assert process.poll() is None
                time.sleep(0.2)
            yield
        finally:
            process.kill()


def choose(guest, title):
    """Hold Space for systemd-boot's menu, and choose the entry by its number."""
    guest.expect("BdsDxe: starting")
    for _ in range(TIMEOUT):
        if guest.expect([title, pexpect.TIMEOUT], timeout=0.1) == 0:
            guest.send(f"{(guest.before + guest.after).count(b'Linux ')}\r")
            return
        guest.send(" ")
    sys.exit(f"\nthe menu has no '{title}'")


def boot(args, options):
    # Byte-wise string instructions are slow to emulate.
    options = [*MACHINE.split(), "-cpu", f"{args.cpu},-erms,-fsrm,-fsrs", *options]
    # Not on the command line, which a UKI fixes and the TPM measures.
    options += ["-smbios", f"type=1,serial={args.checks}"]
    with pexpect.spawn("qemu-system-x86_64", options, timeout=TIMEOUT, cwd=args.folder) as guest:
        guest.logfile_read = sys.stdout.buffer
        if args.choose:
            choose(guest, args.choose)
        asked = guest.expect([*PROMPTS, *GAVE_UP, pexpect.EOF]) < len(PROMPTS)
        if asked and not args.passphrase:
            sys.exit("\nthe guest asked for the passphrase, with nobody at the keyboard")
        if args.passphrase and not asked:
            sys.exit("\nthe guest never asked for the passphrase")
        if asked:
            # The prompt comes before the terminal is set up, which discards what was typed.
            guest.delaybeforesend = 3
            guest.sendline(args.passphrase)
            guest.expect([*GAVE_UP, pexpect.EOF])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("checks", help="what tests/boot/guest is to run")
parser.add_argument("--cpu", default=QUICK_CPU)
parser.add_argument("--passphrase", help="type this at the prompt")
parser.add_argument("--append", help="start vmlinuz and initrd with this, and not the firmware")
parser.add_argument("--choose", metavar="TITLE", help="an entry of systemd-boot's menu")
args = parser.parse_args()
if args.append:
    boot(args, ["-kernel", "vmlinuz", "-initrd", "initrd", "-append", args.append])
elif any(Path(args.folder).glob("tpm2-*")):
    with tpm(args.folder):
        boot(args, (UEFI + TPM).split())
else:
    boot(args, UEFI.split())
