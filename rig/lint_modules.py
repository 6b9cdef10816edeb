# SPDX-License-Identifier: GPL-2.0-only
"""Build modules from scratch with every warning on.  Any output is a finding."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from . import kernels, modules
from .common import CACHE, RIG, TOP, locked, run
from .kernels import Kernel

Finding = tuple[str, str]

# Linux 7.3 turns Debian 13's sparse off as too old, so KBUILD_CHECKSRC insists, and macros
# stand in for what it lacks: __typeof_unqual__, and strlen in a constant expression.
SPARSE = (
    "KBUILD_CHECKSRC=2",
    "CF=-D'__typeof_unqual__(x)=__typeof__(((void)0, (x)))' -D'__builtin_strlen(s)=(sizeof(s)-1)'",
)
SPARSE_REFUSAL = re.compile(r"checker-valid\.sh|sparse is not available or not up to date")

CLANG = ("CONFIG_CFI_CLANG=y", "CONFIG_LTO_CLANG_THIN=y")

# A module with one fault for each checker, to show that the checker runs.
CANARY = {
    "Kbuild": "obj-m := canary.o\ncanary-y := c.o s.o\n",
    "c.c": "static void *__attribute__((used)) f(void) { int unread; unread = 1; return 0; }\n",
    "s.S": ".text\n.globl g\n.type g, @function\ng: ret\n.size g, . - g\n",
}
COMPLAINTS = {"W=1": "set but not used", "sparse": "as NULL pointer", "objtool": "'naked' return"}


def _build(kernel: Kernel, folder: Path, *arguments: str) -> str:
    command = modules.make(kernel, folder, "-k", "W=1", *arguments)
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    lines = [line for line in done.stdout.splitlines() if not SPARSE_REFUSAL.search(line)]
    if done.returncode:
        lines.append(f"make failed with status {done.returncode}")
    return "\n".join(lines)


def _canary(kernel: Kernel, checkers: Sequence[str], *arguments: str) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in CANARY.items():
            Path(folder, name).write_text(text)
        output = _build(kernel, Path(folder), *arguments)
    for checker in checkers:
        missed = "" if COMPLAINTS[checker] in output else f"it said only:\n{output}"
        yield f"{checker} finds a planted fault", missed


def _folders(kernel: Kernel, folders: Sequence[Path], *arguments: str) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as tree:
        modules.mirror(Path(tree))
        for folder in folders:
            output = _build(kernel, tree / folder, *arguments)
            yield str(folder / "Kbuild"), output.replace(f"{tree}/", "")


def with_gcc(name: str, files: Sequence[Path]) -> Iterator[Finding]:
    """W=1, sparse and objtool.  Debian's kernels have no KUnit, so kunit/ takes its own."""
    kernel = kernels.find(name)
    folders = [
        path.parent
        for path in files
        if path.name == "Kbuild"
        and TOP / path.parent != kernels.UML
        and path.is_relative_to("kunit") == (name == "kunit")
    ]
    # The KUnit kernel has no return thunks for objtool to ask for.
    checkers = ["W=1", "sparse", "objtool"] if kernel.packaged else ["W=1", "sparse"]
    yield from _canary(kernel, checkers, *SPARSE)
    yield from _folders(kernel, folders, *SPARSE)


def _clang_headers(debian: Kernel) -> Path:
    """Headers of Debian's kernel as clang would have built it, with kCFI and ThinLTO."""
    build = CACHE / "kernels" / f"llvm-{debian.release}"
    with locked(build):
        if not (build / "Module.symvers").exists():
            source = subprocess.check_output([RIG / "kernel-source"], text=True).strip()
            build.mkdir(exist_ok=True)
            config = (debian.headers / ".config").read_text()
            config = re.sub(r"(CONFIG_(DEBUG_INFO_BTF|LTO_NONE))=y", r"\1=n", config)
            (build / ".config").write_text(config + "".join(f"{line}\n" for line in CLANG))
            make = ("make", "-s", "-C", source, f"O={build}")
            run(*make, "LLVM=1", "olddefconfig", "modules_prepare")
            shutil.copy(debian.headers / "Module.symvers", build)
    return build


def with_clang() -> Iterator[Finding]:
    debian = kernels.find("6.12")
    kernel = replace(debian, headers=_clang_headers(debian), arguments=("LLVM=1",))
    config = (kernel.headers / ".config").read_text()
    for line in CLANG:
        yield line, "" if line in config else "Kconfig dropped it"
    yield from _canary(kernel, ["W=1", "objtool"])
    yield from _folders(kernel, [Path()])
    with tempfile.TemporaryDirectory() as tree:
        modules.mirror(Path(tree))
        make = ("make", "-s", f"KDIR={kernel.headers}")
        done = subprocess.run(make, cwd=tree, text=True, capture_output=True)
        yield "plain make", "" if Path(tree, "xts_aesni.ko").exists() else f"failed: {done.stderr}"
