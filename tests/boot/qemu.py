#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""qemu.py DIR CPU PASSPHRASE ARGUMENTS

Boot DIR's vmlinuz, initrd and disk, type the passphrase at the prompt, and copy out the console.
"""

import sys

import pexpect

TIMEOUT = 1200  # seconds, on a busy machine
PROMPTS = ["Please unlock disk root", "Please enter passphrase for disk"]
GAVE_UP = [r"\(initramfs\)", "emergency mode", "No key available", pexpect.EOF]

files, cpu, passphrase, arguments = sys.argv[1:]
append = (
    "console=ttyS0 quiet panic=-1 rd.shell=0 rd.emergency=poweroff systemd.show_status=0 "
    "systemd.default_timeout_start_sec=900 systemd.default_device_timeout_sec=900 "
    + " ".join(arguments.split())
)
options = "-accel tcg -m 1024 -nic none -nodefaults -display none -serial stdio -no-reboot".split()
options += ["-cpu", cpu, "-kernel", f"{files}/vmlinuz", "-initrd", f"{files}/initrd"]
options += ["-drive", f"file={files}/disk,format=raw,if=virtio,cache=unsafe", "-append", append]

with pexpect.spawn("qemu-system-x86_64", options, timeout=TIMEOUT) as guest:
    guest.logfile_read = sys.stdout.buffer
    if guest.expect(PROMPTS + GAVE_UP) >= len(PROMPTS):
        sys.exit("the guest never asked for the passphrase")
    # The prompt comes before the terminal is set up, which discards what was typed.
    guest.delaybeforesend = 3
    guest.sendline(passphrase)
    guest.expect(GAVE_UP)
