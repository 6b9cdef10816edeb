# SPDX-License-Identifier: GPL-2.0-only
"""The theorem: what a call starts from, and what must hold when it returns."""

import re
from functools import cache
from typing import NamedTuple

import spec
from bits import Bits, Failure, constant, junk, part, secret, shift
from decode import TOP
from state import GENERAL, RSP, STACK_BYTES, VECTORS, Cpu, Pointer, Region, junk_cells

LAYOUT = {
    name: int(value)
    for name, value in re.findall(
        r"#define XTS_(\w+)\s+(\d+)$", (TOP / "src/xts_aesni.h").read_text(), re.M
    )
}
ROUNDS = {128: 10, 192: 12, 256: 14}

FROM_IV, CONTINUE = LAYOUT["FROM_IV"], LAYOUT["CONTINUE"]
FLAGS = 0, FROM_IV, CONTINUE, FROM_IV | CONTINUE
TUNED_FLAGS = tuple(flags | LAYOUT["VECTOR_TWEAKS"] for flags in FLAGS)
SHIFTS = range(LAYOUT["MAX_SHIFT"] + 1)
CACHE_LINE = 64
SECTOR = 512

CALLEE_SAVED = "rbx rbp r12 r13 r14 r15".split()
CALLERS_GENERAL = {name: part(junk(name), 0, 64) for name in GENERAL}
CALLERS_VECTORS = [junk_cells(f"zmm{number}", 64) for number in range(VECTORS)]
IV = secret("iv")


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


def _unsigned(register, value):
    """A 32-bit argument, above which the register may hold anything."""
    return constant(value) ^ shift(part(junk(register), 0, 32), 32)


def _call(function, key_bits, seventh=None, eighth=0, **arguments):
    """The machine at the function's first instruction.  The seventh argument is a pointer."""
    # Past the return address, only the arguments may be read.
    size = STACK_BYTES + (0 if seventh is None else 20)
    cells = [*junk_cells("stack", STACK_BYTES), junk("return address"), constant(eighth)]
    stack = Region("the stack", cells, size, STACK_BYTES, 8)
    stack.pointers = {STACK_BYTES + 8: seventh} if seventh else {}
    general = CALLERS_GENERAL | arguments
    general["rdi"] = Pointer(_key(key_bits))
    general["rsp"] = Pointer(stack, STACK_BYTES)
    return Cpu([*general.values(), Pointer(function.constants)], CALLERS_VECTORS[:])


def _compare(region, expected):
    for block, (got, right) in enumerate(zip(region.cells, expected, strict=True)):
        if got is not right:
            raise Failure("wrong result", f"block {block} of {region.name} is not as specified")


def _check_prefetches(function, pointers, src_ahead, dst_ahead, length):
    """Each line at src_ahead, once and in order: all of a sector's, and never too many.

    Encryption has as many again at dst_ahead.
    """
    offsets = {src_ahead: [], dst_ahead: []}
    for pointer in pointers:
        if type(pointer) is not Pointer or pointer.region not in offsets:
            raise Failure("wrong prefetch", "it is neither of src_ahead nor of dst_ahead")
        offsets[pointer.region].append(pointer.offset)
    covered = CACHE_LINE * len(offsets[src_ahead])
    lines = list(range(0, covered, CACHE_LINE))
    if offsets != {src_ahead: lines, dst_ahead: lines if function.job == "enc" else []}:
        raise Failure("wrong prefetch", "it is not of the next line")
    if covered > length or (covered < length and length % SECTOR == 0):
        raise Failure("wrong prefetch", f"they cover {covered} bytes")


class Invocation(NamedTuple):
    """A call of xts_aesni_crypt_fn."""

    length: int
    key_bits: int
    in_place: bool
    flags: int

    def __str__(self):
        place = "in" if self.in_place else "out of"
        return f"{self.length} bytes {place} place, AES-{self.key_bits}, flags {self.flags}"

    def run(self, program):
        length, function = self.length, program.function
        if self.in_place:
            src = dst = Region("the buffer", text(length), length, length)
        else:
            src = Region("src", text(length), length)
            blank = list(junk_cells("dst", length))
            blank[-1] = part(blank[-1], 0, 8 * (length % 16 or 16))
            dst = Region("dst", blank, length, length)
        tweak = Region("the tweak", [IV], 16, 16 if self.flags & CONTINUE else 0)
        # These have no bytes, so any access but a prefetch is out of bounds.
        src_ahead, dst_ahead = Region("src_ahead", [], 0), Region("dst_ahead", [], 0)
        pointers = {"rsi": src, "rdx": dst, "r8": tweak, "r9": src_ahead}
        arguments = {name: Pointer(region) for name, region in pointers.items()}
        arguments["rcx"] = _unsigned("rcx", length)
        machine = _call(function, self.key_bits, Pointer(dst_ahead), self.flags, **arguments)
        trace = program.run(machine, limit=2000 + 20 * length)

        keys, tweak_keys = (round_keys(self.key_bits, s) for s in (function.job, "tweak"))
        first = spec.first_tweak(tweak_keys, IV) if self.flags & FROM_IV else IV
        blocks, next_tweak = spec.xts(function.job, keys, first, text(length), 8 * (length % 16))
        _compare(dst, blocks)
        if self.flags & CONTINUE and next_tweak:
            _compare(tweak, [next_tweak])
        _check_prefetches(function, machine.prefetched, src_ahead, dst_ahead, length)
        return machine, trace


class TweaksCase(NamedTuple):
    """A call of xts_aesni_tweaks_fn."""

    shift: int
    key_bits: int

    def __str__(self):
        return f"a shift of {self.shift}, AES-{self.key_bits}"

    def run(self, program):
        size = 16 * LAYOUT["TWEAKS"]
        tweaks = Region("the tweaks", junk_cells("tweaks", size), size, size)
        iv, count = Pointer(Region("the iv", [IV], 16)), _unsigned("rcx", self.shift)
        machine = _call(program.function, self.key_bits, rsi=iv, rdx=Pointer(tweaks), rcx=count)
        trace = program.run(machine, limit=2000)

        ivs = (IV ^ constant(n << self.shift) for n in range(LAYOUT["TWEAKS"]))
        _compare(tweaks, [spec.first_tweak(round_keys(self.key_bits, "tweak"), iv) for iv in ivs])
        return machine, trace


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
    try:
        machine, trace = case.run(program)
        _check_leftovers(machine)
    except Failure as failure:
        raise Failure(*failure.args, f"with {case}") from None
    return trace
