# SPDX-License-Identifier: GPL-2.0-only
"""What status, switch and verify work out without a kernel: type information, tables, samples."""

import struct

import pytest

from xts_aesni.kernel import btf, kprobe, mapper
from xts_aesni.kernel.crypt_table import Segment, names_driver
from xts_aesni.verbs import status
from xts_aesni.volumes import Volume, crosscheck, probe

KEY = "5a" * 64
AEAD = "capi:authenc(hmac(sha256),xts(aes))-random"


class Types:
    """Writes BTF.  A module's names are numbered on from its kernel's."""

    def __init__(self, kernel=None):
        self.known = dict(kernel.known) if kernel else {}
        self.first = len(kernel.names) if kernel else 0
        self.names, self.words = (b"" if kernel else b"\0"), []

    def name(self, text):
        if text not in self.known:
            self.known[text] = self.first + len(self.names)
            self.names += text.encode() + b"\0"
        return self.known[text]

    def add(self, kind, name, count=0, tail=()):
        self.words += [self.name(name), kind << 24 | count, 0, *tail]
        return self

    def struct(self, name, kind=4, **members):
        tail = [word for key, bits in members.items() for word in (self.name(key), 1, bits)]
        return self.add(kind, name, len(members), tail)

    def __bytes__(self):
        types = struct.pack(f"<{len(self.words)}I", *self.words)
        sizes = (0, len(types), len(types), len(self.names))
        return struct.pack("<HBBIIIII", 0xEB9F, 1, 0, 24, *sizes) + types + self.names


def test_btf_takes_no_other_kind_of_type_for_a_structure():
    types = Types()
    wanted, last = types.name("wanted"), types.name("last")
    for kind in sorted(set(range(1, 32)) - {4}):
        types.words += [wanted, kind << 24 | 1, 0, last, 1, 999]
    types.words += [wanted, 0x04000001, 0, 7, 7, 7]  # an enumerator that looks like one
    types.struct("wanted", kind=0x80 | 4, first=0, bits=3 << 24 | 64, last=128)
    found = btf.Types(bytes(types))
    assert [found.offset("wanted", name) for name in ("first", "bits", "last")] == [0, 8, 16]


def test_btf_prefers_the_modules_structure():
    kernel = Types().struct("shared", base=64).struct("config", cipher=0)
    found = btf.Types(bytes(kernel), bytes(Types(kernel).struct("config", cipher=256)))
    assert (found.offset("shared", "base"), found.offset("config", "cipher")) == (8, 32)


def test_btf_that_is_lacking_unknown_or_cut_short_is_refused():
    whole = bytes(Types().struct("wanted", first=0))
    other = bytes(Types().struct("wanted", second=0).struct("other", first=0))
    for data in (other, b"\0" + whole[1:], *(whole[:n] for n in range(len(whole)))):
        with pytest.raises(ValueError):
            btf.Types(data).offset("wanted", "first")


def crypt(cipher="aes-xts-plain64", key=KEY, options="", start=0, length=2048):
    return mapper.Target(start, length, "crypt", f"{cipher} {key} 16 8:3 32768 {options}".strip())


def volume(*table, name="data", uuid="", suspended=False):
    return Volume(name, uuid, 0, False, suspended, table)


@pytest.mark.parametrize("options", ["", "3 allow_discards from_the_future:7 sector_size:4096"])
def test_a_segment_survives_parsing_and_hides_its_key(options):
    target = crypt(options=options)
    segment = Segment.parse(target)
    assert segment.target() == target
    assert (segment.iv_offset, segment.device, segment.offset) == (16, "8:3", 32768)
    assert (segment.sector_size, segment.flags) == (4096 if options else 512, options.split()[1:3])
    assert KEY[:8] not in repr((segment, volume(target)))


def test_key_sizes():
    keys = (KEY, ":32:logon:cryptsetup:1234-d0", "-")
    assert [Segment.parse(crypt(key=key)).key_bits for key in keys] == [512, 256, 0]


@pytest.mark.parametrize(
    ("cipher", "aes_xts", "pinned"),
    [
        ("aes-xts-plain", True, False),
        ("aes:4-xts-essiv:sha256", True, False),
        ("capi:xts(aes)-plain64", True, False),
        (AEAD, True, False),
        ("capi:xts_aesni_avx-plain64", True, True),
        ("capi:xts-aes-aesni-plain64", True, True),
        ("capi:xts(ecb(aes-generic))-plain64", True, True),
        ("capi:qat_aes_xts-plain64", True, True),
        ("aes-cbc-essiv:sha256", False, False),
        ("serpent-xts-plain64", False, False),
        ("capi:xts(twofish)-plain64", False, False),
        ("xchacha12,aes-adiantum-plain64", False, False),
        ("capi:gcm(aes)-random", False, False),
    ],
)
def test_ciphers(cipher, aes_xts, pinned):
    segment = Segment.parse(crypt(cipher))
    assert (segment.aes_xts, names_driver(segment.cipher)) == (aes_xts, pinned)


def test_reencryption_is_an_obstacle_but_bitlockers_segments_are_not():
    table = (crypt(), crypt(start=2048))
    assert "reencrypt" in volume(*table, uuid="CRYPT-LUKS2-1234-data").obstacle
    assert "reencrypt" in volume(crypt(), name="data-overlay", uuid="CRYPT-SUBDEV-1").obstacle
    assert volume(*table, uuid="CRYPT-BITLK-1234-data").obstacle is None


