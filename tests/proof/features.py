# SPDX-License-Identifier: GPL-2.0-only
"""Whether a path keeps to the instructions that its CPU test guarantees.

GNU as knows which extension each instruction belongs to.  So assemble the
path's disassembly again, with only the guaranteed extensions allowed.
"""

import re
import subprocess
import tempfile

from bits import Failure
from decode import TOP, JumpTarget
from plan import is_padding

# Register state that the kernel must have turned on, as well as finding the feature.
STATE = {"avx": "XFEATURE_MASK_YMM", "avx512f": "XFEATURE_MASK_AVX512"}


def _terms(source, path):
    test = re.search(rf"bool cpu_has_{path}\(void\)\s*\{{\s*return ([^;]*);\s*\}}", source)
    if not test:
        raise Failure(f"xts_aesni.c has no cpu_has_{path}() that is one return statement")
    for term in map(str.strip, test[1].split("&&")):
        if match := re.fullmatch(r"cpu_has_(\w+)\(\)", term):
            yield from _terms(source, match[1])
        elif match := re.fullmatch(r"boot_cpu_has\(X86_FEATURE_(\w+)\)", term):
            yield match[1].lower()
        elif match := re.fullmatch(r"xstate_enabled\(([\w\s|]+)\)", term):
            yield from re.findall(r"\w+", match[1])
        else:
            raise Failure(f"cannot tell what '{term}' in cpu_has_{path}() guarantees")


def guaranteed(path):
    """The features that the path's test requires, named as in /proc/cpuinfo."""
    terms = list(_terms((TOP / "xts_aesni.c").read_text(), path))
    for feature, state in STATE.items():
        if feature in terms and state not in terms:
            raise Failure(f"cpu_has_{path}() asks for {feature} and not for {state}")
    return [term for term in terms if term.islower()]


def check(function, features):
    # endbr64 is a no-op on every CPU before it.
    lines = [".arch generic64", ".arch .ibt", *(f".arch .{feature}" for feature in features)]
    # The assembler takes some features to imply others, and a hypervisor need not.
    lines += [
        f".arch .no{each}" for each in ("aes", "avx", "avx2", "avx512f") if each not in features
    ]
    lines.append(".intel_syntax noprefix")
    for insn in function.instructions:
        if not is_padding(insn):
            jumps = insn.operands and type(insn.operands[0]) is JumpTarget
            lines.append(f"{insn.mnemonic} ." if jumps else insn.text)
    with tempfile.NamedTemporaryFile() as output:
        result = subprocess.run(
            ["as", "-o", output.name], input="\n".join(lines) + "\n", text=True, capture_output=True
        )
    if result.returncode:
        errors = re.findall(r":(\d+): Error: (.*)", result.stderr)
        detail = f"{lines[int(errors[0][0]) - 1]}: {errors[0][1]}" if errors else result.stderr
        raise Failure(f"beyond {', '.join(features)}", detail)
