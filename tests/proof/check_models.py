# SPDX-License-Identifier: GPL-2.0-only
"""Compare the models with the real instructions, which also checks the decoding.

Every distinct instruction in the module is tried, with its own bytes, and every
form of instruction many times.  probe.c runs them, here or in Bochs.
"""

import re
import subprocess
from array import array
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

from bits import Failure
from decode import TOP, JumpTarget
from plan import is_padding
from trials import Sandbox

HERE = Path(__file__).parent
INPUTS_PER_FORM = 32
ATTEMPTS = 200


def _form(insn):
    """What decides which lines of a model run, apart from the inputs."""
    kinds = [(type(op), getattr(op, "size", 0), insn.operands.count(op)) for op in insn.operands]
    return insn.mnemonic, *kinds


def _forms(functions):
    forms = defaultdict(dict)
    for insn in (insn for function in functions for insn in function.instructions):
        # A return is left to the kernel, which rewrites it as the module loads.
        if insn.mnemonic not in ("ret", "int3"):
            jumps = insn.operands and type(insn.operands[0]) is JumpTarget
            forms[_form(insn)][len(insn.code) if jumps else insn.code] = insn
    return [list(form.values()) for form in forms.values()]


def _build_probe(folder):
    probe = folder / "probe"
    flags = ["-O2", "-Wall", "-static", "-no-pie", "-Wl,--no-warn-rwx-segments,-z,noexecstack"]
    subprocess.run(["cc", *flags, HERE / "probe.c", HERE / "probe_asm.S", "-o", probe], check=True)
    rows = map(
        str.split, subprocess.check_output(["nm", "-gP", "-U", probe], text=True).splitlines()
    )
    return probe, {name: int(address, 16) for name, _, address, *_ in rows}


def _trials(bench, insn):
    for _ in range(ATTEMPTS):
        if trials := bench.trials(insn):
            return trials
    raise Failure("no model", f"every input to '{insn.text}' was refused")


def check(functions, rng, folder, lanes, runner=()):
    """Return a summary.  runner is the command, if any, that takes the probe to another CPU."""
    probe, symbols = _build_probe(folder)
    bench, forms = Sandbox(rng, symbols, lanes), _forms(functions)
    words, tried = array("Q", [lanes, *bench.start]), []
    for form in forms:
        inputs = len(form) if is_padding(form[0]) else max(len(form), INPUTS_PER_FORM)
        for insn in islice(cycle(form), inputs):
            for trial in _trials(bench, insn):
                words.extend(trial)
                tried.append(insn)
    (folder / "trials").write_bytes(words)

    files = [f"./{file.relative_to(TOP)}" for file in (probe, folder / "trials")]
    result = subprocess.run([*runner, *files], cwd=TOP, text=True, stdout=subprocess.PIPE)
    if result.returncode or f"ran {len(tried)}, wrong 0" not in result.stdout.splitlines():
        report = re.sub(r"trial (\d+)", lambda match: tried[int(match[1])].text, result.stdout)
        raise Failure(f"the probe's status is {result.returncode}\n{report}")
    return f"{len(forms)} forms, {sum(map(len, forms))} encodings, {len(tried)} trials"
