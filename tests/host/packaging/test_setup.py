# SPDX-License-Identifier: GPL-2.0-only
"""When `setup` builds, and what it says."""

import pytest

from support.installed import RELEASE

pytestmark = pytest.mark.slow

MODULES = f"usr/lib/modules/{RELEASE}"


def builds(system):
    lines = (system / "var/dkms.log").read_text().splitlines()
    return [line.split()[1] for line in lines if line.startswith("install")]


def test_an_old_kernel_is_named_once_and_never_built(system):
    for release in "5.4.0-200-generic", "5.9.16", "5.10.0-30-amd64":
        system.add_kernel(release)
    assert system.run("setup add xts-aesni").count("5.10 or later") == 1
    system.add_kernel("4.18.0-553.el8")
    assert system.run("setup build 4.18.0-553.el8", status=1) == ""
    assert builds(system) == ["5.10.0-30-amd64", RELEASE]

    system.run("setup uninstall")
    assert not (system / "var/log/xts-aesni").exists()


@pytest.mark.parametrize("changed", [f"{MODULES}/build/Module.symvers", f"boot/vmlinuz-{RELEASE}"])
def test_a_kernel_replaced_under_the_same_name(system, changed):
    system.write(f"boot/vmlinuz-{RELEASE}", "a" * 5000)
    image = system.add_image()
    system.run(f"setup add xts-aesni && setup kernel {RELEASE} && ! setup stale {RELEASE}")
    assert builds(system) == [RELEASE]

    before = image.read_bytes()
    system.write(changed, "b" * 5000)
    system.run(f"setup stale {RELEASE} && setup kernel {RELEASE} && ! setup stale {RELEASE}")
    assert builds(system) == [RELEASE] * 2 and image.read_bytes() != before


def test_removing_the_headers_makes_nothing_stale(system):
    system.run(f"setup add xts-aesni && rm -r /{MODULES}/build && ! setup stale {RELEASE}")


@pytest.mark.parametrize("version, status", [("0x1", 1), ("0x2", 0)])
def test_headers_that_are_not_the_kernels(system, version, status):
    system.add_module()
    system.write(f"{MODULES}/updates/xts_aesni.ko.versions", "0x1\tmodule_layout\n0x5\tours\n")
    system.write(f"{MODULES}/updates/dm_crypt.ko", "")
    system.write(f"{MODULES}/updates/dm_crypt.ko.versions", f"0x7\tbio\n{version}\tmodule_layout\n")
    system.run(f"setup stale {RELEASE}", status)


def test_under_secure_boot_it_asks_to_enrol_dkms_own_key(system):
    assert "mokutil" not in system.run("setup add xts-aesni")
    system.turn_secure_boot_on()
    system.write("sys/firmware/efi/efivars/MokListRT-605dab50", "")
    system.write("etc/dkms/framework.conf.d/key.conf", "mok_certificate=/etc/my.der\n")
    system.write("etc/my.der", "")
    assert "`sudo mokutil --import /etc/my.der`" in system.run("setup add xts-aesni")
    system.write("var/mokutil", "/etc/my.der is already enrolled\n")
    assert "mokutil" not in system.run("setup add xts-aesni")


@pytest.mark.parametrize(
    "path, text, advice",
    [
        ("var/dkms.version", "dkms-3.2.2", "without shim"),
        ("var/dkms.version", "dkms:2.8.4", "add sign_tool"),
        ("sys/kernel/security/lockdown", "[none] integrity", None),
    ],
)
def test_mokutil_is_not_advised_where_it_would_not_help(system, path, text, advice):
    system.turn_secure_boot_on()
    system.write(path, text)
    output = system.run("setup add xts-aesni")
    assert "--import" not in output and (advice in output if advice else "enrol" not in output)


def test_a_detached_header_that_names_the_driver_stops_the_removal(system):
    system.write("etc/crypttab", "data /dev/null none header=/var/header\n")
    system.write("var/dump", "\tcipher: aes-xts-plain64\n")
    system.program("bin/cryptsetup", '[ "$3" = /var/header ] && cat /var/dump')
    system.run("setup release")
    system.write("var/dump", "\tcipher: capi:xts_aesni_avx-plain64\n")
    output = system.run("setup release", status=1)
    assert "without it: /var/header" in output and "reencrypt" not in output


def test_a_plain_volume_in_crypttab_that_names_the_driver_stops_the_removal(system):
    system.write("etc/crypttab", "swap /dev/null /key plain,cipher=capi:xts_aesni_sse-plain64\n")
    assert "without it: swap" in system.run("setup release", status=1)


def test_late_headers_bring_the_advice_to_enrol(system):
    system.turn_secure_boot_on()
    system.run(f"mv /{MODULES}/build /var; setup add xts-aesni", status=1)
    assert "is enrolled" in system.run(f"mv /var/build /{MODULES}; setup kernel {RELEASE}")


def test_a_boot_loaders_hook_cannot_bring_the_driver_back_during_its_removal(system):
    system.add_image()
    system.run("setup add xts-aesni")
    system.program("etc/initramfs/post-update.d/install", 'echo hooked; setup build "$1"')
    assert "hooked" in system.run("setup uninstall") and builds(system) == [RELEASE]


def test_without_shim_the_advice_stops_once_it_is_followed(system):
    system.turn_secure_boot_on()
    system.write("etc/dkms/framework.conf", "mok_certificate=/etc/my.der\n")
    assert "enrol" not in system.run("setup add xts-aesni")
