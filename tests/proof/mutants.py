# SPDX-License-Identifier: GPL-2.0-only
"""Ways to alter one instruction."""

from dataclasses import replace
from typing import NamedTuple

from decode import Immediate, Instruction, Memory, Register, Vector
from state import CONSTANTS, RSP

# Mnemonics, less any leading v, that a slip could put in each other's place.
SLIPS = [
    *("aesenc aesdec", "aesenclast aesdeclast", "aesenc aesenclast", "aesdec aesdeclast"),
    *("add sub", "and xor", "pand pxor"),
    *("je jne", "jb jae", "ja jbe", "jb jbe", "ja jae"),
    *("psllw psrlw", "psllq psrlq", "psllvq psrlvq", "psllvd psrlvd", "pslldq psrldq"),
    *("psrad psrld", "pbroadcastw pbroadcastd", "punpckhdq punpckldq", "punpckhqdq punpcklqdq"),
    *("pclmullqlqdq pclmulhqlqdq", "shl sar"),
]


class Mutant(NamedTuple):
    original: Instruction
    altered: Instruction
    # "deleted", "mnemonic", or which operand changed, from 0.
    change: str | int

    def __str__(self):
        if self.change == "deleted":
            return "deleted"
        if self.change == "mnemonic":
            return f"made {self.altered.mnemonic}"
        return f"with operand {self.change} made {self.altered.operands[self.change]}"


def _mnemonics(mnemonic):
    prefix = "v" * mnemonic.startswith("v")
    for pair in map(str.split, SLIPS):
        if mnemonic.removeprefix("v") in pair:
            yield prefix + pair[1 - pair.index(mnemonic.removeprefix("v"))]
    if mnemonic == "adc":
        yield "add"
    if mnemonic[0] == "j" and mnemonic != "jmp":
        yield "jmp"


def _next_register(number):
    return (number + 1 + (number + 1 == RSP)) % 16


def _neighbour(operand):
    match operand:
        case Immediate(value):
            return Immediate(value ^ 1)
        case Register(number):
            return replace(operand, number=_next_register(number))
        case Vector(number):
            return replace(operand, number=number ^ 1)
        case Memory(base=base, offset=offset, size=size):
            # A whole operand further, or alignment alone would catch it.  The constants
            # repeat themselves for 64 bytes.
            return replace(operand, offset=offset + (64 if base == CONSTANTS else size or 16))


def of(insn):
    yield Mutant(insn, replace(insn, mnemonic="nop", operands=()), "deleted")
    for mnemonic in _mnemonics(insn.mnemonic):
        yield Mutant(insn, replace(insn, mnemonic=mnemonic), "mnemonic")
    for index, operand in enumerate(insn.operands):
        if other := _neighbour(operand):
            operands = (*insn.operands[:index], other, *insn.operands[index + 1 :])
            yield Mutant(insn, replace(insn, operands=operands), index)
