# SPDX-License-Identifier: GPL-2.0-only
"""Why a mutant may pass the proof.  Each rule's docstring is the reason that `mutate` prints."""

from decode import Immediate, Memory, Register, Target, Vector
from machine import RSP


def steers(insn):
    return insn.mnemonic in ("cmp", "test") or any(type(op) is Target for op in insn.operands)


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


def _another_zero(function, mutant):
    """the stack is wiped from another register that is zero"""
    match mutant.original.operands:
        case Memory(base=base), _:
            return base == RSP and mutant.change == 1


def _vectors(insn):
    return [operand.number for operand in insn.operands if type(operand) is Vector]


def _wipes(insn):
    return "pxor" in insn.mnemonic and len(set(insn.operands)) == 1


def _unused_register(function, mutant):
    """every path wipes all 16 registers, and this one never uses that one"""
    users = [insn for insn in function.instructions if not _wipes(insn)]
    used = {number for insn in users for number in _vectors(insn)}
    return _wipes(mutant.original) and _vectors(mutant.original)[0] not in used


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


def _empty_remainder(function, mutant):
    """the code for a remainder also copes with none, only slower"""
    if (mutant.original.mnemonic, mutant.altered.mnemonic) != ("jne", "jmp"):
        return False
    return _neighbours(function, mutant, -1, 0)[0].text.startswith("add ecx,")


def _block_by_block(function, mutant):
    """what the loop over 64-byte vectors leaves, the loop over blocks does"""
    return steers(mutant.original) and any(
        insn.text == "cmp ecx,0x40" for insn in _neighbours(function, mutant, -1, 1)
    )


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


RULES = [
    _landing_pad,
    _upper_halves,
    _frame,
    _another_zero,
    _unused_register,
    _last_doubling,
    _empty_remainder,
    _block_by_block,
    _earlier_blend,
    _dropped_bytes,
]


def explain(function, mutant):
    return next((rule.__doc__ for rule in RULES if rule(function, mutant)), None)
