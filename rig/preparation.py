# SPDX-License-Identifier: GPL-2.0-only
"""Fetch what the suites need before any runs, so that nothing is unpacked under one."""

import os
import signal
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from .common import RIG, SCRIPTS, run
from .kernels import SETS
from .suites import Suite


def toolbox(sets: Iterable[str]) -> list[str]:
    return [str(SCRIPTS / "toolbox"), ",".join(sorted({"base", *sets}))]


@contextmanager
def _building_kunit_kernel() -> Iterator[None]:
    """Use the core that fetching leaves idle.  If this fails, its suites try again and report."""
    run(*toolbox([SETS["kunit"]]), "true")
    build = subprocess.Popen([SCRIPTS / "build-modules", "kunit"], start_new_session=True)
    try:
        yield
        build.wait()
    finally:
        if build.poll() is None:
            os.killpg(build.pid, signal.SIGTERM)


def _fetch_debian_11(sets: Iterable[str]) -> str:
    """Return the reason to skip the suites that need these, if there is one."""
    try:
        run(*toolbox(sets), "true")
    except subprocess.CalledProcessError:
        gone = subprocess.run([RIG / "debian-11-gone"], stdout=subprocess.PIPE, text=True)
        if gone.returncode:
            raise
        return gone.stdout.strip()
    return ""


def _skipping(suite: Suite, reason: str) -> Suite:
    command = f"echo 1..1; echo 'ok 1 {suite.name} # SKIP {reason}'"
    return replace(suite, command=command, format="tap", sets=[], skips=[reason])


def prepare(suites: Sequence[Suite]) -> list[Suite]:
    """Return the suites, ready to start.  If Debian 11 is gone, its own will only say so."""
    sets = {name for suite in suites for name in suite.sets}
    debian_11 = {name for name in sets if name.startswith("bullseye/")}
    with _building_kunit_kernel() if SETS["kunit"] in sets else nullcontext():
        run(*toolbox(sets - debian_11), "true")
        gone = _fetch_debian_11(debian_11)
    return [_skipping(s, gone) if gone and debian_11 & {*s.sets} else s for s in suites]
