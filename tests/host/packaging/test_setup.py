# SPDX-License-Identifier: GPL-2.0-only
# tier: test
"""When `setup` builds, and what it says."""

import os

import pytest

from support.installed import RELEASE

MODULES = f"usr/lib/modules/{RELEASE}"
SHIM = "sys/firmware/efi/efivars/MokListRT-605dab50"
TPM = "sys/class/tpm/tpm0/dev"


def builds(system):
    lines = (system / "var/dkms.log").read_text().splitlines()
    return [" ".join(line.split()[1:]) for line in lines if line.startswith("install")]


def test_an_old_kernel_is_named_and_never_built(system):
    for release in "5.4.0-200-generic", "5.9.16", "5.10.0-30-amd64":
        system.add_kernel(release)
    assert system.setup("add xts-aesni").count("5.10 or later") == 2
    assert builds(system) == ["5.10.0-30-amd64", RELEASE]


@pytest.mark.parametrize("changed", ["build/Module.symvers", "kernel/a.ko"])
def test_a_kernel_replaced_under_the_same_name(system, changed):
    system.setup("add xts-aesni")
    assert system.setup(f"kernel {RELEASE}") == "" and builds(system) == [RELEASE]

    # A package's files keep the dates of its build.
    os.utime(system / MODULES / changed, (0, 0))
    assert "next boot image" in system.setup(f"kernel {RELEASE}")
    assert builds(system) == [RELEASE] * 2


def test_a_link_to_another_kernels_module_is_no_build(system):
    system.setup("add xts-aesni")
    system.add_kernel("6.12.2")
    system.write("var/status", f"xts-aesni/1, 6.12.2, x86_64: installed-weak from {RELEASE}\n")
    system.setup("build 6.12.2")
    assert builds(system) == [RELEASE, "6.12.2"]


@pytest.mark.parametrize(
    "programs, file, advice",
    [
        ("update-initramfs mkinitramfs dracut", "", f"sudo update-initramfs -u -k {RELEASE}"),
        ("dracut", f"var/lib/dpkg/info/linux-image-{RELEASE}.postinst", "sudo dpkg-reconfigure"),
        ("dracut rpm", "", f"sudo dracut --force --kver {RELEASE}"),
        ("mkinitcpio dracut", "etc/mkinitcpio.d/linux-lts.preset", "sudo mkinitcpio -p linux-lts"),
        ("mkinitcpio limine-mkinitcpio", "etc/mkinitcpio.d/linux-lts.preset", "sudo limine-"),
        ("booster dracut mkinitcpio", "", "as you do for a new kernel"),
    ],
)
def test_it_names_the_systems_command_and_never_runs_it(system, programs, file, advice):
    for name in programs.split():
        system.program(name, "touch /var/ran")
    system.write(file or "var/other")
    system.write(f"{MODULES}/pkgbase", "linux-lts\n")
    system.add_kernel("6.9.0")
    for command in "add xts-aesni", "uninstall":
        *_, line, warning = system.setup(command).splitlines()
        assert advice in line and "hash or signature" in warning
    assert not (system / "var/ran").exists()


def test_on_arch_the_command_is_for_the_kernel_in_use(system):
    system.program("mkinitcpio", "true")
    for release, name in (RELEASE, "linux-lts"), ("7.0.1", "linux"):
        system.add_kernel(release)
        system.write(f"usr/lib/modules/{release}/pkgbase", name)
        system.write(f"etc/mkinitcpio.d/{name}.preset")
    system.write("var/running", RELEASE)
    assert "mkinitcpio -p linux-lts\n" in system.setup("add xts-aesni")


@pytest.mark.parametrize("command", ["add xts-aesni", "uninstall"])
def test_it_warns_of_the_recovery_key_where_there_is_a_tpm(system, command):
    assert "recovery key" not in system.setup(command)
    system.write(TPM)
    assert "recovery key" in system.setup(command).splitlines()[-1]


def test_an_upgrade_says_that_the_earlier_driver_still_serves(system):
    assert "switch --all" in system.setup("add xts-aesni")
    system.write("sys/module/xts_aesni/version")
    assert "earlier driver stays loaded" in system.setup("add xts-aesni")


def test_under_secure_boot_it_asks_to_enrol_dkms_own_key(system):
    assert "mokutil" not in system.setup("add xts-aesni")
    system.turn_secure_boot_on()
    system.write(SHIM)
    system.write("var/lib/dkms/mok.pub")
    assert "`sudo mokutil --import /var/lib/dkms/mok.pub`" in system.setup("add xts-aesni")
    system.write("etc/dkms/framework.conf.d/key.conf", "mok_certificate=/etc/my.der\n")
    system.write("etc/my.der")
    assert "`sudo mokutil --import /etc/my.der`" in system.setup("add xts-aesni")
    system.write("var/mokutil", "/etc/my.der is already enrolled\n")
    assert "mokutil" not in system.setup("add xts-aesni")


@pytest.mark.parametrize(
    "path, text, advice",
    [
        ("var/other", "", "no shim"),
        ("var/signer", "", "have DKMS sign it"),
        ("sys/kernel/security/lockdown", "[none] integrity", None),
        ("etc/dkms/framework.conf", "mok_certificate=/etc/my.der\n", None),
    ],
)
def test_mokutil_is_not_advised_where_it_would_not_help(system, path, text, advice):
    system.turn_secure_boot_on()
    system.write(path, text)
    output = system.setup("add xts-aesni")
    assert "--import" not in output and (advice in output if advice else "refuse" not in output)


def test_dkms_is_asked_to_sign_in_a_chroot_only_with_a_key_that_exists(system):
    system.setup("add xts-aesni")
    system.write("var/lib/dkms/mok.pub")
    system.setup("add xts-aesni")
    assert builds(system) == [RELEASE, f"{RELEASE} true"]


def test_late_headers_bring_the_advice_to_enrol(system):
    system.turn_secure_boot_on()
    (system / MODULES / "build/Makefile").unlink()
    system.setup("add xts-aesni", status=1)
    system.add_kernel(RELEASE)
    assert "trusts its signature" in system.setup(f"kernel {RELEASE}")


def test_removal_is_refused_only_while_an_open_volume_names_the_driver(system):
    system.setup("add xts-aesni")
    system.write("etc/crypttab", "swap /dev/null /key plain,cipher=capi:xts_aesni_sse-plain64\n")
    free = "xts_aesni: 0 8 crypt aes-xts-plain64 00 0 7:0 0\n"
    system.write("var/tables", f"{free}my data: 0 8 crypt capi:xts_aesni_avx-plain64 00 0 7:1 0\n")
    assert "as their cipher: my data\n" in system.setup("uninstall", status=1)
    assert any((system / "var/lib/dkms/xts-aesni").iterdir())
    system.write("var/tables", free)
    system.setup("uninstall")
    assert not any((system / "var/lib/dkms/xts-aesni").iterdir())
