# SPDX-License-Identifier: GPL-2.0-only
"""Inputs for the tests of `validate` and `key`.  Every answer in them comes from OpenSSL."""

import base64
import json
import os
import random
import subprocess
from itertools import product
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from support import TOP
from support.command import command

NIST = Path("/usr/lib/python3/dist-packages/cryptography_vectors/ciphers/AES/XTS")
# With a newline and a NUL, at which a key that is taken for a passphrase would end.
KEY = b"\n\0" + random.Random(1619).randbytes(62)
WRAPPING_KEY = random.Random(2007).randbytes(32)
NOISE = random.Random(13).randbytes(256 << 10)
# Something for blkid to recognise: the first page of a swap area.
SWAP = (bytes(1024) + b"\1\0\0\0\1").ljust(4086, b"\0") + b"SWAPSPACE2" + NOISE[4096:]
UNPACKAGED = ("released/", "vectors/acvp", "vectors/keybackup")
RELEASED_BACKUPS = sorted(TOP.glob("tests/released/*/luks*.xml"))


def shared(name):
    """Another project's test file: from the toolbox, or if no package has it, from the user."""
    packaged = Path("/usr/share/samples")
    assert packaged.exists(), "the toolbox lacks the set samples.src"
    if (packaged / name).exists():
        return packaged / name
    assert name.startswith(UNPACKAGED), f"the toolbox has no {name}"
    if "XTS_AESNI_SHARED" not in os.environ:
        pytest.skip(f"XTS_AESNI_SHARED is not set, and no package has {name}")
    path = Path(os.environ["XTS_AESNI_SHARED"], name)
    assert path.exists(), f"$XTS_AESNI_SHARED has no {name}"
    return path


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def b64(data):
    return base64.b64encode(data).decode()


def xts(key, tweak, data, encrypt=True):
    cipher = Cipher(algorithms.AES(key), modes.XTS(tweak))
    return (cipher.encryptor() if encrypt else cipher.decryptor()).update(data)


def xts_units(key, first, size, data, encrypt=True, step=1):
    return b"".join(
        xts(key, (n % 2**128).to_bytes(16, "little"), data[start : start + size], encrypt)
        for n, start in zip(range(first, first + step * len(data), step), range(0, len(data), size))
    )


