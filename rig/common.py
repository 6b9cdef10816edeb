# SPDX-License-Identifier: GPL-2.0-only
"""Paths, locks and error reporting."""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

TOP = Path(__file__).resolve().parents[1]
RIG = TOP / "rig"
SCRIPTS = TOP / "scripts"
BUILD = TOP / "build"
CACHE = Path("/cache")


class RigError(Exception):
    """A failure that one message explains."""


def run(*command: str | Path, cwd: Path | None = None) -> None:
    """Run a tool, and keep its output out of ours, which a test harness may be parsing."""
    subprocess.run(command, check=True, cwd=cwd, stdin=subprocess.DEVNULL, stdout=sys.stderr)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs away from path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def enter_toolbox(sets: Iterable[str]) -> None:
    """Start this script again in the toolbox, unless it is there already."""
    if not os.environ.get("XTS_AESNI_TOOLBOX"):
        toolbox = str(SCRIPTS / "toolbox")
        command = [os.path.realpath(sys.argv[0]), *sys.argv[1:]]
        os.execv(toolbox, [toolbox, ",".join(sets), *command])


def launch(main: Callable[[], int], script: str = "") -> NoReturn:
    """Run a script's main function, letting it clean up when it is told to stop.

    script is the file by which it was started.
    """
    if script:
        sys.argv[0] = str(TOP / script)
    name = Path(sys.argv[0]).name
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except RigError as error:
        print(f"{name}: {error}", file=sys.stderr)
    except subprocess.CalledProcessError as error:
        print(f"{name}: {error.cmd[0]} failed with status {error.returncode}", file=sys.stderr)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(2)
