# SPDX-License-Identifier: GPL-2.0-only
"""Random inputs for one instruction, and what its model makes of them.

A model treats integers, pointers and unknowns differently.  So each input goes
through it in every guise that it accepts, and each outcome is then evaluated.
"""

import re
from itertools import product
from pathlib import Path

from bits import Bits, Failure, constant, junk, part
from decode import Immediate, JumpTarget, Memory, Register, Vector
from evaluate import evaluate
from program import model
from state import CONSTANTS, GENERAL, RSP, STACK_BYTES, VECTORS, Cpu, Pointer, Region

AT = {
    name: int(value)
    for name, value in re.findall(
        r"PROBE_(\w+)\s+(\d+)", Path(__file__).with_name("probe.h").read_text()
    )
}
MEMORY_BYTES = 8 * (AT["WORDS"] - AT["MEMORY"])
FLAG_BITS = {"carry": 0, "zero": 6}


def _word(rng):
    """Uniform words alone would never be equal, nor a count that shifts anything."""
    return rng.choice(
        [
            rng.getrandbits(64),
            rng.getrandbits(64),
            rng.randrange(70),
            rng.randrange(36) << 32 | rng.randrange(36),
            rng.choice([0, 2**31, 2**32 - 1, 2**63, 2**64 - 1]),
        ]
    )


def _sets_rsp(insn):
    """Such an instruction needs room to move, though it touches no memory."""
    return insn.operands[:1] == (Register(RSP, 8),)


