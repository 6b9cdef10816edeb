# SPDX-License-Identifier: GPL-2.0-only
"""AES in user space, from python3-cryptography, which `xts-aesni --help` must do without."""

POLYNOMIAL = 1 << 128 | 0x87


def crypt(key: bytes, data: bytes, mode: str = "ECB", *iv: bytes, decrypt: bool = False) -> bytes:
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    cipher = Cipher(algorithms.AES(key), getattr(modes, mode)(*iv))
    return (cipher.decryptor() if decrypt else cipher.encryptor()).update(data)


def decrypt_xts(key: bytes, tweak: bytes, unit: bytes) -> bytes:
    if len(key) != 48:
        return crypt(key, unit, "XTS", tweak, decrypt=True)
    # OpenSSL has no XTS with AES-192.
    mask, masks = int.from_bytes(crypt(key[24:], tweak), "little"), 0
    for bit in range(0, 8 * len(unit), 128):
        masks |= mask << bit
        mask = mask << 1 ^ (mask >> 127) * POLYNOMIAL

    def masked(data: bytes) -> bytes:
        return (int.from_bytes(data, "little") ^ masks).to_bytes(len(data), "little")

    return masked(crypt(key[:24], masked(unit), decrypt=True))