def test_a_reply_counts_its_offsets_from_the_first_target():
    body = b""
    for index, text in enumerate((b"one", b"two", b"three")):
        body += mapper.SPEC.pack(index, 1, 48 * (index + 1), b"linear") + text.ljust(8, b"\0")
    sizes = (mapper.HEADER.size + len(body), mapper.HEADER.size, 3)
    device = mapper.decode(mapper.HEADER.pack(4, *sizes, 1, 0, 0, b"\xff name", b"") + body)
    assert [target.parameters for target in device.table] == ["one", "two", "three"]
    assert (device.name, device.read_only, device.suspended) == ("\udcff name", True, False)


def test_the_probes_answer_must_be_whole():
    def interpret(*pairs):
        samples = [{"skcipher": skcipher, "aead": aead, "mode": "3"} for skcipher, aead in pairs]
        return probe.interpret(mixed, samples)

    mixed = volume(crypt("aes-cbc-plain"), crypt(AEAD, options="1 integrity:48:aead", start=2048))
    samples = [("cbc-aes-aesni", "?"), ("?", "authenc(hmac(sha256),xts_aesni_avx)")]
    use = interpret(("stale", "stale"), *samples)
    assert use.ours and use.xts_driver == "xts_aesni_avx"
    for broken in ([], samples[1:], [samples[0], ("?", "")], [samples[0], ("?", "\x07")]):
        assert interpret(*broken).driver is None


@pytest.mark.parametrize("driver", ["xts_aesni_avx", "xts(ecb(aes-generic))"])
@pytest.mark.parametrize(
    "around",
    ["{}", "essiv({},sha256-lib)", "authenc(hmac(sha1-ni),{})", "essiv(authenc(hmac-x,{}),sha256)"],
)
def test_the_driver_inside_a_template(driver, around):
    assert probe.Use(None, (around.format(driver),)).xts_driver == driver


@pytest.mark.parametrize("common", [8, 12])  # RHEL 9.3 and real-time kernels have more
def test_a_kprobes_record_is_read_as_its_format_says(common):
    layout = (
        "format:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
        f"\tfield:u32 mode;\toffset:{common};\tsize:4;\tsigned:0;\n"
        f"\tfield:__data_loc char[] aead;\toffset:{common + 4};\tsize:4;\tsigned:1;\n"
    )
    sample = b"\xff" * common + struct.pack("<IHH", 3, common + 8, 4) + b"abc\0junk"
    record = kprobe.RECORD.pack(kprobe.PERF_RECORD_SAMPLE, kprobe.RECORD.size + len(sample))
    (fields,) = kprobe.decode(record + sample, layout)
    assert (fields["mode"], fields["aead"]) == ("3", "abc")


def test_records_that_wrap_around_the_ring_are_whole():
    record = kprobe.RECORD.pack(kprobe.PERF_RECORD_SAMPLE, 24) + struct.pack("<IQ", 0, 2**60 + 7)
    ring = record[16:] + record + bytes(kprobe.RING - 48) + record[:16]
    memory, layout = bytearray(4096) + ring, "field:u64 x; offset:4; size:8;"
    struct.pack_into("<QQ", memory, 8 * kprobe.HEAD, 3 * kprobe.RING + 32, 3 * kprobe.RING - 16)
    assert kprobe.take(memory, layout) == [{"x": str(2**60 + 7)}] * 2
    assert kprobe.take(memory, layout) == []


def test_only_harmless_flags_can_be_changed():
    before = volume(crypt(options="4 allow_discards same_cpu_crypt new:7 sector_size:4096"))
    (after,) = before.with_flags(["no_read_workqueue", "iv_large_sectors"])
    assert after == crypt(options="4 no_read_workqueue allow_discards new:7 sector_size:4096")


@pytest.mark.parametrize("key_type", ["1 ", ""])
def test_dm_inlinecrypt_is_listed_but_not_ours_to_move(key_type):
    text = f"aes-xts-plain64 {KEY} {key_type}0 8:3 64 2 sector_size:4096 iv_large_sectors"
    inline = volume(mapper.Target(0, 2048, "inlinecrypt", text))
    (use,) = probe.survey([inline])
    described = status.describe(use, True)
    assert (described["target"], described["sector_size"]) == ("inlinecrypt", 4096)
    assert (inline.main.device, inline.main.offset, inline.main.key_bits) == ("8:3", 64, 512)
    assert not inline.eligible and "dm-inlinecrypt" in inline.obstacle
    assert status.judge([use], named=False) == 0


@pytest.mark.parametrize("sectors", [1, 128, 129, 1000, 1 << 35])
def test_samples_cover_both_ends_and_never_overlap(sectors):
    whole = crosscheck.extents(volume(crypt(start=8, length=sectors)))
    pieces = crosscheck.samples(whole, 50)
    ends = [piece.offset + piece.size for piece in pieces]
    assert (pieces[0].offset, ends[-1]) == (8 * 512, (8 + sectors) * 512)
    assert all(end <= piece.offset for end, piece in zip(ends, pieces[1:]))
    assert len(pieces) == min(50, -(-sectors // 128))


def test_a_volume_with_one_segment_on_each_driver_is_on_neither_side():
    mixed = probe.Use(None, ("xts-aes-aesni", "xts_aesni_avx"))
    assert (mixed.ours, mixed.partly_ours) == (False, True)
