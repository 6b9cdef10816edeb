# SPDX-License-Identifier: GPL-2.0-only
"""rebuild-initramfs never trades an image that boots for one that might not."""

import os
from pathlib import Path

import pytest

from support.installed import RELEASE

pytestmark = pytest.mark.slow

UKI = f"boot/efi/EFI/Linux/1234-{RELEASE}.efi"


def previous(image):
    return Path(f"{image}.previous")


def entries(system):
    folder = system / "boot/efi/loader/entries"
    return {path.name: path.read_text() for path in folder.glob("-*")}


@pytest.fixture
def image(system):
    path = system.add_image()
    system.add_module()
    return path


def test_each_layout_is_found_and_fixed_by_its_remedy(system):
    system.write(f"usr/lib/modules/{RELEASE}/pkgbase", "linux\n")
    ours = [
        system.add_image(path)
        for path in (
            f"boot/initramfs-{RELEASE}.img",
            "boot/initramfs-linux.img",
            f"boot/efi/1234/{RELEASE}/initrd",
        )
    ]
    another_system = system.add_image(f"boot/efi/5678/{RELEASE}/initrd")
    system.add_module()

    findings = system.findings()
    assert [detail for _, detail, _ in findings] == [
        f"/{path.relative_to(system.root)} lacks the module" for path in ours
    ]
    system.run(findings[0][2].removeprefix("sudo "))
    assert [result for result, _, _ in system.findings()] == ["ok"] * 3
    assert another_system.stat().st_mtime == 0


def test_the_image_that_booted_is_the_one_kept(system, image):
    booted = image.read_bytes()
    assert "add .previous to the initrd line" in system.run("rebuild-initramfs; rebuild-initramfs")
    assert previous(image).read_bytes() == booted != image.read_bytes()

    os.utime(image, (0, 0))
    assert system.findings()[0][1].endswith("is older than the module")
    booted = image.read_bytes()
    system.run("rebuild-initramfs")
    assert previous(image).read_bytes() == booted

    image.unlink()
    system.run("way-back")
    assert not previous(image).exists()


@pytest.mark.parametrize("old, new", [(0o644, 0o600), (0o600, 0o644), (0o644, 0o644)])
def test_the_stricter_mode_holds(system, image, old, new):
    image.chmod(old)
    system.program("bin/mkinitramfs", f'pack "$2" "$3"; chmod {new:o} "$2"')
    system.run("rebuild-initramfs")
    assert image.stat().st_mode & 0o777 == min(old, new)


def test_a_previous_image_goes_with_its_kernel_though_the_name_stays(system):
    system.write(f"usr/lib/modules/{RELEASE}/pkgbase", "linux\n")
    image = system.add_image("boot/initramfs-linux.img")
    image.touch()
    system.add_module()
    system.run("rebuild-initramfs")
    assert previous(image).exists()
    (system / f"usr/lib/modules/{RELEASE}/pkgbase").touch()
    system.run("way-back")
    assert not previous(image).exists()


@pytest.mark.parametrize(
    "kib, status, words", [(150, 1, "could not be written"), (300, 0, "no room to keep")]
)
def test_a_small_boot(system, kib, status, words):
    (system / "var/tree/padding").write_bytes(os.urandom(100 * 1024))
    image = system.add_image("var/old")
    system.add_module()
    output = system.run(
        f"mount -t tmpfs -o size={kib}k small /boot && cp /var/old /boot/initrd.img-{RELEASE}\n"
        "rebuild-initramfs; status=$?; cp -r /boot /var; exit $status",
        status,
    )
    (after,) = (system / "var/boot").iterdir()
    assert words in output and (after.read_bytes() == image.read_bytes()) == bool(status)


