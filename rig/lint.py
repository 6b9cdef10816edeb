# SPDX-License-Identifier: GPL-2.0-only
"""Run linters over the files that git knows or would add, and print TAP."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from . import lint_modules, lint_sources
from .common import SCRIPTS, TOP, launch

Linter = Callable[[Sequence[Path]], Iterator[lint_modules.Finding]]

# Each check, and its toolbox sets.
CHECKS: dict[str, tuple[Linter, str]] = {
    "checkpatch": (lint_sources.checkpatch, "linux-source"),
    "shellcheck": (lint_sources.shellcheck, "lint"),
    "ruff": (lint_sources.ruff, "lint"),
    "mypy": (lint_sources.mypy, "lint"),
    "5.10": (partial(lint_modules.with_gcc, "5.10"), "bullseye/linux"),
    "6.1": (partial(lint_modules.with_gcc, "6.1"), "lint,linux-6.1"),
    "6.12": (partial(lint_modules.with_gcc, "6.12"), "lint,linux-6.12"),
    "7.3": (partial(lint_modules.with_gcc, "7.3"), "lint,linux-7.3"),
    "forky": (partial(lint_modules.with_gcc, "forky"), "forky/linux"),
    "kunit": (partial(lint_modules.with_gcc, "kunit"), "lint,linux-kunit,xtsvs"),
    "clang": (lambda files: lint_modules.with_clang(), "clang,linux-6.12,linux-source"),
}


def from_host(checks: list[str]) -> int:
    """Do what needs git or the network, and pass the list of files into the toolbox."""
    toolbox = [str(SCRIPTS / "toolbox"), ",".join(CHECKS[name][1] for name in checks)]
    if "ruff" in checks:
        subprocess.run([*toolbox, "true"], check=True)
        cache = subprocess.check_output([toolbox[0], "--cache"], text=True).rstrip("\n")
        lint_sources.fetch_ruff(Path(cache))
    files = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=TOP)
    return subprocess.run([*toolbox, SCRIPTS / "lint", "--stdin", *checks], input=files).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"of {', '.join(CHECKS)}")
    parser.add_argument("--stdin", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    for name in set(args.checks) - set(CHECKS):
        parser.error(f"no check is named '{name}'")
    if not args.stdin:
        return from_host(args.checks or list(CHECKS))

    names = os.fsdecode(sys.stdin.buffer.read()).split("\0")
    files = [path for path in map(Path, names) if path.is_file() and not path.is_symlink()]
    count = failed = 0
    for check in args.checks:
        for name, findings in CHECKS[check][0](files):
            count += 1
            failed += bool(findings)
            for line in findings.splitlines():
                print(f"# {line}")
            print(f"{'not ok' if findings else 'ok'} {count} {check}: {name}", flush=True)
    print(f"1..{count}")
    return int(failed > 0)


if __name__ == "__main__":
    launch(main, "scripts/lint")
