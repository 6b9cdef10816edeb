# SPDX-License-Identifier: GPL-2.0-only
"""`key show`: reading backups that other programs wrote, and that people saved again."""

import hashlib
import re
import resource

import pytest

from support import TOP
from support.command import command, forked
from support.samples import KEY, WRAPPING_KEY, b64, backup, shared, wrapped_backup, write
from xts_aesni import libc, memory
from xts_aesni.keybackup import document
from xts_aesni.verbs import key as key_verb

PR_GET_DUMPABLE = 3


@pytest.fixture
def show(tmp_path):
    def show(content, *options, wrapping=b64(WRAPPING_KEY)):  # noqa: B008
        if wrapping:
            options += ("--wrap-key-file", write(tmp_path / "wrap.key", wrapping))
        return command("key", "show", write(tmp_path / "b.xml", content), *options)

    return show


@pytest.mark.parametrize("name", ["plain.xml", "wrapped.xml"])
def test_the_standards_examples(show, name):
    folder = shared("vectors/keybackup")
    wrapping = (folder / "wrapkey.b64").read_text()
    got = show((folder / name).read_bytes(), "--json", wrapping=wrapping).json
    assert (got["first_tweak"], got["data_unit_bits"], got["data_units"]) == (0, 4096, 1083)
    assert got["key_sha256"] == "49faf3e2892b45d2d281b76b5310d4d7b872250cf907ad6c0050dbe9ae17de2f"


def test_the_scope_and_digest_are_shown_and_never_the_key(show, tmp_path):
    assert show(backup(), "--json").json == {
        "file": str(tmp_path / "b.xml"),
        "id": b64(bytes(range(16))),
        "comment": "Caf\xe9 & bar",
        "standard": "IEEE STD 1619-2007",
        "standard_comment": None,
        "transform": "XTS-AES-256",
        "key_bits": 512,
        "cipher": "aes-xts-plain64",
        "first_tweak": 5,
        "tweak_step": 1,
        "data_unit_bits": 4096,
        "data_units": 100,
        "offset_sectors": None,
        "wrapped": False,
        "key_sha256": hashlib.sha256(KEY).hexdigest(),
    }
    text = show(backup()).out
    assert hashlib.sha256(KEY).hexdigest() in text
    assert "100 (51200 bytes)" in text
    assert b64(KEY)[:12] not in text
    assert KEY.hex()[:12] not in text
    assert "key=" not in repr(document.read(tmp_path / "b.xml", None))


def test_a_wrapped_backup_shows_its_scope_without_the_wrapping_key(show):
    got = show(wrapped_backup(), "--json", wrapping=None).json
    assert (got["wrapped"], got["data_units"], got["key_sha256"]) == (True, 100, None)


def declared(encoding):
    return lambda text: text.replace("UTF-8", encoding).encode(encoding)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: text.encode("utf-8-sig"),
    **{name: declared(name) for name in ("UTF-16", "UTF-16BE", "UTF-32")},
    "declared-utf-8": lambda text: text.encode("utf-16"),
    "declared-utf-16": lambda text: text.replace("UTF-8", "utf-16"),
    "declared-latin-1": lambda text: text.replace("UTF-8", "ISO-8859-1").encode("utf-8-sig"),
    "spaces": lambda text: "\n\n " + text.replace(">", ">\n\n  ").replace("</", " \t</"),
    "folded": lambda text: re.sub(r"([\w+/]{30})", "\\1\n  ", text),
    "namespace": lambda text: text.replace("<KeyBackup", '<KeyBackup xmlns="urn:k"'),
    "prefix": lambda text: re.sub("<(/?)([A-Z])", r"<\1k:\2", text).replace(
        "<k:KeyBackup", '<k:KeyBackup xmlns:k="urn:k"'
    ),
    "doctype": lambda text: text.replace("?>", '?><!DOCTYPE KeyBackup SYSTEM "keybackup.dtd">'),
    "own-dtd": lambda text: text.replace(
        "?>", '?><!DOCTYPE KeyBackup [<!ATTLIST ID Encoding CDATA #FIXED "Base64">]>'
    ),
    "markup": lambda text: text.replace(">4096<", "><!-- bits -->4<![CDATA[09]]>&#54;<"),
    "no-attributes": lambda text: re.sub(r' Encoding="\w+"', "", text),
    "lower-case": lambda text: text.replace("XTS-AES", "xts-aes").replace("STD", "Std"),
}


