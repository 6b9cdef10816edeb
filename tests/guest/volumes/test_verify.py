# SPDX-License-Identifier: GPL-2.0-only
import itertools
import os
from dataclasses import replace
from pathlib import Path

import pytest

from support.lab import BLOCK, KEY, digest, fill, ours, read, stock, table, users
from xts_aesni import output
from xts_aesni.kernel import mappings
from xts_aesni.kernel.crypt_table import Segment
from xts_aesni.volumes import crosscheck

INTEGRITY = "2 integrity:32:aead sector_size:4096"


def before_each_read(monkeypatch, action):
    real = crosscheck.Crosscheck._read

    def watched(work, side, piece):
        action(side)
        return real(work, side, piece)

    monkeypatch.setattr(crosscheck.Crosscheck, "_read", watched)


def spoil_our_table(monkeypatch, index):
    """Gives one segment of our driver's mapping the wrong tweaks."""
    real = mappings.temporary

    def temporary(table, driver):
        table = list(table)
        if driver == ours():
            table[index] = replace(Segment.parse(table[index]), iv_offset=8).target()
        return real(table, driver)

    monkeypatch.setattr(mappings, "temporary", temporary)


@pytest.fixture
def pieces(lab):
    """As BitLocker's: several segments, out of order on the disk, and a gap."""
    crypt, device = f"crypt aes-xts-plain64 {KEY}", lab.loop("data", 4)
    lines = f"0 3001 {crypt} 0 {device} 4096\n3001 1 {crypt} 77 {device} 8\n3002 6 zero\n"
    lab.mapped("data", f"{lines}3008 1000 {crypt} 5 {device} 16", stock())


def test_it_decrypts_the_volumes_own_data_and_writes_nothing(pieces, command, monkeypatch):
    data, seen, steps = fill("data", 4008 * 512), {}, []
    before = digest("data.img")
    real = crosscheck.Crosscheck._read

    def watched(work, side, piece):
        seen[piece.offset] = real(work, side, piece)
        return seen[piece.offset]

    monkeypatch.setattr(crosscheck.Crosscheck, "_read", watched)
    monkeypatch.setattr(output, "track", lambda _, items, count: (steps.append(count), items)[1])
    result = command("verify data --full")
    assert result.code == 0
    assert f"{ours()} and {stock()} agree on 2,049,024 of 2,049,024 bytes" in result.out
    assert b"".join(seen.values()) == data[: 3002 * 512] + data[3008 * 512 :]
    assert steps == [len(seen)]
    assert (digest("data.img"), users()) == (before, 0)


def test_all_of_its_segments_switch(pieces, command):
    before = fill("data"), table("data")
    assert (command("switch data").code, users()) == (0, 3)
    assert (read("data"), table("data")) == before


# tier: test 6.1
def test_one_wrong_sector_is_found(pieces, command, monkeypatch):
    spoil_our_table(monkeypatch, 1)
    result = command("verify data --samples 4 --json")
    assert (result.code, result.json["result"]) == (1, "mismatch")
    assert (result.json["mismatched_sectors"], result.json["mismatch_offsets"]) == (1, [3001 * 512])
    assert result.json["compared_bytes"] < result.json["volume_bytes"] / 2


def test_a_write_between_the_two_reads_is_no_mismatch(lab, command, monkeypatch):
    lab.plain("data", "aes-xts-essiv:sha256")
    before_each_read(monkeypatch, lambda _: fill("data"))
    result = command("verify data --driver xts_aesni_sse --against xts_aesni_avx --json")
    assert (result.code, result.json["compared_bytes"]) == (0, 1 << 20)
    assert result.json["drivers"] == ["xts_aesni_sse", "xts_aesni_avx"]


def test_an_integrity_volume(lab, command, monkeypatch):
    device = lab.loop("tags", 4)
    lab.mapped("tags", f"0 64 integrity {device} 0 32 D 2 block_size:4096 journal_sectors:128")
    cipher = f"capi:authenc(hmac(sha256),xts(aes))-plain64 {KEY}{KEY[:64]}"
    lab.mapped("data", f"0 64 crypt {cipher} 0 /dev/mapper/tags 0 {INTEGRITY}", stock())
    with open(os.open("/dev/mapper/data", os.O_WRONLY), "wb", 0) as device:
        device.write(bytes(7 * BLOCK))
        os.fsync(device.fileno())

    # One block has no tag yet, and another is rewritten before each of the first reads.
    reads = itertools.count()
    with monkeypatch.context() as patch:
        before_each_read(patch, lambda _: next(reads) < 6 and fill("data"))
        result = command("verify data --json")
    assert (result.code, result.json["mismatched_sectors"]) == (3, 0)
    assert (result.json["compared_bytes"], result.json["unreadable_bytes"]) == (7 * BLOCK, BLOCK)

    fill("data", 8 * BLOCK)
    assert command("verify data").code == 0

    monkeypatch.setattr(crosscheck, "REREADS", 3)
    spoil_our_table(monkeypatch, 0)
    result = command("verify data")
    assert result.code == 1 and "DIFFER in 8 sectors" in result.out


def test_a_bad_block_is_counted_and_the_rest_compared(lab, command):
    device = lab.loop("disk")
    lab.mapped("disk", f"0 64 linear {device} 0\n64 8 error\n72 56 linear {device} 72")
    lab.mapped("data", f"0 128 crypt aes-xts-plain64 {KEY} 0 /dev/mapper/disk 0")
    result = command("verify data --json")
    assert (result.code, result.json["result"]) == (3, "inconclusive")
    assert (result.json["compared_bytes"], result.json["unreadable_bytes"]) == (15 * BLOCK, BLOCK)


def test_it_refuses_to_compare_a_driver_with_itself(lab, command, monkeypatch):
    lab.plain("data")
    assert command(f"verify data --against {ours()}").code == 2
    monkeypatch.setattr(mappings, "temporary", lambda t, _, real=mappings.temporary: real(t))
    result = command("verify data")
    assert result.code == 2 and f"took {ours()} instead of {stock()}" in result.err


def test_bad_input(lab, command):
    lab.plain("cbc", "aes-cbc-plain64", KEY[:64])
    lab.luks("data")
    Path("wrong").write_text("wrong")
    for line, cause in {
        "verify cbc": "not AES-XTS",
        "verify nothing": "name one of cbc, data",
        "verify data -d wrong": "opens no key slot",
        "verify data --driver nothing": "no xts(aes) driver named nothing",
        "verify data --samples 0": "--samples",
    }.items():
        result = command(line)
        assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
        assert cause in result.err
