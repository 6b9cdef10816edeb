# SPDX-License-Identifier: GPL-2.0-only
"""A backup that `key export` calls good restores.  cryptsetup and OpenSSL make the volumes."""

import os
import re
import subprocess
from pathlib import Path

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from support.command import command
from support.samples import CHEAP_KDF, KEY, SWAP, WRAPPING_KEY, b64, cryptsetup, write, xts_units
from xts_aesni.kernel import storage

DATA = SWAP[: 64 << 10]
LAYOUT = r"^(?:Version|UUID|Cipher \w+e|Payload offset|\toffset|\tlength|\tcipher|\tsector):.*"


def facts(header, passphrase):
    """The layout and the key, as cryptsetup reads them."""
    dump = ["cryptsetup", "luksDump", "--batch-mode", header]
    text = subprocess.check_output(dump, text=True)
    key = subprocess.check_output([*dump, "--dump-master-key", "-d", passphrase], text=True)
    return re.findall(LAYOUT, text, re.MULTILINE), bytes.fromhex(key.partition("MK dump:")[2])


# tier: test
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),  # Debian 11's cannot name the one on fixtures
)
@given(
    kind=st.sampled_from([(1, 512), (2, 512), (2, 1024), (2, 2048), (2, 4096)]),
    key_bytes=st.sampled_from([32, 64]),
    offset=st.sampled_from([0, 4040, 32768]) | st.integers(4040, 70_000),
    detached=st.booleans(),
    wrapped=st.booleans(),
)
@example(kind=(1, 512), key_bytes=64, offset=65535, detached=False, wrapped=False)
@example(kind=(2, 512), key_bytes=64, offset=65535, detached=False, wrapped=False)
@example(kind=(2, 4096), key_bytes=64, offset=32768, detached=False, wrapped=True)
def test_the_round_trip(tmp_path_factory, monkeypatch, kind, key_bytes, offset, detached, wrapped):
    monkeypatch.chdir(tmp_path_factory.mktemp("trip"))
    monkeypatch.setattr(storage.Storage, "lasts", True)
    (version, sector), key, start = kind, KEY[:key_bytes], 512 * offset
    image, header = write(Path("image"), b""), write(Path("header"), bytes(4096))
    old, new = write(Path("old"), "open sesame"), write(Path("new"), "open barley")
    os.truncate(image, start + len(DATA))
    options = [f"--type=luks{version}", f"--sector-size={sector}", f"--align-payload={offset}"]
    options += [f"--key-size={8 * key_bytes}", "--master-key-file", write(Path("key"), key)]
    options += ["--luks2-keyslots-size=512k"] if version == 2 else []
    cryptsetup("luksFormat", *CHEAP_KDF, *options, "--header", header, image, old)
    expected = facts(header, old)
    assert expected[1] == key and len(expected[0]) >= 5

    detached = detached or not offset
    ciphertext = xts_units(key, 0, sector, DATA, step=sector // 512)
    with image.open("r+b") as file:
        os.pwrite(file.fileno(), b"" if detached else header.read_bytes()[:start], 0)
        os.pwrite(file.fileno(), ciphertext, start)
    wrap = ["--wrap-key-file", write(Path("wrap"), b64(WRAPPING_KEY))] if wrapped else []
    where = ["--header", header] if detached else []
    outcome = command("key", "export", image, "-ob.xml", "-d", old, *where, *wrap or ["--plain"])
    assert (outcome.code, outcome.err) == (0, "")

    header.unlink()
    with image.open("r+b") as file:
        file.truncate(0)
        os.pwrite(file.fileno(), ciphertext, start)
    outcome = command("key", "restore", "b.xml", image, "-d", new, *CHEAP_KDF, *where, *wrap)
    assert outcome.code == 0, outcome
    assert facts(header if detached else image, new) == expected
    with image.open("rb") as file:
        assert os.pread(file.fileno(), 2 * len(DATA), start) == ciphertext
    for file in Path().iterdir():
        file.unlink()
