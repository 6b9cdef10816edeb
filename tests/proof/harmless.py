# SPDX-License-Identifier: GPL-2.0-only
"""Why a mutant may pass the proof.  Each rule's docstring is the reason that `mutate` prints."""

import re

from decode import Immediate, JumpTarget, Register, Vector
from state import RSP


def steers(insn):
    return insn.mnemonic in ("cmp", "test") or any(type(op) is JumpTarget for op in insn.operands)


def _landing_pad(function, mutant):
    """endbr64 matters only to an indirect call, under IBT"""
    return mutant.original.mnemonic == "endbr64"


def _upper_halves(function, mutant):
    """the registers are zero by then: vzeroupper only keeps later SSE code fast"""
    return mutant.original.mnemonic == "vzeroupper"


def _frame(function, mutant):
    """the frame is a byte larger, or with VEX is slower for not being aligned"""
    match mutant.original.mnemonic, *mutant.original.operands:
        case "sub", Register(number), Immediate():
            return number == RSP and mutant.change == 1
        case "and", Register(number), Immediate():
            return number == RSP and mutant.change == "deleted"


def _vectors(insn, first=None):
    return [operand.number for operand in insn.operands[:first] if type(operand) is Vector]


def _wipes(insn):
    return "pxor" in insn.mnemonic and len(set(insn.operands)) == 1


def _unused_register(function, mutant):
    """the frame is wiped from a register that holds no secret, zeroed or not"""
    users = [insn for insn in function.instructions if not _wipes(insn)]
    written = {insn.operands[0].number for insn in users if _vectors(insn, 1)}
    return _wipes(mutant.original) and _vectors(mutant.original)[0] not in written


def _last_doubling(function, mutant):
    """_double readies the carries for another doubling, and none follows"""
    if mutant.original.mnemonic.removeprefix("v") != "paddd":
        return False
    carries = _vectors(mutant.original)[0]
    later = [insn for insn in function.instructions if insn.address > mutant.original.address]
    mentions = [insn for insn in later if carries in _vectors(insn)]
    return not mentions or _wipes(mentions[0]) or "pshufd" in mentions[0].mnemonic


def _neighbours(function, mutant, start, stop):
    at = function.instructions.index(mutant.original)
    return function.instructions[max(at + start, 0) : at + stop]


def _short_cut(function, mutant):
    """the main loop also copes with the last batch or two, only slower"""
    return mutant.original.mnemonic in ("cmp", "je", "ja") and any(
        re.fullmatch(r"(sub|cmp) ecx,0x(80|100|200)", insn.text)
        for insn in _neighbours(function, mutant, -2, 1)
    )


def _either_loop(function, mutant):
    """XTS_VECTOR_TWEAKS chooses between two loops that give the same result"""
    return steers(mutant.original) and any(
        insn.text == "test BYTE PTR [rbp+0x18],0x4" for insn in _neighbours(function, mutant, -1, 1)
    )


def _same_either_way(function, mutant):
    """vperm2i128 takes nothing from that operand, or POLYS compares as zero does"""
    return (mutant.original.mnemonic, mutant.change) in [("vperm2i128", 2), ("vpcmpgtb", 1)]


def _earlier_blend(function, mutant):
    """a blend keeps words of the previous blend, which has the same ones as STEP"""
    operands = mutant.altered.operands
    return "pblend" in mutant.altered.mnemonic and operands[0] in operands[1:]


def _dropped_bytes(function, mutant):
    """only bytes that _fold's shuffle drops are different"""
    if (mutant.original.mnemonic, mutant.change) not in [
        ("vpshufd", 2),
        ("vpbroadcastd", "mnemonic"),
    ]:
        return False
    return _neighbours(function, mutant, 2, 3)[0].mnemonic == "vpshufb"


def _nothing_to_do(function, mutant):
    """an XOR with neighbour 0, or a comparison whose flags still stand"""
    idle = r"pxor xmm0,XMMWORD PTR \[rcx\]|cmp .*"
    return function.job == "tweaks" and re.fullmatch(idle, mutant.original.text)


RULES = [
    _landing_pad,
    _upper_halves,
    _frame,
    _unused_register,
    _last_doubling,
    _short_cut,
    _either_loop,
    _same_either_way,
    _earlier_blend,
    _dropped_bytes,
    _nothing_to_do,
]


def explain(function, mutant):
    return next((rule.__doc__ for rule in RULES if rule(function, mutant)), None)