@pytest.mark.parametrize(
    "maker, words",
    [
        ("false", "that failed"),
        ('cp /usr/lib/systemd/boot/efi/linuxx64.efi.stub "$2"', "is not an initramfs"),
        ('pack "$2" "$3"; truncate -s 100 "$2"', "is not an initramfs"),
        ('touch /var/omit; pack "$2" "$3"', "lacks the module"),
        (': >/var/tree/etc/crypttab; pack "$2" "$3"', "lacks crypttab"),
        ('echo >/var/tree/etc/crypttab; pack "$2" "$3"', "shorter crypttab"),
        ('rm -r /var/tree/usr /var/tree/init; pack "$2" "$3"', "lacks cryptsetup init"),
    ],
)
def test_a_bad_image_never_takes_the_place(system, image, maker, words):
    before = image.read_bytes()
    system.program("bin/mkinitramfs", maker)
    assert words in system.run("rebuild-initramfs", status=1)
    assert list(image.parent.iterdir()) == [image] and image.read_bytes() == before


@pytest.mark.parametrize(
    "marker, option", [("hostonly-files", "--hostonly"), ("modules.txt", "--no-hostonly")]
)
def test_dracut_makes_the_same_sort_of_image_under_an_ordinary_umask(system, marker, option):
    system.write(f"var/tree/usr/lib/dracut/{marker}", "text")
    system.add_image()
    system.add_module()
    system.program("bin/dracut", 'echo "$1 $(umask)" >/var/given; pack "$5" "$6"')
    system.run("umask 077; rebuild-initramfs")
    assert (system / "var/given").read_text() == f"{option} 0022\n"


@pytest.mark.parametrize(
    "path, words",
    [
        (f"boot/initrd.img-{RELEASE}.sig", "may check it against"),
        ("var/tree/usr/lib/modules/6.13.0/a.ko", "another kernel's modules"),
    ],
)
def test_an_image_that_a_rebuild_would_spoil_is_left_alone(system, path, words):
    system.write(path, "text")
    image = system.add_image()
    system.add_module()
    assert words in system.run("rebuild-initramfs --force", status=3)
    assert image.stat().st_mtime == 0


def test_a_replaced_arch_kernel_has_no_claim_on_its_successors_image(system):
    system.write(f"usr/lib/modules/{RELEASE}/pkgbase", "linux\n")
    system.write(f"usr/lib/modules/{RELEASE}/vmlinuz", "a" * 5000)
    image = system.add_image("boot/initramfs-linux.img")
    system.add_module()
    system.write("boot/vmlinuz-linux", "b" * 5000)
    assert "found no image" in system.run("rebuild-initramfs") and image.stat().st_mtime == 0
    system.write("boot/vmlinuz-linux", "signed" + "a" * 4994)
    assert "rebuilding" in system.run("rebuild-initramfs")


def test_doctor_is_unsure_after_a_boot_from_a_uki_that_it_cannot_find(system, image):
    system.program("bin/uname", f"echo {RELEASE}")
    system.run("rebuild-initramfs")
    system.write("sys/firmware/efi/efivars/StubInfo-4a67b082", "")
    assert [result for result, _, _ in system.findings()] == ["unknown", "ok"]


def test_an_efi_program_in_place_of_the_initramfs(system, image):
    image.write_bytes(b"MZ" + bytes(100))
    assert "will not boot" in system.run("rebuild-initramfs", status=3)
    ((result, detail, remedy),) = system.findings()
    assert result == "problem" and "is an EFI program" in detail
    system.run(remedy.partition("sudo ")[2])
    assert system.findings()[0][0] == "ok"


def test_boot_loaders_hooks_run(system, image):
    system.program("etc/initramfs/post-update.d/copy", 'echo "told $*"')
    assert f"told {RELEASE} /boot/{image.name}" in system.run("rebuild-initramfs")


def test_a_boot_loader_entry_is_copied_for_the_previous_image(system):
    system.write("boot/efi/EFI/systemd/systemd-bootx64.efi", "")
    system.write(
        "boot/efi/loader/entries/1234.conf",
        f"title Linux\nsort-key debian\noptions root=a\ninitrd  /1234/{RELEASE}/initrd\n",
    )
    image = system.add_image(f"boot/efi/1234/{RELEASE}/initrd")
    system.add_module()
    system.run("rebuild-initramfs; way-back")
    assert entries(system) == {
        "-previous-1234.conf": f"title Linux {RELEASE}, previous image\n"
        f"options root=a\ninitrd  /1234/{RELEASE}/initrd.previous\n"
    }
    # Of entries with no sort-key, the greatest name is the default.
    (name,) = entries(system)
    for other in "arch.conf", "0b12-6.1.conf":
        system.run(f"systemd-analyze compare-versions -- {name} lt {other}")
    image.unlink()
    system.run("way-back")
    assert entries(system) == {}


