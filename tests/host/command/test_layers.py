# SPDX-License-Identifier: GPL-2.0-only
"""The command's shape: each layer imports only from those below it."""

import ast
import importlib
import importlib.util
from pathlib import Path

import pytest

import xts_aesni

TOP = Path(xts_aesni.__file__).parent
MODULES = {".".join(py.relative_to(TOP).with_suffix("").parts): py for py in TOP.rglob("*.py")}

# From the bottom.  The files at the top of the package, but for cli, lie below all of these.
LAYERS = [
    {"kernel"},
    {"luks"},
    {"volumes", "measure"},
    {"doctor", "keybackup", "report", "tune", "validate"},
    {"verbs"},
    {"cli"},
]


def layer(part):
    found = [number for number, parts in enumerate(LAYERS) if part in parts]
    assert found or not (TOP / part).is_dir(), f"give {part}/ a place in LAYERS"
    return found[0] if found else -1


def imports(module):
    """The modules of the command that it imports, even inside a function."""
    package = f"xts_aesni.{module}".rpartition(".")[0]
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    ours = {name.partition(".")[2] for name in names if name.startswith("xts_aesni.")}
    return (ours | {f"{name}.__init__" for name in ours}) & MODULES.keys()


def test_each_layer_imports_only_from_below():
    pairs = {(module, other) for module in MODULES for other in imports(module)}
    assert ("verbs.switch", "volumes.__init__") in pairs
    wrong = []
    for module, other in sorted(pairs):
        mine, theirs = module.partition(".")[0], other.partition(".")[0]
        if mine != theirs and layer(theirs) >= max(layer(mine), 0):
            wrong.append(f"{module} imports {other}")
    assert not wrong


@pytest.mark.parametrize("verb", sorted(name for name in MODULES if name.startswith("verbs.")))
def test_a_verb_that_can_reach_a_key_says_that_it_holds_one(verb):
    reached, found = set(), {verb}
    while found:
        reached |= found
        found = set().union(*map(imports, found)) - reached
    can = any(name.startswith(("luks.", "volumes.", "keybackup.")) for name in reached)
    assert getattr(importlib.import_module(f"xts_aesni.{verb}"), "HOLDS_KEYS", False) or not can
