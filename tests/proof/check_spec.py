# SPDX-License-Identifier: GPL-2.0-only
"""Compare spec.py, with its unknowns given random values, with OpenSSL."""

import spec
from bits import Failure, constant
from contract import IV, text
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from evaluate import SBOX, evaluate, mix_columns

LENGTHS = [*range(16, 34), 63, 512]


def _round_keys(key, direction):
    """FIPS 197's key expansion."""
    schedule, rcon = bytearray(key), 1
    while (at := len(schedule)) < 4 * len(key) + 112:
        word = schedule[-4:]
        if at % len(key) == 0:
            word = [SBOX[word[1]] ^ rcon, *(SBOX[word[n]] for n in (2, 3, 0))]
            rcon = 0x1B if rcon == 0x80 else 2 * rcon
        elif len(key) == 32 and at % 32 == 16:
            word = [SBOX[byte] for byte in word]
        schedule += bytes(byte ^ schedule[at + n - len(key)] for n, byte in enumerate(word))
    keys = [schedule[at : at + 16] for at in range(0, len(schedule), 16)]
    if direction == "dec":
        keys = [keys[-1], *(mix_columns(each, inverse=True) for each in keys[-2:0:-1]), keys[0]]
    return tuple(constant(int.from_bytes(each, "little")) for each in keys)


def _specified(direction, key, iv, data):
    length, half = len(data), len(key) // 2
    tweak = spec.first_tweak(_round_keys(key[half:], "enc"), IV)
    keys = _round_keys(key[:half], direction)
    blocks, _ = spec.xts(direction, keys, tweak, text(length), 8 * (length % 16))
    inputs = {"iv": iv} | {f"text {at}": data[at : at + 16] for at in range(0, length, 16)}
    values = {name: int.from_bytes(block, "little") for name, block in inputs.items()}
    return b"".join(evaluate(block, values).to_bytes(16, "little") for block in blocks)[:length]


def check(rng):
    for key_length in 32, 64:
        for length in LENGTHS:
            key, iv, plain = rng.randbytes(key_length), rng.randbytes(16), rng.randbytes(length)
            cipher = Cipher(algorithms.AES(key), modes.XTS(iv)).encryptor().update(plain)
            if (_specified("enc", key, iv, plain), _specified("dec", key, iv, cipher)) != (
                cipher,
                plain,
            ):
                raise Failure(f"they differ at {length} bytes, with a {key_length}-byte key")
