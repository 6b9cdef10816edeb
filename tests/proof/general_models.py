# SPDX-License-Identifier: GPL-2.0-only
"""What the instructions on general registers do.  Of the flags, only CF and ZF exist."""

from bits import Bits, Failure, constant, known, mask, part, shift, times, xor
from decode import Immediate, JumpTarget, Memory, Register
from state import RSP, Pointer, effective_address, locate, signed

RETURN = -1


def _bits(value):
    if type(value) is Bits:
        return value
    if type(value) is not int:
        raise Failure("no model", "this needs the bits of a pointer, or of a flag that has none")
    return constant(value)


def _plain(bits):
    return bits if bits.terms else bits.constant


def _reader(operand, width):
    match operand:
        case Immediate(value):
            value %= 1 << width
            return lambda m: value
        case Register(number, 8):
            return lambda m: m.general[number]
        case Register(number, 4):
            return lambda m: _plain(part(_bits(m.general[number]), 0, 32))
        case Memory(size=size):

            def load(m):
                region, at = locate(m, operand)
                if size == 8 and at in region.pointers:
                    return region.pointers[at]
                return _plain(region.load(at, size))

            return load


def _writer(operand):
    def store(m, value):
        region, at = locate(m, operand)
        region.store(at, operand.size, _bits(value))

    def assign(m, value):
        m.general[operand.number] = value

    if type(operand) is Memory:
        return store
    return (lambda m, value: m.set_stack_pointer(value)) if operand.number == RSP else assign


def _move_pointer(m, pointer, distance):
    m.carry = m.zero = None
    return Pointer(pointer.region, pointer.offset + distance)


def _result(m, value, carry):
    m.carry, m.zero = carry, int(value == 0) if type(value) is int else None
    return value


def _add(m, a, b, width, carry=0):
    if type(a) is type(b) is type(carry) is int:
        return _result(m, (a + b + carry) % (1 << width), a + b + carry >> width)
    if carry == 0 and {type(a), type(b)} == {Pointer, int}:
        return _move_pointer(m, a, signed(b)) if type(b) is int else _move_pointer(m, b, signed(a))
    if _bits(a) is not _bits(b):
        raise Failure("no model", "a sum of unknown values is not linear")
    doubled = xor(shift(part(_bits(a), 0, width - 1), 1), _bits(carry))
    return _result(m, _plain(doubled), _plain(part(_bits(a), width - 1, 1)))


def _subtract(m, a, b, width):
    if type(a) is type(b) is int:
        return _result(m, (a - b) % (1 << width), int(a < b))
    if type(a) is Pointer and type(b) is int:
        return _move_pointer(m, a, -signed(b))
    raise Failure("no model", "a difference of unknown values is not linear")


def _xor(m, a, b, width):
    return _result(m, 0 if a is b else _plain(xor(_bits(a), _bits(b))), 0)


def _and(m, a, b, width):
    if a is b and type(a) is Pointer and 0 <= a.offset <= a.region.size:
        # No buffer is at address 0.
        m.carry = m.zero = 0
        return a
    return _result(m, a if a is b else _plain(mask(_bits(a), known(_bits(b)))), 0)


def _check_count(count, width):
    if type(count) is not int or not 0 < count < width:
        raise Failure("no model", "a shift needs a known count, less than the width")


def _shift_left(m, a, count, width):
    _check_count(count, width)
    shifted = shift(part(_bits(a), 0, width - count), count)
    return _result(m, _plain(shifted), _plain(part(_bits(a), width - count, 1)))


def _shift_right_signed(m, a, count, width):
    _check_count(count, width)
    a, signs = _bits(a), (1 << width) - (1 << width - count)
    shifted = part(a, count, width - count) ^ times(part(a, width - 1, 1), signs)
    return _result(m, _plain(shifted), _plain(part(a, count - 1, 1)))


# Each operation, and whether its result is kept.
ARITHMETIC = {
    "add": (_add, True),
    "adc": (lambda m, a, b, width: _add(m, a, b, width, m.carry), True),
    "sub": (_subtract, True),
    "cmp": (_subtract, False),
    "xor": (_xor, True),
    "and": (_and, True),
    "test": (_and, False),
    "shl": (_shift_left, True),
    "sar": (_shift_right_signed, True),
}

# Each condition holds if any of these flags is set (True), or if none is (False).
CONDITIONS = {
    "b": (["carry"], True),
    "ae": (["carry"], False),
    "e": (["zero"], True),
    "ne": (["zero"], False),
    "be": (["carry", "zero"], True),
    "a": (["carry", "zero"], False),
}


def _arithmetic(operation, keep, dst, src):
    width = 8 * dst.size
    first, second, write = _reader(dst, width), _reader(src, width), _writer(dst)

    def step(m):
        result = operation(m, first(m), second(m), width)
        if keep:
            write(m, result)

    return step


def _branch(flags, wanted, target):
    def step(m):
        values = [getattr(m, flag) for flag in flags]
        if not {0, 1}.issuperset(values):
            raise Failure("not constant time", "a branch depends on an unknown value")
        return target if any(values) == wanted else None

    return step


def _exchange(a, b):
    def step(m):
        m.general[a], m.general[b] = m.general[b], m.general[a]

    return step


def _align_stack(alignment):
    def step(m):
        m.set_stack_pointer(m.align_stack(alignment))
        m.carry = m.zero = None

    return step


def _push(number):
    def step(m):
        value, rsp = _bits(m.general[number]), m.general[RSP]
        m.set_stack_pointer(Pointer(rsp.region, rsp.offset - 8))
        rsp.region.store(rsp.offset - 8, 8, value)
        m.pushed = rsp.offset - 8

    return step


def _pop(number):
    def step(m):
        rsp = m.general[RSP]
        m.general[number] = _plain(rsp.region.load(rsp.offset, 8))
        m.set_stack_pointer(Pointer(rsp.region, rsp.offset + 8))

    return step


def _prefetch(operand):
    def step(m):
        m.prefetched.append(effective_address(m, operand))

    return step


def _two_operands(name, dst, src):
    if name in ARITHMETIC:
        return _arithmetic(*ARITHMETIC[name], dst, src)
    if name == "mov":
        read, write = _reader(src, 8 * dst.size), _writer(dst)
        return lambda m: write(m, read(m))


def model(insn):
    """A function that runs insn on a machine and returns where it jumps; None if unknown."""
    match insn.mnemonic, *insn.operands:
        case ["nop" | "endbr64"]:
            return lambda m: None
        case ["ret"]:
            return lambda m: RETURN
        case "jmp", JumpTarget(address):
            return lambda m: address
        case name, JumpTarget(address) if name[0] == "j" and name[1:] in CONDITIONS:
            return _branch(*CONDITIONS[name[1:]], address)
        case "push" | "pop" as name, Register(number, 8) if number != RSP:
            return _push(number) if name == "push" else _pop(number)
        case "prefetcht0" | "prefetcht1" | "prefetcht2" | "prefetchnta", Memory() as operand:
            return _prefetch(operand)
        case "lea", Register(size=8) as dst, Memory() as src:
            write = _writer(dst)
            return lambda m: write(m, effective_address(m, src))
        case "xchg", Register(a, 8), Register(b, 8) if RSP not in (a, b):
            return _exchange(a, b)
        case "and", Register(number, 8), Immediate(value) if number == RSP:
            if (-signed(value)).bit_count() == 1 and signed(value) < 0:
                return _align_stack(-signed(value))
        case name, Register() | Memory() as dst, Register() | Memory() | Immediate() as src:
            return _two_operands(name, dst, src)
