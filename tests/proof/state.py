# SPDX-License-Identifier: GPL-2.0-only
"""The state that instructions work on.

A general register holds an integer, a Pointer or Bits.  A vector register holds
four lanes of Bits.  A flag is 0, 1 or Bits, or None if nothing is known of it.
No model accepts a mask register.

No address is ever a number.  What is proved therefore holds wherever the
buffers and the stack lie, and however they are aligned.
"""

from functools import cache

from bits import Bits, Failure, junk, part, shift

GENERAL = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()
RSP = GENERAL.index("rsp")
# A made-up register that points to the constants, and stands for rip in addresses.
CONSTANTS = len(GENERAL)
VECTORS = 32
STACK_BYTES = 4096


@cache
def junk_cells(name, size):
    return tuple(junk(f"{name} {at}") for at in range(0, size, 16))


@cache
def _splice(cell, start, count, value):
    return cell ^ shift(part(cell, start, count) ^ value, start)


class Region:
    """A buffer, in cells of 16 bytes.  Bytes `low` to `size` exist; `writable` ends writes."""

    def __init__(self, name, cells, size, writable=0, alignment=1):
        self.name, self.cells, self.alignment = name, list(cells), alignment
        self.low, self.size, self.writable = 0, size, writable
        # Pointers have no bits.  These lie at offsets that cannot be written.
        self.pointers = {}

    def _refuse(self, access, at, size):
        raise Failure("out of bounds", f"a {access} of {size} bytes at offset {at} of {self.name}")

    def load(self, at, size):
        """Up to 16 bytes."""
        if at < self.low or at + size > self.size:
            self._refuse("read", at, size)
        cell, start = divmod(at, 16)
        first = min(size, 16 - start)
        value = part(self.cells[cell], 8 * start, 8 * first)
        if first < size:
            value ^= shift(part(self.cells[cell + 1], 0, 8 * (size - first)), 8 * first)
        return value

    def store(self, at, size, value):
        if at < self.low or at + size > self.writable:
            self._refuse("write", at, size)
        cells, (cell, start) = self.cells, divmod(at, 16)
        first = min(size, 16 - start)
        cells[cell] = _splice(cells[cell], 8 * start, 8 * first, part(value, 0, 8 * first))
        if first < size:
            rest = 8 * (size - first)
            cells[cell + 1] = _splice(cells[cell + 1], 0, rest, part(value, 8 * first, rest))

    def load_lanes(self, at, size):
        if at % 16 or at < self.low or at + size > self.size:
            return [self.load(lane, 16) for lane in range(at, at + size, 16)]
        return self.cells[at // 16 : (at + size) // 16]

    def store_lanes(self, at, size, lanes):
        if at % 16 or at < self.low or at + size > self.writable:
            for index, lane in enumerate(lanes):
                self.store(at + 16 * index, 16, lane)
        else:
            self.cells[at // 16 : (at + size) // 16] = lanes


class Pointer:
    __slots__ = "region", "offset"

    def __init__(self, region, offset=0):
        self.region, self.offset = region, offset


class Cpu:
    def __init__(self, general, vectors):
        self.general, self.vectors = general, vectors
        self.carry = self.zero = None
        self.prefetched = []
        self.stack = general[RSP].region
        self.pushed = general[RSP].offset
        self.stack.low = self.pushed
        self.frame = None
        self.unwinding = False

    def align_stack(self, alignment):
        """Where rounding rsp down leads depends on the caller, so that is a region apart.

        It is as large as it is sure to be: the room between rsp and the last push.
        """
        offset = self.general[RSP].offset
        if self.frame or self.unwinding or not 0 <= offset <= self.pushed:
            raise Failure("no model", "the stack is aligned twice, or with no room made")
        size = self.pushed - offset
        self.frame = Region("the frame", junk_cells("frame", size), size, size, alignment)
        self.frame.origin = self.general[RSP]
        self.stack.low = self.pushed
        return Pointer(self.frame)

    def set_stack_pointer(self, to):
        """An interrupt may overwrite all that is below rsp, so it is out of bounds."""
        region = to.region if type(to) is Pointer else None
        if (
            not region
            or region not in (self.stack, self.frame)
            or not 0 <= to.offset <= region.size
        ):
            raise Failure("out of bounds", "rsp leaves the stack")
        if (self.frame or self.unwinding) and to.offset < region.low:
            raise Failure("no model", "the stack grows again")
        if self.frame and region is self.stack:
            self.frame.low = self.frame.size
        self.unwinding |= to.offset > region.low
        region.low = to.offset
        self.general[RSP] = to


def signed(value):
    return value - (value >> 63 << 64)


def effective_address(machine, operand):
    """A Pointer, or an integer if the base register holds one."""
    base, offset = machine.general[operand.base], operand.offset
    index = 0 if operand.index is None else machine.general[operand.index]
    if type(base) is Bits or type(index) is not int:
        raise Failure("not constant time", "an address depends on an unknown value")
    offset += signed(index) * operand.scale
    return (
        (base + offset) % 2**64 if type(base) is int else Pointer(base.region, base.offset + offset)
    )


def locate(machine, operand, alignment=1):
    """The region and offset that a memory operand names."""
    base = machine.general[operand.base]
    if type(base) is Pointer and operand.index is None:
        region, at = base.region, base.offset + operand.offset
    elif type(pointer := effective_address(machine, operand)) is Pointer:
        region, at = pointer.region, pointer.offset
    else:
        raise Failure("out of bounds", f"an access at address {pointer:#x}")
    if at % alignment or region.alignment < alignment:
        raise Failure("misaligned", f"offset {at} of {region.name} must be {alignment}-aligned")
    return region, at