class Sandbox:
    """probe's state as the models see it.  symbols has the probe program's addresses."""

    def __init__(self, rng, symbols, lanes):
        self.rng, self.symbols, self.lanes = rng, symbols, lanes
        self.memory_address = symbols["state"] + 8 * AT["MEMORY"]
        self.start = [rng.getrandbits(64) for _ in range(AT["WORDS"])]
        self.start[AT["FLAGS"]] = self.start[AT["FELL"]] = 0
        self.start[RSP] = self.memory_address + 128
        self.blocks = [self._block(self.start, at) for at in range(0, AT["WORDS"], 2)]
        self.vectors = [self._lanes(self.blocks, number) for number in range(VECTORS)]

    @staticmethod
    def _block(words, at):
        return constant(words[at] | words[at + 1] << 64)

    @staticmethod
    def _lanes(blocks, number):
        return tuple(blocks[AT["VECTORS"] // 2 + 4 * number :][:4])

    def _choose(self, insn):
        """Return the words to set, and each operand's location and guises."""
        rng = self.rng
        words, guises = {AT["FLAGS"]: rng.getrandbits(12) & 0x8D5}, {}
        near = [self.memory_address + rng.randrange(MEMORY_BYTES)]
        near += [op.value + rng.randrange(-1, 2) for op in insn.operands if type(op) is Immediate]
        place = rng.choice([64, rng.randrange(64, 128)])

        def fill(first, count):
            words.update((at, _word(rng)) for at in range(first, first + count))
            guises[range(first // 2, (first + count + 1) // 2)] = "known", "unknown"

        for op in insn.operands:
            if type(op) is Register and op.number != RSP:
                words[op.number] = rng.choice([_word(rng), _word(rng), rng.choice(near) % 2**64])
                near.append(words[op.number])
                guises[op.number] = "known", "unknown", "pointer"
            elif type(op) is Vector:
                fill(AT["VECTORS"] + 8 * op.number, 8)
            elif type(op) is Memory:
                fill(AT["MEMORY"] + 8, 2 * (1 + (place - 65 + (op.size or 1)) // 16))
                if op.index is not None:
                    words[op.index] = rng.randrange(-40, 40) % 2**64
                    guises.setdefault(op.index, ("known",))
                distance = op.offset + words.get(op.index, 0) * op.scale
                if op.base != CONSTANTS:
                    words[op.base] = (self.memory_address + place - distance) % 2**64
                    guises[op.base] = "known", "pointer"
        if insn.mnemonic == "pop":
            fill(AT["MEMORY"] + 16, 2)
        if _sets_rsp(insn):
            words.setdefault(RSP, self.memory_address + STACK_BYTES - 8 * rng.randrange(16))
        if insn.mnemonic == "adc":
            guises["carry"] = "known", "unknown"
        return words, guises, place

    def _code(self, insn, place):
        """The instruction's own bytes, with what it refers to moved into the probe."""
        code, end = bytearray(insn.code), self.symbols["slot_end"]
        if insn.relocated is not None:
            distance = self.memory_address + place - end
            code[insn.relocated : insn.relocated + 4] = distance.to_bytes(4, "little", signed=True)
        if insn.operands and type(insn.operands[0]) is JumpTarget:
            size = 1 if len(code) == 2 else 4
            code[-size:] = (self.symbols["jumped"] - end).to_bytes(size, "little")
        return bytes(code).rjust(16, b"\x90")

    def _machine(self, insn, state, guises, place):
        """Return the machine, and the values of its unknowns."""
        values, blocks, general, vectors = (
            {},
            self.blocks[:],
            state[: len(GENERAL)],
            self.vectors[:],
        )

        def unknown(name, value, width):
            values[name] = value
            return part(junk(name), 0, width)

        for location, guise in guises.items():
            for index in location if type(location) is range else ():
                blocks[index] = self._block(state, 2 * index)
                if guise == "unknown":
                    blocks[index] = unknown(f"block {index}", blocks[index].constant, 128)
        for number in {op.number for op in insn.operands if type(op) is Vector}:
            vectors[number] = self._lanes(blocks, number)
        memory = Region("memory", blocks[AT["MEMORY"] // 2 :], MEMORY_BYTES, MEMORY_BYTES, 64)
        for number, name in enumerate(GENERAL):
            if number == RSP or guises.get(number) == "pointer":
                offset = (state[number] - self.memory_address + 2**63) % 2**64 - 2**63
                general[number] = Pointer(memory, offset)
            elif guises.get(number) == "unknown":
                general[number] = unknown(name, state[number], 64)
        offset = sum(op.offset for op in insn.operands if type(op) is Memory)
        machine = Cpu([*general, Pointer(memory, place - offset)], vectors)
        memory.low = 0
        if _sets_rsp(insn):
            memory.size = 2 * STACK_BYTES
        machine.carry, machine.zero = (state[AT["FLAGS"]] >> bit & 1 for bit in FLAG_BITS.values())
        if guises.get("carry") == "unknown":
            machine.carry = unknown("carry", machine.carry, 1)
        return machine, values

    def _number(self, value, values):
        if type(value) is Bits:
            return evaluate(value, values)
        if type(value) is not Pointer:
            return value
        if origin := getattr(value.region, "origin", None):
            return (self._number(origin, values) & -value.region.alignment) + value.offset
        return (self.memory_address + value.offset) % 2**64

    def _outcome(self, step, state, machine, values):
        """The mask of the modelled flags, and the words that the model changes."""
        vectors, cells = machine.vectors[:], machine.stack.cells[:]
        words = {AT["FELL"]: int(step(machine) is None), AT["FLAGS"]: 0}
        words |= {n: self._number(machine.general[n], values) for n in range(len(GENERAL))}
        blocks = {
            AT["MEMORY"] + 2 * index: cell
            for index, cell in enumerate(machine.stack.cells)
            if cell is not cells[index]
        }
        for number, lanes in enumerate(machine.vectors):
            for lane in range(self.lanes) if lanes is not vectors[number] else ():
                blocks[AT["VECTORS"] + 8 * number + 2 * lane] = lanes[lane]
        for at, block in blocks.items():
            words[at + 1], words[at] = divmod(evaluate(block, values), 2**64)
        modelled = 0
        for name, bit in FLAG_BITS.items():
            if (flag := getattr(machine, name)) is not None:
                modelled |= 1 << bit
                words[AT["FLAGS"]] |= self._number(flag, values) << bit
        return modelled, tuple(sorted(item for item in words.items() if item[1] != state[item[0]]))

    def trials(self, insn):
        """One random input's trials, as lists of words: none if the model refuses it."""
        words, guises, place = self._choose(insn)
        state, step, outcomes = self.start[:], model(insn), set()
        for at, word in words.items():
            state[at] = word
        for choice in product(*guises.values()):
            machine, values = self._machine(
                insn, state, dict(zip(guises, choice, strict=True)), place
            )
            try:
                outcomes.add(self._outcome(step, state, machine, values))
            except Failure:
                continue
        code = list(reversed(divmod(int.from_bytes(self._code(insn, place), "little"), 2**64)))
        return [
            [*code, modelled, len(words), len(changes)]
            + [word for pair in (*words.items(), *changes) for word in pair]
            for modelled, changes in sorted(outcomes)
        ]
