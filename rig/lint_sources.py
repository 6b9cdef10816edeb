# SPDX-License-Identifier: GPL-2.0-only
"""The linters that read source files.  Each yields a name and its findings, if any."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from .common import BUILD, CACHE, RIG, locked, run
from .lint_modules import Finding

# Debian 13 has no ruff.
RUFF = "ruff==0.17.5"
TESTS = ("tests", "selftests")

# checkpatch's rules that do not apply, by file.
EXEMPT = {
    # It takes a macro that expands to definitions or to a loop's head for an expression.
    "*": "COMPLEX_MACRO",
    "src/xts_aesni.h": "MULTISTATEMENT_MACRO_USE_DO_WHILE,TRAILING_SEMICOLON",
    # An out-of-tree module has to test the kernel's version.
    "*compat.h": "LINUX_VERSION_CODE,CONSTANT_COMPARISON,MACRO_ARG_UNUSED",
    # Stand-ins for the kernel's own macros.
    "rig/uml/*": "MACRO_ARG_UNUSED",
    "rig/shim/*": "MACRO_ARG_UNUSED,MULTISTATEMENT_MACRO_USE_DO_WHILE,NEW_TYPEDEFS,SPACING,"
    "PREFER_DEFINED_ATTRIBUTE_MACRO,MEMORY_BARRIER",
    # These declare routines that come from other projects' assembly, with no header.
    "bench/native/*": "AVOID_EXTERNS",
}
# It reads the star after a type that it does not know as a multiplication.
TYPES = r"\w+_fn|EVP_CIPHER_CTX\b(?!_)|EVP_CIPHER\b|FILE"


def fetch_ruff(cache: Path) -> None:
    """Runs on the host, which has the network."""
    target = cache / RUFF.replace("==", "-")
    with locked(target):
        if not target.exists():
            print(f"lint: fetching {RUFF} with pip into {cache}", file=sys.stderr)
            wheel = max((cache / "toolbox/usr/share/python-wheels").glob("pip-*.whl"))
            options = ("--quiet", "--only-binary=:all:", "--root-user-action=ignore")
            run(sys.executable, wheel / "pip", "install", *options, "--target", target, RUFF)


def _written_in(files: Sequence[Path], suffix: str, interpreter: str) -> list[Path]:
    # A shebang or, as in a PKGBUILD, a note to shellcheck on the second line.
    opening = re.compile(rf"(#!.*\b|.*\n# shellcheck shell=){interpreter}\b")

    def says_so(path: Path) -> bool:
        with path.open(errors="replace") as file:
            return bool(opening.match(file.read(200)))

    return [path for path in files if path.suffix == suffix or says_so(path)]


def _findings(*command: str | Path) -> str:
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return f"{done.stdout}exit status {done.returncode}" if done.returncode else ""


def checkpatch(files: Sequence[Path]) -> Iterator[Finding]:
    source = subprocess.check_output([RIG / "kernel-source"], text=True).strip()
    script = (f"{source}/scripts/checkpatch.pl", "--no-tree", "--terse", "--show-types", "--file")
    with tempfile.NamedTemporaryFile("w") as types:
        print(TYPES, file=types, flush=True)
        for path in files:
            if path.suffix in (".c", ".h", ".S", ".inc"):
                exempt = [f"--ignore={EXEMPT[glob]}" for glob in EXEMPT if fnmatch(str(path), glob)]
                yield str(path), _findings(*script, f"--typedefsfile={types.name}", *exempt, path)


def shellcheck(files: Sequence[Path]) -> Iterator[Finding]:
    scripts = _written_in(files, ".sh", "(ba|da)?sh")
    options = ("--format=gcc", "--external-sources", "--source-path=SCRIPTDIR")
    yield f"{len(scripts)} scripts", _findings("shellcheck", *options, *scripts)


def ruff(files: Sequence[Path]) -> Iterator[Finding]:
    scripts = _written_in(files, ".py", "python3")
    tool = CACHE / RUFF.replace("==", "-") / "bin/ruff"
    yield f"{len(scripts)} files", _findings(tool, "check", "--output-format=concise", *scripts)


def mypy(files: Sequence[Path]) -> Iterator[Finding]:
    scripts = [path for path in _written_in(files, ".py", "python3") if path.parts[0] not in TESTS]
    command = [path for path in scripts if fnmatch(str(path), "scripts/xts[-_]aesni*")]
    others = [path for path in scripts if path not in command]
    for version, paths in ("3.9", command), ("3.11", others):
        options = (f"--python-version={version}", f"--cache-dir={BUILD}/mypy")
        yield f"{len(paths)} files for Python {version}", _findings("mypy", *options, *paths)