@pytest.mark.parametrize("version, count", [("247.3-7", 0), ("249.11", 1)])
def test_a_loader_that_would_boot_our_entries_by_default_gets_none(system, version, count):
    make_uki(system, signed=False)
    system.write("boot/efi/EFI/systemd/systemd-bootx64.efi", f"LoaderInfo: systemd-boot {version}")
    system.run("way-back")
    assert len(entries(system)) == count


def make_uki(system, signed):
    system.write("boot/efi/EFI/systemd/systemd-bootx64.efi", "")
    system.write("etc/kernel/uki.conf", "[UKI]\n")
    system.add_image("var/initrd")
    if signed:
        new_key(system)
    system.run(
        "mkdir /boot/efi/EFI/Linux\n"
        f"cp /usr/lib/systemd/boot/efi/systemd-bootx64.efi /boot/vmlinuz-{RELEASE}\n"
        f"ukify build --config /etc/kernel/uki.conf --linux /boot/vmlinuz-* --uname {RELEASE} "
        f"--initrd /var/initrd --cmdline 'root=a ro' --output /{UKI}"
    )
    system.add_module()
    system.turn_secure_boot_on()
    return (system / UKI).read_bytes()


def new_key(system):
    system.run(
        "openssl req -config /dev/null -x509 -newkey rsa:2048 -nodes -subj /CN=a "
        "-keyout /etc/k -out /etc/c"
    )
    system.write(
        "etc/kernel/uki.conf", "[UKI]\nSecureBootPrivateKey=/etc/k\nSecureBootCertificate=/etc/c\n"
    )


def test_a_uki_is_rebuilt_only_with_its_own_key(system):
    before = make_uki(system, signed=True)
    system.run(f"rebuild-initramfs && sbverify --cert /etc/c /{UKI}")
    assert system.findings() == [["ok", f"/{UKI} holds the module", ""]]
    assert previous(system / UKI).read_bytes() == before
    assert {name: text.split()[-1] for name, text in entries(system).items()} == {
        f"-without-xts_aesni-1234-{RELEASE}.conf": f"/EFI/Linux/1234-{RELEASE}.efi",
        f"-previous-1234-{RELEASE}.conf": f"/EFI/Linux/1234-{RELEASE}.efi.previous",
    }

    before = (system / UKI).read_bytes()
    new_key(system)
    assert "not signed as the old one is" in system.run("rebuild-initramfs", status=1)
    assert (system / UKI).read_bytes() == before


def test_an_unsigned_uki_is_left_alone_under_secure_boot(system):
    before = make_uki(system, signed=False)
    assert "by its hash" in system.run("rebuild-initramfs", status=3)
    assert (system / UKI).read_bytes() == before
    assert list(entries(system)) == [f"-without-xts_aesni-1234-{RELEASE}.conf"]


@pytest.mark.parametrize("entry, loads", [("1234.efi", True), ("-without-xts_aesni-1", False)])
def test_the_name_of_the_boot_entry_decides_the_load(system, entry, loads):
    rule = (system / "usr/lib/modprobe.d/xts-aesni.conf").read_text().replace("\\\n", "")
    system.write("var/rule", rule.partition("\ninstall xts_aesni")[2])
    name = "".join(f"{letter}\0" for letter in entry)
    system.write("sys/firmware/efi/efivars/LoaderEntrySelected-4a67b082", f"\6\0\0\0{name}\0\0")
    system.program("bin/modprobe", "echo loaded")
    for shell in "dash", "bash":
        assert ("loaded" in system.run(f"{shell} /var/rule", status=not loads)) == loads
