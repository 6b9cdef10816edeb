# SPDX-License-Identifier: GPL-2.0-only
"""What the packages and `make install` hold.  tests/boot/ installs and boots them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

TOP = Path(__file__).parents[3]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **{"cwd": TOP, **options})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def contents(tree):
    """Each file's mode and bytes, but for the documentation that only Debian adds or packs."""
    return {
        str(path.relative_to(tree)): (path.lstat().st_mode, path.read_bytes())
        for path in tree.rglob("*")
        if not path.is_dir() and not re.search("usr/share/(doc|lintian|man|python3)/", str(path))
    }


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debs")
    run("packaging/build-debs", folder)
    return folder


@pytest.fixture
def staged(tmp_path):
    # Files must be readable by all, whatever the umask of whoever installs them.
    run("make", "-C", "packaging", "install", f"DESTDIR={tmp_path}/root", umask=0o077)
    return tmp_path / "root"


def test_lintian_finds_nothing(debs, monkeypatch):
    monkeypatch.setenv("DEB_VENDOR", "Debian")  # the toolbox names none
    (changes,) = debs.glob("*.changes")
    assert run("lintian", "--allow-root", "--display-info", changes) == ""


def test_packages_hold_what_make_install_installs(debs, staged, tmp_path):
    for name in "dkms", "tools":
        run("dpkg-deb", "-x", *debs.glob(f"xts-aesni-{name}_*.deb"), tmp_path / "unpacked")
    assert "usr/lib/xts-aesni/setup" in contents(staged)
    assert contents(tmp_path / "unpacked") == contents(staged)


def test_folders_are_open_to_all(staged):
    assert {path.stat().st_mode & 0o777 for path in staged.rglob("*/") if path.is_dir()} == {0o755}


def test_uninstall_leaves_no_file(staged):
    run("make", "-C", "packaging", "uninstall", f"DESTDIR={staged}")
    assert [p for p in staged.rglob("*") if not p.is_dir() or "xts" in p.name] == []


def test_uninstall_spares_a_checkout_in_usr_src(staged):
    checkout = staged / "usr/src/xts-aesni-0.9/packaging"
    checkout.mkdir(parents=True)
    run("make", "-C", "packaging", "uninstall", f"DESTDIR={staged}")
    assert list((staged / "usr/src").glob("*/*")) == [checkout]


@pytest.mark.parametrize("hook", ["kernel-hook", "kernel-install-hook"])
def test_hook_succeeds_silently_when_setup_is_gone(hook):
    assert not os.path.exists("/usr/lib/xts-aesni/setup")
    assert run(f"packaging/{hook}", "add", "6.1.0") == ""


def test_man_page_has_every_verb_and_option(staged):
    page = (TOP / "packaging/xts-aesni.8.scd").read_text()
    sections = {s.split("\n")[0]: s for s in re.split(r"^##? ", page, flags=re.M)}

    def check(words):
        text = run(sys.executable, staged / "usr/bin/xts-aesni", *words, "--help", cwd="/")
        if children := re.findall(r"^    (\w+)  ", text.partition("\n  VERB\n")[2], re.M) or (
            re.findall(r"^    (\w+)  ", text.partition("\n  ACTION\n")[2], re.M)
        ):
            return sum(check([*words, child]) for child in children)
        (section,) = (s for title, s in sections.items() if title.split()[: len(words)] == words)
        if "*UNLOCKING*" in section:
            section += sections["UNLOCKING"]
        options = set(re.findall(r"--[a-z-]+", text.partition("\n\n")[0])) - {"--json"}
        assert {option for option in options if f"*{option}*" not in section} == set(), words
        return 1

    assert check([]) >= len(list((TOP / "scripts/xts_aesni/verbs").glob("[a-z]*.py")))
