# SPDX-License-Identifier: GPL-2.0-only
"""Which calls are proved, and whether they reach all of the code."""

from collections import Counter
from itertools import product

from contract import FLAGS, ROUNDS, SHIFTS, TUNED_FLAGS, Invocation, TweaksCase, prove
from decode import JumpTarget

SECTORS = 512, 4096


def batch_bytes(program):
    """What one turn of the main loop takes: in a long call, nothing runs more often."""
    length = 32768
    trace = prove(program, Invocation(length, 128, False, 0))
    return length // max(Counter(trace).values()) // 16 * 16


def lengths(batch, full):
    if full:
        return sorted({*range(16, 3 * batch + 16), *SECTORS})
    # Every tail, every count of blocks after no batch and after one, and each loop's edges.
    blocks = range(16, batch + 32, 16)
    edges = [n * batch + step for n in (1, 2, 3) for step in (-1, 0, 1, 16, 17)]
    after_a_batch = [batch + size + 1 + size // 16 % 15 for size in blocks]
    return sorted({*range(16, 32), *blocks, *after_a_batch, *edges, *SECTORS})


def flags(path, length):
    """Only avx has a use for XTS_VECTOR_TWEAKS.  Sectors show that the others ignore it."""
    return FLAGS + TUNED_FLAGS if path == "avx" or length in SECTORS else FLAGS


def cases(program, full=False, key_sizes=ROUNDS):
    """The function's cases, in a list for each length."""
    if program.function.job == "tweaks":
        return [[TweaksCase(*each) for each in product(SHIFTS, key_sizes)]]
    path = program.function.path
    return [
        [Invocation(n, *each) for each in product(key_sizes, (False, True), flags(path, n))]
        for n in lengths(batch_bytes(program), full)
    ]


def is_padding(insn):
    return insn.mnemonic in ("nop", "int3")


def unreached(function, edges):
    """Describe what no case did.  An edge is the addresses of two instructions run in turn."""
    ran = {address for edge in edges for address in edge}
    for insn in function.instructions:
        if insn.address not in ran:
            if not is_padding(insn):
                yield f"never run: {function.where(insn)}"
        elif insn.mnemonic != "jmp" and insn.operands and type(insn.operands[0]) is JumpTarget:
            if (insn.address, insn.operands[0].address) not in edges:
                yield f"never taken: {function.where(insn)}"
            if (insn.address, insn.end) not in edges:
                yield f"always taken: {function.where(insn)}"
