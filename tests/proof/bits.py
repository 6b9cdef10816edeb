# SPDX-License-Identifier: GPL-2.0-only
"""Symbolic bit strings: each bit is a constant, XORed with bits of unknown blocks.

Equal strings are the same object.  So `is` decides equality for all values of
the unknowns, and every operation can remember its results.
"""

from functools import cache

ROW = 128
ONES = 2**ROW - 1
IDENTITY = sum(1 << bit << ROW * bit for bit in range(ROW))


class Failure(Exception):
    """The proof does not go through.  The first argument is the kind of reason."""

    def __str__(self):
        return ": ".join(self.args)


class Atom:
    """An unknown block: an input, or the function called `name` applied to `argument`."""

    __slots__ = "name", "secret", "argument"

    def __init__(self, name, secret, argument=None):
        self.name, self.secret, self.argument = name, secret, argument


class Bits:
    """A constant, and a matrix for each atom.

    A matrix is an integer, 128 bits to a row.  Row n says which of the atom's
    bits go into bit n of the string.
    """

    __slots__ = "constant", "terms", "secret"

    def __xor__(self, other):
        return xor(self, other)


@cache
def _intern(constant, terms):
    bits = Bits()
    bits.constant, bits.terms = constant, terms
    bits.secret = any(atom.secret for atom, _ in terms)
    return bits


def _make(constant, terms):
    return _intern(constant, frozenset(term for term in terms if term[1]))


def constant(value):
    return _intern(value, frozenset())


ZERO = constant(0)


@cache
def secret(name):
    return _make(0, [(Atom(name, True), IDENTITY)])


@cache
def junk(name):
    """A block that could hold anything, and is not ours to protect."""
    return _make(0, [(Atom(name, False), IDENTITY)])


@cache
def apply(function, block):
    """A function of which nothing is assumed: equal blocks give equal results."""
    return _make(0, [(Atom(function, block.secret, block), IDENTITY)])


@cache
def xor(a, b):
    terms = dict(a.terms)
    for atom, matrix in b.terms:
        terms[atom] = terms[atom] ^ matrix if atom in terms else matrix
    return _make(a.constant ^ b.constant, terms.items())


@cache
def _low_bits(count):
    return (1 << count) - 1


@cache
def part(a, start, count):
    """Bits start to start + count - 1, moved to the bottom."""
    terms = ((atom, matrix >> ROW * start & _low_bits(ROW * count)) for atom, matrix in a.terms)
    return _make(a.constant >> start & _low_bits(count), terms)


@cache
def shift(a, count):
    """Shift left, losing nothing."""
    return _make(a.constant << count, ((atom, matrix << ROW * count) for atom, matrix in a.terms))


@cache
def _rows(value):
    return sum(1 << ROW * bit for bit in range(value.bit_length()) if value >> bit & 1)


@cache
def times(bit, value):
    """The integer value if the one-bit string is 1, or else 0."""
    return _make(bit.constant * value, ((atom, row * _rows(value)) for atom, row in bit.terms))


@cache
def mask(a, value):
    """AND with an integer."""
    rows = _rows(value) * ONES
    return _make(a.constant & value, ((atom, matrix & rows) for atom, matrix in a.terms))


def split(a, width):
    """A block's elements of that width, lowest first."""
    return [part(a, start, width) for start in range(0, ROW, width)]


def join(elements, width):
    """The reverse of split."""
    value, terms = 0, {}
    for index, element in enumerate(elements):
        value |= element.constant << width * index
        for atom, matrix in element.terms:
            terms[atom] = terms.get(atom, 0) | matrix << ROW * width * index
    return _make(value, terms.items())


def known(a):
    """The integer that a is, where an operation is linear only for a known operand."""
    if a.terms:
        raise Failure("no model", "this is not linear in an unknown operand")
    return a.constant
