# SPDX-License-Identifier: GPL-2.0-only
"""The suites that tests/suites/*.toml declare."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from .common import RigError
from .results import FORMATS

TIERS = ["check", "test", "full"]


@dataclass(frozen=True)
class Suite:
    name: str
    tier: str
    command: str
    format: str
    seconds: float
    sets: list[str] = field(default_factory=list)
    host: bool = False


def load(folder: Path) -> list[Suite]:
    suites: dict[str, Suite] = {}
    for path in sorted(folder.glob("*.toml")):
        try:
            declared = [Suite(**table) for table in tomllib.loads(path.read_text())["suite"]]
        except KeyError:
            raise RigError(f"{path}: no [[suite]] table") from None
        except (TypeError, tomllib.TOMLDecodeError) as error:
            raise RigError(f"{path}: {error}") from None
        for suite in declared:
            if suite.tier not in TIERS or suite.format not in FORMATS:
                raise RigError(f"{path}: {suite.name} has an unknown tier or format")
            if suites.setdefault(suite.name, suite) is not suite:
                raise RigError(f"{path}: a second suite is named {suite.name}")
    return list(suites.values())


def select(suites: Sequence[Suite], tier: str, patterns: Sequence[str]) -> list[Suite]:
    """The suites up to tier that match a pattern, if there is any, longest first."""
    within = [suite for suite in suites if TIERS.index(suite.tier) <= TIERS.index(tier)]
    patterns = patterns or ["*"]
    for pattern in patterns:
        if not any(fnmatch(suite.name, pattern) for suite in within):
            raise RigError(f"no suite of the tier '{tier}' matches '{pattern}'")
    chosen = [suite for suite in within if any(fnmatch(suite.name, each) for each in patterns)]
    return sorted(chosen, key=lambda suite: -suite.seconds)
