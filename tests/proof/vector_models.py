# SPDX-License-Identifier: GPL-2.0-only
"""What the vector instructions do.  Most treat each 16-byte lane alike."""

from functools import cache, partial

from bits import ZERO, apply, constant, join, known, mask, part, shift, split, times, xor
from decode import Immediate, Memory, Vector
from state import locate

WIDTHS = {"b": 8, "w": 16, "d": 32, "q": 64}


def _aes(name, state, key):
    return xor(apply(name, state), key)


def _and(a, b):
    return mask(b, a.constant) if not a.terms else mask(a, known(b))


def _shuffle_bytes(a, control):
    picks = known(control).to_bytes(16, "little")
    return join([ZERO if pick & 0x80 else part(a, 8 * (pick % 16), 8) for pick in picks], 8)


def _shuffle_dwords(a, picks):
    return join([part(a, 32 * (picks >> 2 * index & 3), 32) for index in range(4)], 32)


@cache
def _blend_words(picks, a, b):
    chosen = sum(0xFFFF << 16 * index for index in range(8) if picks >> index & 1)
    return a ^ mask(a ^ b, chosen)


@cache
def _repeat(width, a):
    return join([part(a, 0, width)] * (128 // width), width)


def _interleave(width, half, a, b):
    pairs = [
        element for pair in zip(split(a, width), split(b, width), strict=True) for element in pair
    ]
    return join(pairs[half * len(pairs) // 2 :][: len(pairs) // 2], width)


def _left(width, a, count):
    return shift(part(a, 0, width - count), count) if count < width else ZERO


def _right(width, a, count):
    return part(a, count, width - count) if count < width else ZERO


def _right_signed(width, a, count):
    signs = (1 << width) - (1 << max(width - count, 0))
    return _right(width, a, count) ^ times(part(a, width - 1, 1), signs)


def _add(width, a, b):
    return _left(width, a, 1) if a is b else constant((known(a) + known(b)) % (1 << width))


def _greater(width, a, b):
    sign = 1 << width - 1
    return constant((1 << width) - 1 if known(a) ^ sign > known(b) ^ sign else 0)


def _multiply(half, a, b):
    """Without carries: a half of a, by the low half of b."""
    factor, product = known(part(b, 0, 64)), ZERO
    for bit in range(factor.bit_length()):
        if factor >> bit & 1:
            product ^= shift(part(a, 64 * half, 64), bit)
    return product


def _xor_three(a, b, c):
    return a ^ b ^ c


def _shift_pairs(high, low, counts):
    """Shift each quadword of high left, filling it from the top of low's."""
    pairs = zip(split(high, 64), split(low, 64), split(counts, 64), strict=True)
    return join([part(b ^ shift(a, 64), 64 - known(count) % 64, 64) for a, b, count in pairs], 64)


def _pairwise(operation, width):
    return lambda a, b: join(
        map(partial(operation, width), split(a, width), split(b, width)), width
    )


def _by_count(operation, width):
    return lambda a, count: join([operation(width, each, count) for each in split(a, width)], width)


def _by_counts(operation, width):
    return _pairwise(lambda width, a, count: operation(width, a, known(count)), width)


# Functions of two lanes, under their names less any leading v.
OF_LANES = {
    **dict.fromkeys(["pxor", "pxord", "pxorq"], xor),
    **{name: partial(_aes, name) for name in ("aesenc", "aesenclast", "aesdec", "aesdeclast")},
    "pand": _and,
    "pclmullqlqdq": partial(_multiply, 0),
    "pclmulhqlqdq": partial(_multiply, 1),
    "pshufb": _shuffle_bytes,
    "movhps": lambda a, b: join([part(a, 0, 64), b], 64),
    "pcmpgtb": _pairwise(_greater, 8),
    **{f"padd{size}": _pairwise(_add, WIDTHS[size]) for size in "wdq"},
    **{f"psllv{size}": _by_counts(_left, WIDTHS[size]) for size in "dq"},
    **{f"psrlv{size}": _by_counts(_right, WIDTHS[size]) for size in "dq"},
    **{
        f"punpck{letter}{sizes}": partial(_interleave, WIDTHS[sizes[0]], half)
        for half, letter in enumerate("lh")
        for sizes in ("bw", "wd", "dq", "qdq")
    },
}

# Functions of a lane and an immediate.
WITH_IMMEDIATE = {
    "pshufd": _shuffle_dwords,
    "pslldq": lambda a, count: _left(128, a, 8 * count),
    "psrldq": lambda a, count: _right(128, a, 8 * count),
    "psrad": _by_count(_right_signed, 32),
    **{f"psll{size}": _by_count(_left, WIDTHS[size]) for size in "wdq"},
    **{f"psrl{size}": _by_count(_right, WIDTHS[size]) for size in "wdq"},
}


@cache
def _remembering(operation):
    return cache(operation)


def _alignment(insn, operand):
    """SSE wants 16-byte operands aligned.  With VEX, only the moves that say so do."""
    if "movdqa" in insn.mnemonic:
        return operand.size
    return 1 if insn.mnemonic[0] == "v" or insn.mnemonic == "movdqu" else 16


def _reader(insn, operand):
    """A function that gives the operand's lanes."""
    if type(operand) is Immediate:
        return lambda m: (operand.value,) * 4
    size = operand.size
    if type(operand) is Vector:
        number, lanes = operand.number, size // 16
        return lambda m: m.vectors[number][:lanes]
    alignment = _alignment(insn, operand) if size >= 16 else 1

    def load(m):
        region, at = locate(m, operand, alignment)
        return region.load_lanes(at, size) if size >= 16 else (region.load(at, size),)

    return load


def _writer(insn, operand):
    def store(m, lanes):
        region, at = locate(m, operand, alignment)
        region.store_lanes(at, operand.size, lanes)

    def keep_upper(m, lanes):
        m.vectors[number] = (*lanes, *m.vectors[number][1:])

    def zero_upper(m, lanes):
        m.vectors[number] = (*lanes, *zeros)

    if type(operand) is Memory:
        alignment = _alignment(insn, operand)
        return store
    number, zeros = operand.number, (ZERO,) * (4 - operand.size // 16)
    return zero_upper if insn.mnemonic[0] == "v" else keep_upper


@cache
def _on_registers(operation, lanes, vex):
    """Most of what runs is register to register, so remember whole registers."""
    zeros, operation = (ZERO,) * (4 - lanes), _remembering(operation)
    return cache(lambda a, b: (*map(operation, a[:lanes], b), *(zeros if vex else a[1:])))


def _lanewise(insn, operation):
    # SSE's two-operand forms read their destination.
    if all(type(operand) is Vector for operand in insn.operands):
        dst, a, b = (insn.operands[index].number for index in (0, -2, -1))
        result = _on_registers(operation, insn.operands[0].size // 16, insn.mnemonic[0] == "v")

        def step(m):
            m.vectors[dst] = result(m.vectors[a], m.vectors[b])

        return step
    first, second = (_reader(insn, operand) for operand in insn.operands[-2:])
    write, operation = _writer(insn, insn.operands[0]), _remembering(operation)
    return lambda m: write(m, map(operation, first(m), second(m)))


def _rearrange(insn, arrange):
    """arrange makes the destination's lanes out of each source's."""
    write = _writer(insn, insn.operands[0])
    sources = [_reader(insn, each) for each in insn.operands[1:] if type(each) is not Immediate]
    return lambda m: write(m, arrange(*[read(m) for read in sources]))


def _three_inputs(insn, operation):
    """The destination is the first input."""
    write, sources = _writer(insn, insn.operands[0]), [_reader(insn, x) for x in insn.operands[:3]]
    operation = _remembering(operation)
    return lambda m: write(m, map(operation, *[read(m) for read in sources]))


def _zero_upper(m):
    m.vectors[:16] = [(lanes[0], ZERO, ZERO, ZERO) for lanes in m.vectors[:16]]


def model(insn):
    """A function that runs insn on a machine; None if unknown."""
    match insn.mnemonic.removeprefix("v"), *insn.operands:
        case ["zeroupper"]:
            return _zero_upper
        case (
            "movdqu" | "movdqa" | "movdqu64" | "movdqa64",
            Vector() | Memory(),
            Vector() | Memory(),
        ) | ("movq", Vector(), Memory()):
            write, read = _writer(insn, insn.operands[0]), _reader(insn, insn.operands[1])
            return lambda m: write(m, read(m))
        case "broadcasti128" | "broadcasti32x4", Vector(size=size), Memory():
            return _rearrange(insn, lambda a: a * (size // 16))
        case "pbroadcastw" | "pbroadcastd" as name, Vector(size=size), Vector() | Memory():
            return _rearrange(insn, lambda a: [_repeat(WIDTHS[name[-1]], a[0])] * (size // 16))
        case "pblendw", Vector(), Vector(), Vector() | Memory(), Immediate(picks):
            return _rearrange(insn, partial(map, partial(_blend_words, picks)))
        case "pternlogd", Vector(), Vector(), Vector() | Memory(), Immediate(0x96):
            return _three_inputs(insn, _xor_three)
        case "pshldvq", Vector(), Vector(), Vector() | Memory():
            return _three_inputs(insn, _shift_pairs)
        case "perm2i128", Vector(), Vector(), Vector(), Immediate(picks) if not picks & 0x88:
            return _rearrange(insn, lambda a, b: [(*a, *b)[picks >> at & 3] for at in (0, 4)])
        case "extracti32x4", Vector(), Vector(size=64), Immediate(lane):
            return _rearrange(insn, lambda a: [a[lane & 3]])
        case "shufi32x4", Vector(size=64), Vector(), Vector() | Memory(), Immediate(picks):
            return _rearrange(
                insn, lambda a, b: [each[picks >> 2 * n & 3] for n, each in enumerate((a, a, b, b))]
            )
        case name, Vector(), *rest if all(type(x) in (Vector, Memory, Immediate) for x in rest):
            table = WITH_IMMEDIATE if type(insn.operands[-1]) is Immediate else OF_LANES
            if name in table and len(rest) in (1, 2):
                return _lanewise(insn, table[name])