def vectors(lengths):
    """Each length in bits, in both directions and key sizes, and with both kinds of tweak."""
    rng = random.Random(38)
    for encrypt in (True, False):
        for bits in lengths:
            for size, numbered in ((32, True), (64, False)):
                key, tweak = rng.randbytes(size), rng.randbytes(16)
                pt = rng.randbytes((bits + 7) // 8)
                yield encrypt, bits, key, tweak, numbered, pt, xts(key, tweak, pt)


def xtsvs(lengths=(128, 200), answers=True):
    lines = ["#  CAVS 11.0", ""]
    for count, (encrypt, bits, key, tweak, numbered, pt, ct) in enumerate(vectors(lengths), 1):
        section = "[ENCRYPT]" if encrypt else "[DECRYPT]"
        if section not in lines:
            lines += [section, ""]
        number = int.from_bytes(tweak, "little")
        data = [f"PT = {pt.hex()}", f"CT = {ct.hex()}"][:: 1 if encrypt else -1]
        lines += [f"COUNT = {count}", f"DataUnitLen = {bits}", f"Key = {key.hex()}"]
        lines += [f"DataUnitSeqNumber = {number}" if numbered else f"i = {tweak.hex()}"]
        lines += [*data[: 1 + answers], ""]
    return "\n".join(lines)


def acvp(lengths=(128, 200)):
    """A prompt, and its expected results."""
    asked, answered = [], []
    for n, (encrypt, bits, key, tweak, numbered, pt, ct) in enumerate(vectors(lengths), 1):
        data = [{"pt": pt.hex().upper()}, {"ct": ct.hex().upper()}][:: 1 if encrypt else -1]
        number = int.from_bytes(tweak, "little")
        test = {"tcId": 10 * n, "key": key.hex(), **data[0]}
        test |= {"sequenceNumber": number} if numbered else {"tweakValue": tweak.hex()}
        group = {"tgId": n, "testType": "AFT", "keyLen": 4 * len(key), "payloadLen": bits}
        group["direction"] = "encrypt" if encrypt else "decrypt"
        group["tweakMode"] = "number" if numbered else "hex"
        asked.append({**group, "tests": [test]})
        answered.append({"tgId": n, "tests": [{"tcId": 10 * n, **data[1]}]})
    head = {"vsId": 7, "algorithm": "ACVP-AES-XTS", "revision": "1.0"}
    return {**head, "testGroups": asked}, {**head, "testGroups": answered}


def acvp2(lengths, tweak=None):
    """The same in revision 2.0, with a test for each (payloadLen, dataUnitLen) in each group."""
    rng = random.Random(2)
    asked, answered = [], []
    for direction, half, mode in product(("encrypt", "decrypt"), (128, 256), ("hex", "number")):
        tests, results = [], []
        given, wanted = ("pt", "ct") if direction == "encrypt" else ("ct", "pt")
        for n, (bits, unit_bits) in enumerate(lengths, len(asked) * len(lengths) + 1):
            key, data = rng.randbytes(half // 4), rng.randbytes((bits + 7) // 8)
            first = tweak or rng.getrandbits(128 if mode == "hex" else 8)
            test = {"tcId": n, "key": key.hex().upper(), given: data.hex().upper()}
            test |= {"dataUnitLen": unit_bits, "payloadLen": bits}
            spelled = first.to_bytes(16, "little").hex().upper()
            test |= {"tweakValue": spelled} if mode == "hex" else {"sequenceNumber": first}
            tests.append(test)
            if not (bits % 8 or unit_bits % 8 or 0 < bits % unit_bits < 128):
                answer = xts_units(key, first, unit_bits // 8, data, direction == "encrypt")
                results.append({"tcId": n, wanted: answer.hex().upper()})
        group = {"testType": "AFT", "direction": direction, "keyLen": half, "tweakMode": mode}
        asked.append({"tgId": len(asked) + 1, **group, "tests": tests})
        answered.append({"tgId": len(asked), "tests": results})
    head = {"vsId": 7, "algorithm": "ACVP-AES-XTS", "revision": "2.0", "isSample": True}
    return {**head, "testGroups": asked}, {**head, "testGroups": answered}


def nist_lengths(count=50):
    """What NIST's server would pick for our registration: `count` of one unit, then of any."""
    registration = command("validate", "--registration").json
    payloads, units = (
        [bits for s in registration[name] for bits in range(s["min"], s["max"] + 1, s["increment"])]
        for name in ("payloadLen", "dataUnitLen")
    )
    rng = random.Random(3)
    single = [payloads[0], payloads[-1]]
    single += rng.sample([bits for bits in payloads if bits <= 1024], count // 2 - 1)
    single += rng.sample([bits for bits in payloads if bits > 1024], count // 2 - 1)
    pairs = [(bits, bits) for bits in single]
    for bits in rng.sample(payloads, count):
        pairs.append((bits, rng.choice([unit for unit in units if not 0 < bits % unit < 128])))
    return pairs


def backup(key=KEY, start=5, unit_bits=4096, units=100, value=None):
    """A key backup as another program might write it."""
    return f"""\
<?xml version="1.0" encoding="UTF-8"?>
<KeyBackup>
<StructureID><ID Encoding="Base64">{b64(bytes(range(16)))}</ID>
<Comment>Caf\u00e9 &amp; bar</Comment></StructureID>
<Standard><StandardNumber>IEEE STD 1619-2007</StandardNumber></Standard>
<KeyScope>
<KeyScopeStart Encoding="Integer">{start}</KeyScopeStart>
<DataUnitSize Encoding="Integer">{unit_bits}</DataUnitSize>
<KeyScopeLength Encoding="Integer">{units}</KeyScopeLength>
</KeyScope>
<Transform><TransformName>XTS-AES-{4 * len(key)}</TransformName></Transform>
<KeyMaterial>
<KeyLength Encoding="Integer">{8 * len(key)}</KeyLength>
<KeyValue Encoding="Base64">{value or b64(key)}</KeyValue>
</KeyMaterial>
</KeyBackup>
"""


XMLENC = "http://www.w3.org/2001/04/xmlenc#"


def wrapped_backup(key=KEY):
    """Padded with arbitrary bytes and a count, which XML Encryption allows and PKCS #7 does not."""
    text = b64(key).encode()
    count = 16 - len(text) % 16
    cipher = Cipher(algorithms.AES(WRAPPING_KEY), modes.CBC(bytes(16))).encryptor()
    value = b64(bytes(16) + cipher.update(text + b"\xff" * (count - 1) + bytes([count])))
    return backup(
        value=f'<e:EncryptedData xmlns:e="{XMLENC}">'
        f'<e:EncryptionMethod Algorithm="{XMLENC}aes256-cbc"/>\n'
        f"<e:CipherData><e:CipherValue>{value}</e:CipherValue></e:CipherData></e:EncryptedData>"
    )


def image_for(released_backup, folder):
    """Its volume, with SWAP for data and no header."""
    facts = json.loads(released_backup.with_suffix(".json").read_text())
    key, size = bytes(range(facts["key_bits"] // 8)), facts["data_unit_bits"] // 8
    data = xts_units(key, 0, size, SWAP, step=size // 512)
    return write(folder / "image", bytes(512 * facts["offset_sectors"]) + data)


CHEAP_KDF = ("--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000")


def cryptsetup(*args):
    subprocess.run(["cryptsetup", "--batch-mode", *map(str, args)], check=True)


def luks(folder, *options, key=KEY, size=4 << 20):
    """An image with its data at sector 4096, and the file that holds its passphrase."""
    image, secret = write(folder / "luks.img", b""), write(folder / "secret", "open sesame")
    os.truncate(image, size)
    keyed = (f"--key-size={8 * len(key)}", "--master-key-file", write(folder / "volume.key", key))
    layout = ("--offset=4096", "--sector-size=512")
    cryptsetup("luksFormat", *CHEAP_KDF, *keyed, *layout, *options, image, secret)
    return image, secret
