# SPDX-License-Identifier: GPL-2.0-only
# tier: test
"""What the packages and `make install` hold.  tests/boot/ installs and boots them."""

import os
import re
import subprocess
import sys

import pytest

from support import TOP
from xts_aesni import cli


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
    run("packaging/build-package", "deb", folder)
    return folder


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed") / "root"
    # Files must be readable by all, whatever the umask of whoever installs them.
    run("make", "-C", "packaging", "install", f"DESTDIR={root}", umask=0o077)
    return root


@pytest.fixture
def staged(installed, tmp_path):
    run("cp", "-a", installed, tmp_path / "root")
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
    (checkout / "Makefile").touch()
    run("make", "-C", "packaging", "uninstall", f"DESTDIR={staged}")
    assert list((staged / "usr/src").glob("*/*")) == [checkout]


def test_the_hook_succeeds_silently_when_setup_is_gone():
    assert not os.path.exists("/usr/lib/xts-aesni/setup")
    assert run("packaging/kernel-hook 6.1.0 2>&1", shell=True) == ""


def test_the_debian_packages_fire_no_trigger(debs):
    for package in debs.glob("*.deb"):
        control = run(f"dpkg-deb --ctrl-tarfile {package} | tar -t", shell=True).split()
        assert "./postinst" in control and "./triggers" not in control


def test_man_page_has_every_verb_and_option(staged):
    page = (staged / "usr/share/man/man8/xts-aesni.8").read_text().replace("\\-", "-")

    def check(words, parser):
        assert not words or f"'xts-aesni {' '.join(words)}'" in page
        for action in parser._actions:
            for option in set(action.option_strings) - {"-h", "--help"}:
                assert re.search(rf"\\fB(xts-aesni )?{option}\\fR", page), (words, option)
            if isinstance(action.choices, dict):
                for word, child in action.choices.items():
                    check([*words, word], child)

    check([], cli.build_parser())
    assert page.count(".SH UNLOCKING") == 1 and ".SH EXAMPLES" in page


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("sw", "switch"), ("key export --wr", "--wrap-key-file"), ("switch --to s", "stock")]
    + [("switch d", "data"), ("validate COPY", "COPYING")],
)
def test_bash_completes(staged, typed, offered):
    script = f"""
        lsblk() {{ printf 'disk disk\\ndata crypt\\n'; }}
        . {staged}/usr/share/bash-completion/completions/xts-aesni
        COMP_WORDS=(xts-aesni {typed}) COMP_CWORD={len(typed.split())}
        $(complete -p xts-aesni | awk '{{ print $(NF - 1) }}')
        echo "${{COMPREPLY[@]}}"
    """
    assert run("bash", "-c", script, cwd=TOP).split() == [offered]


def test_zsh_can_parse_its_completions(staged):
    (script,) = staged.glob("usr/share/zsh/*/_xts-aesni")
    assert script.read_text().startswith("#compdef xts-aesni\n")
    run("zsh", "-n", script)


@pytest.mark.parametrize("kind", ["man", "bash"])
def test_a_missing_generator_is_named_and_fails_nothing(kind):
    page = ".SH NAME\n.SH EXIT STATUS\n"
    # -S leaves Debian's packages off the path.
    argv = [sys.executable, "-S", TOP / "packaging/describe-command", kind]
    where = {**os.environ, "PYTHONPATH": str(TOP / "scripts")}
    done = subprocess.run(argv, input=page, env=where, capture_output=True, text=True, check=True)
    assert done.stdout == (page if kind == "man" else "") and "install python3-" in done.stderr


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    folder = tmp_path_factory.mktemp("others")
    for kind in "rpm", "arch":
        run("packaging/build-package", kind, folder / kind)
        older = {**os.environ, "MAKEFLAGS": "version=0.9"}
        run("packaging/build-package", kind, folder / kind / "older", env=older)
    return folder


# tier: full
@pytest.mark.parametrize("name", ["dkms", "tools"])
@pytest.mark.parametrize("kind", ["rpm", "arch"])
def test_other_packages_hold_what_debians_do(debs, others, tmp_path, kind, name):
    run("dpkg-deb", "-x", *debs.glob(f"xts-aesni-{name}_*.deb"), tmp_path / "deb")
    (tmp_path / kind).mkdir()
    run("bsdtar", "-xpf", *others.glob(f"{kind}/xts-aesni-{name}-*"), "-C", tmp_path / kind)
    own = re.compile(r"\.|usr/share/(libalpm|licenses)/")
    held = re.compile(r"usr/share/[^/]*-held/")  # until Arch's scriptlet copies them out
    theirs = {
        held.sub("", path).replace("zsh/site-functions", "zsh/vendor-completions"): file
        for path, file in contents(tmp_path / kind).items()
        if not own.match(path)
    }
    assert theirs and theirs == contents(tmp_path / "deb")


# tier: full
def test_rpmlint_finds_nothing(others):
    run("rpmlint", "--strict", "--config=packaging/rpm/rpmlint.toml", *others.glob("rpm/*.rpm"))


# tier: full
@pytest.mark.parametrize("kind, layout", [("rpm", "kernel_install"), ("arch", "pacman_hooks")])
def test_scripts_run_in_an_imitated_layout(others, kind, layout):
    run("tests/host/packaging/imitate", layout, others / kind)
