# SPDX-License-Identifier: GPL-2.0-only
"""The theorem: what a call starts from, and what must hold when it returns."""

import re
from functools import cache
from typing import NamedTuple

import spec
from bits import Bits, Failure, constant, junk, part, secret, shift
from decode import TOP
from machine import GENERAL, RSP, STACK_BYTES, VECTORS, Machine, Pointer, Region, junk_cells

LAYOUT = {
    name: int(value)
    for name, value in re.findall(
        r"#define XTS_(\w+)\s+(\d+)$", (TOP / "src/xts_aesni.h").read_text(), re.M
    )
}
ROUNDS = {128: 10, 192: 12, 256: 14}

# Whether there is an iv, and what chain is for.  One of the two must give the tweak.
USES = (True, None), (True, "continue"), (True, "predict"), (False, "continue"), (False, "predict")

CALLEE_SAVED = "rbx rbp r12 r13 r14 r15".split()
CALLERS_GENERAL = {name: part(junk(name), 0, 64) for name in GENERAL}
CALLERS_VECTORS = [junk_cells(f"zmm{number}", 64) for number in range(VECTORS)]
IV, NEXT_IV, CHAINED_TWEAK = secret("iv"), secret("next_iv"), secret("tweak")


class Case(NamedTuple):
    length: int
    key_bits: int
    in_place: bool
    has_iv: bool
    chain: str | None

    def __str__(self):
        return (
            f"{self.length} bytes {'in' if self.in_place else 'out of'} place, "
            f"AES-{self.key_bits}, {'an' if self.has_iv else 'no'} iv, "
            + (f"a chain to {self.chain}" if self.chain else "no chain")
        )


def allowed(case):
    return case.length >= 16 and (case.chain != "predict" or case.length == 512)


@cache
def _key(key_bits):
    """Every round key is an unknown of its own, so key expansion does not come into it."""
    cells = [secret(f"key {at}") for at in range(0, LAYOUT["KEY_LAST"], 16)]
    cells.append(constant(16 * ROUNDS[key_bits]))
    return Region("the key", cells, LAYOUT["KEY_LAST"] + 4, alignment=16)


@cache
def round_keys(key_bits, schedule):
    first = LAYOUT[f"KEY_{schedule.upper()}"] // 16
    return tuple(_key(key_bits).cells[first : first + ROUNDS[key_bits] + 1])


@cache
def text(length):
    starts = range(0, length, 16)
    return tuple(part(secret(f"text {at}"), 0, 8 * min(16, length - at)) for at in starts)


def _chain(predict):
    size = LAYOUT["CHAIN_PREDICT"] + 1
    chain = Region("the chain", junk_cells("chain", size), size, size, alignment=8)
    chain.store(LAYOUT["CHAIN_TWEAK"], 16, CHAINED_TWEAK)
    chain.store(LAYOUT["CHAIN_NEXT_IV"], 16, NEXT_IV)
    chain.store(LAYOUT["CHAIN_PREDICT"], 1, constant(int(predict)))
    chain.writable = LAYOUT["CHAIN_TWEAK"] + 16
    return chain


def _call(function, case):
    """Return the machine at the function's first instruction, and dst and chain."""
    length = case.length
    if case.in_place:
        src = dst = Region("the buffer", text(length), length, length)
    else:
        src = Region("src", text(length), length)
        blank = list(junk_cells("dst", length))
        blank[-1] = part(blank[-1], 0, 8 * (length % 16 or 16))
        dst = Region("dst", blank, length, length)
    chain = case.chain and _chain(case.chain == "predict")
    # The return address and the caller's frame lie past this region's end.
    stack = Region("the stack", junk_cells("stack", STACK_BYTES), STACK_BYTES, STACK_BYTES, 8)

    general = CALLERS_GENERAL | {
        "rdi": Pointer(_key(case.key_bits)),
        "rsi": Pointer(src),
        "rdx": Pointer(dst),
        "rcx": constant(length) ^ shift(part(junk("rcx"), 0, 32), 32),
        "r8": Pointer(Region("the iv", [IV], 16)) if case.has_iv else 0,
        "r9": Pointer(chain) if chain else 0,
        "rsp": Pointer(stack, STACK_BYTES),
    }
    return Machine([*general.values(), Pointer(function.constants)], CALLERS_VECTORS[:]), dst, chain


def _check_results(function, case, dst, chain):
    keys, tweak_keys = (round_keys(case.key_bits, s) for s in (function.direction, "tweak"))
    tweak = spec.first_tweak(tweak_keys, IV) if case.has_iv else CHAINED_TWEAK
    blocks, tail = text(case.length), 8 * (case.length % 16)
    expected, next_tweak = spec.xts(function.direction, keys, tweak, blocks, tail)
    if dst.cells != expected:
        wrong = [got is block for got, block in zip(dst.cells, expected, strict=True)].index(False)
        raise Failure("wrong result", f"block {wrong} is not the specification's")
    if case.chain == "predict":
        next_tweak = spec.first_tweak(tweak_keys, NEXT_IV)
    if chain and next_tweak and chain.load(LAYOUT["CHAIN_TWEAK"], 16) is not next_tweak:
        raise Failure("wrong result", "chain->tweak is not the specification's")


def _check_leftovers(machine):
    rsp = machine.general[RSP]
    if rsp.region is not machine.stack or rsp.offset != STACK_BYTES:
        raise Failure("not preserved", "rsp")
    for name, value in zip(GENERAL, machine.general, strict=False):
        if name in CALLEE_SAVED and value is not CALLERS_GENERAL[name]:
            raise Failure("not preserved", name)
        if type(value) is Bits and value.secret:
            raise Failure("secret left", f"in {name}")
    for number, lanes in enumerate(machine.vectors):
        if [lane for lane in lanes if lane.secret]:
            raise Failure("secret left", f"in vector register {number}")
    for region in machine.stack, machine.frame:
        if region and [cell for cell in region.cells if cell.secret]:
            raise Failure("secret left", "on the stack")


def prove(program, case):
    """Return the addresses of the instructions that ran, or raise Failure."""
    machine, dst, chain = _call(program.function, case)
    try:
        trace = program.run(machine, limit=2000 + 20 * case.length)
        _check_results(program.function, case, dst, chain)
        _check_leftovers(machine)
    except Failure as failure:
        raise Failure(*failure.args, f"with {case}") from None
    return trace