@pytest.mark.parametrize("sample", [backup, wrapped_backup])
@pytest.mark.parametrize("how", SAVED)
def test_as_people_save_it(show, sample, how):
    got = show(SAVED[how](sample()), "--json")
    assert got == show(sample(), "--json")
    assert got.json["key_sha256"] == hashlib.sha256(KEY).hexdigest()


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "GB18030"])
def test_a_legacy_encoding_costs_only_a_comments_accents(show, encoding):
    got, clean = (show(text, "--json").json for text in (declared(encoding)(backup()), backup()))
    assert re.fullmatch("Caf\ufffd+ & bar", got.pop("comment"))
    assert got.items() <= clean.items()


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_a_wrapping_key_as_people_save_it(show, encoding):
    assert (
        show(wrapped_backup(), wrapping=f" {b64(WRAPPING_KEY)} \r\n\r\n".encode(encoding)).code == 0
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<DataUnitSize.*", "", "line 6: KeyScope has no DataUnitSize"),
        ("(?s)<KeyMaterial>.*</KeyMaterial>", "", "line 2: KeyBackup has no KeyMaterial"),
        ("(<KeyScopeLength.*)", r"\1\1", "line 9: KeyScopeLength occurs twice"),
        (">512<", ">256<", "line 13: KeyLength is 256, but XTS-AES-256 has a key of 512 bits"),
        (re.escape(b64(KEY)), b64(KEY[:63]), "line 14: KeyValue holds 504 bits, but KeyLength"),
        ("==</KeyValue", "!=</KeyValue", "line 14: KeyValue is not valid Base64"),
        ('KeyValue Encoding="Base64', 'KeyValue Encoding="Hex', 'must have Encoding="Base64"'),
        ("AAEC", "", "line 3: ID holds 13 bytes"),
        ("AES-256", "AES-192", "line 11: TransformName must be"),
        ("1619-2007", "1619.1-2007", "line 5: StandardNumber must be"),
        (">5<", ">-5<", "line 7: KeyScopeStart must be a decimal number"),
        (">5<", f">{1 << 128}<", "line 7: KeyScopeStart must be a decimal number"),
        (">5<", f">{(1 << 128) - 99}<", "line 9: KeyScopeLength runs past"),
        (">5<", ">5<b/>0<", "line 7: b does not belong in KeyScopeStart"),
        (">4096<", ">64<", "line 8: DataUnitSize is 64 bits"),
        (">100<", ">0<", "line 9: KeyScopeLength is 0"),
        ("</KeyScope>", "", "line 16: not well-formed XML: mismatched tag"),
        ("(?s)^(.*)>100<", r"\n\n\1>0<", "line 11: KeyScopeLength is 0"),
        ("(?s).*", "", "line 1: not well-formed XML"),
        ("KeyBackup", "html", "html is not KeyBackup"),
    ],
)
def test_a_faulty_backup(show, old, new, message):
    outcome = show(re.sub(old, new, backup()))
    outcome.refused("b.xml", message)
    assert b64(KEY)[:12] not in outcome.err


OWN_FORM = (TOP / "tests/released/1.2.0/luks2-4096.xml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("aes-xts-plain64", "aes-cbc-plain64", "line 8: Cipher must be"),
        (">4096<", ">32768<", "line 10: SectorSize must be"),
        (">64<", ">0<", "line 11: Sectors is 0"),
        (">512<", ">128<", "line 14: KeyLength must be"),
        ("DmCryptKeyBackup", "KeyBackup", "KeyBackup has no Standard"),
    ],
)
def test_a_faulty_backup_in_our_own_form(show, old, new, message):
    show(OWN_FORM.replace(old, new)).refused(message)


def test_faulty_wrapping(show):
    for byte in range(64):  # enough that some give a possible count of padding
        show(wrapped_backup(), wrapping=b64(bytes([byte]) * 32)).refused(
            "line 15", "wrapping key is wrong"
        )
    show(wrapped_backup(), wrapping=WRAPPING_KEY).refused("wrap.key: is not Base64")
    show(wrapped_backup(), wrapping=b64(bytes(16))).refused("wrap.key: holds 16 bytes")
    show(wrapped_backup(KEY[:32])).refused("KeyValue holds 256 bits, but KeyLength is 512")
    show(wrapped_backup().replace("aes256-cbc", "kw-aes256")).refused(
        "line 14", "kw-aes256, but only"
    )
    show(wrapped_backup().replace("Value>AAAA", "Value>")).refused("CipherValue holds 109 bytes")


@pytest.mark.parametrize(
    ("doctype", "message"),
    [
        ('[<!ENTITY e "text">]', "line 1: declares an XML entity"),
        ('[<!ENTITY e SYSTEM "{dtd}">]', "line 1: declares an XML entity"),
        ('[<!ENTITY % p SYSTEM "{dtd}"> %p;]', "line 1: declares an XML entity"),
        ('SYSTEM "{dtd}"', "line 4: not well-formed XML: undefined entity"),
    ],
)
def test_entities_are_neither_expanded_nor_fetched(show, tmp_path, doctype, message):
    doctype = doctype.format(dtd=write(tmp_path / "e.dtd", '<!ENTITY e "text">').as_uri())
    text = backup().replace("?>", f"?><!DOCTYPE KeyBackup {doctype}>").replace("&amp;", "&e;")
    show(text).refused(message)


def test_a_comment_cannot_drive_the_terminal(show):
    assert "\\x9b2J" in show(backup().replace("bar", "&#x9b;2J")).out


def test_the_limit_is_1_mib(show):
    assert show(backup().encode().ljust(1 << 20)).code == 0
    show(backup().encode().ljust((1 << 20) + 1)).refused("larger than 1 MiB")
    command("key", "show", "/dev/zero").refused("larger than 1 MiB")


def test_a_verb_that_holds_a_key_can_leave_no_core_dump(monkeypatch):
    def look(_args):
        core_limit = resource.getrlimit(resource.RLIMIT_CORE)[0]
        print(libc.syscall(libc.Call.PRCTL, PR_GET_DUMPABLE), core_limit, flush=True)
        return 0

    def allow_dumps():
        libc.syscall(libc.Call.PRCTL, memory.PR_SET_DUMPABLE, 1)
        resource.setrlimit(resource.RLIMIT_CORE, [resource.getrlimit(resource.RLIMIT_CORE)[1]] * 2)

    monkeypatch.setattr(key_verb, "run", look)
    assert forked("key", "show", "file", prepare=allow_dumps).out == "0 0\n"
