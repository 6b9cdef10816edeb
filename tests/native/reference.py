# SPDX-License-Identifier: GPL-2.0-only
"""The right answers, from OpenSSL."""

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


def _run(key, mode, direction, data):
    cipher = Cipher(algorithms.AES(key), mode)
    return (cipher.encryptor() if direction == "encrypt" else cipher.decryptor()).update(data)


def _xor(a, b):
    return (int.from_bytes(a) ^ int.from_bytes(b)).to_bytes(len(a))


def tweaks(key, iv, count):
    """The tweaks of a data unit's first blocks."""
    tweak = int.from_bytes(_run(key[len(key) // 2 :], modes.ECB(), "encrypt", iv), "little")
    found = []
    for _ in range(count):
        found.append(tweak.to_bytes(16, "little"))
        tweak = tweak << 1 ^ (tweak >> 127) * (2**128 + 0x87)
    return found


def xts_from_ecb(direction, key, iv, data):
    def blocks(text, masks):
        mask = b"".join(masks)
        return _xor(_run(key[: len(key) // 2], modes.ECB(), direction, _xor(text, mask)), mask)

    whole, partial = divmod(len(data), 16)
    masks = tweaks(key, iv, whole + bool(partial))
    if not partial:
        return blocks(data, masks)
    if direction == "decrypt":
        masks[-2:] = masks[-1], masks[-2]
    out = blocks(data[:-partial], masks[:-1])
    head, last = out[:-16], out[-16:]
    return head + blocks(data[-partial:] + last[partial:], masks[-1:]) + last[:partial]


def xts(direction, key, iv, data):
    """OpenSSL's XTS, or for AES-192, where it has none, its ECB."""
    if len(key) == 48:
        return xts_from_ecb(direction, key, iv, data)
    return _run(key, modes.XTS(iv), direction, data)
