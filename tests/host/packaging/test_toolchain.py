# SPDX-License-Identifier: GPL-2.0-only
"""The tools that plain `make` and DKMS give kbuild.  `scripts/lint clang` builds with them."""

import os
import subprocess

import pytest

from support import TOP

CLANG = "CC_IS_CLANG=y CLANG_VERSION=990107"


def kernel(tmp_path, config, installed):
    (tmp_path / "include/config").mkdir(parents=True)
    (tmp_path / "include/config/auto.conf").write_text(
        "".join(f"CONFIG_{line}\n" for line in config.split())
    )
    (tmp_path / "Makefile").write_text(
        "modules:\n\t@echo $(foreach v,CC LD LLVM LLVM_IAS,"
        "$(if $(filter command,$(origin $v)),$v=$($v)))\n"
    )
    for tool in installed.split():
        (tmp_path / tool).touch(0o755)
    return {"PATH": f"{tmp_path}:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    "config, installed, given, expected",
    [
        ('CC_VERSION_TEXT="gcc"', "", "", ""),
        ('CC_VERSION_TEXT="gcc-99"', "gcc-99", "", "CC=gcc-99"),
        ('CC_VERSION_TEXT="gcc-99"', "", "", ""),
        ("LD_IS_LLD=y", "", "", "LD=ld.lld"),
        (f"{CLANG} AS_IS_GNU=y", "", "", "CC=clang LLVM_IAS=0"),
        (f"{CLANG} LD_IS_LLD=y AS_IS_LLVM=y", "clang-99", "", "LLVM=1 LLVM_IAS=1"),
        (f"{CLANG} LD_IS_LLD=y", "clang-99 ld.lld-99 llvm-ar-99", "", "LLVM=-99"),
        (f"{CLANG} LD_IS_LLD=y", "", "LLVM=-7", "LLVM=-7"),
        (f"{CLANG} LD_IS_LLD=y", "", "CC=mine", "CC=mine"),
    ],
)
def test_make_follows_the_kernel_unless_told(tmp_path, config, installed, given, expected):
    env = kernel(tmp_path, config, installed)
    command = ["make", "-s", f"KDIR={tmp_path}", *given.split()]
    assert subprocess.check_output(command, cwd=TOP, env=env, text=True).strip() == expected


def test_dkms_follows_the_kernel_too(tmp_path):
    subprocess.check_call(["make", "files-dkms", f"DESTDIR={tmp_path}/root"], cwd=TOP / "packaging")
    (settings,) = tmp_path.glob("root/usr/src/*/dkms.conf")
    env = kernel(tmp_path, f"{CLANG} LD_IS_LLD=y", "clang-99 ld.lld-99 llvm-ar-99")
    script = f'kernel_source_dir={tmp_path}; . {settings}; eval "${{MAKE/make/make -s}} LLVM=1"'
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True).strip() == "LLVM=-99"


@pytest.mark.parametrize("folder", ["New folder", "a:b", "c#", "it's", "x (1)"])
def test_a_path_that_kbuild_cannot_use_is_named(tmp_path, folder):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "Makefile").write_text((TOP / "Makefile").read_text())
    for place, given in (tmp_path / folder, "FOO=1"), (TOP, f"KDIR={tmp_path / folder}"):
        done = subprocess.run(["make", given], cwd=place, capture_output=True, text=True)
        assert done.returncode and f"space or such punctuation: {tmp_path / folder}" in done.stderr
