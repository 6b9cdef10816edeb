# SPDX-License-Identifier: GPL-2.0-only
"""Whatever file `validate` or `key show` is given, it gives a result or one line of error."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import LAUNCHER
from support.command import command
from support.samples import WRAPPING_KEY, acvp, acvp2, b64, backup, wrapped_backup, write, xtsvs
from xts_aesni.errors import Error
from xts_aesni.verbs import validate

pytestmark = pytest.mark.new_tools  # an older rich is slow on huge inputs

FULL = 31 << 20  # just under the limit for a vector file
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def in_256_mib(*argv):
    """The one line with which the command refuses, given little memory and CPU time."""
    limits = ["prlimit", f"--as={256 << 20}", "--cpu=30"]
    result = subprocess.run(
        [*limits, sys.executable, LAUNCHER, *argv], capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr[-2000:]
    assert len(result.stderr) < 1000
    return result.stderr


def with_key(digits):
    return xtsvs().replace("Key = ", f"Key = {digits}", 1)


def largest_session():
    prompt, _ = acvp2([(65536, 65536)] * 100)
    for group in prompt["testGroups"]:
        for test in group["tests"]:
            test["pt"] = test["ct"] = "AB" * 8192
    return json.dumps(prompt, indent=2)


def padded(member):
    """Many tests that share one long field."""
    prompt, _ = acvp([128])
    group = prompt["testGroups"][0]
    group["tests"] = [group["tests"][0] | {"tcId": number} for number in range(20_000)]
    owner = group if member in group else prompt
    owner[member] = f"{owner[member]}{' ' * (10 << 20)}"
    return json.dumps(prompt)


READ_WHOLE = "no xts(aes) driver named none"
VECTOR_FILES = {
    "small.rsp": (xtsvs, READ_WHOLE),
    "largest.json": (largest_session, READ_WHOLE),
    "padded-length.json": (lambda: padded("payloadLen"), READ_WHOLE),
    "padded-revision.json": (lambda: padded("revision"), READ_WHOLE),
    "lists.json": (lambda: "[" + "[]," * (FULL // 3) + "[]]", "more than 250000 values"),
    "objects.json": (lambda: "[" + '{"a":{}},' * 83_000 + "0]", "no testGroups"),
    "number.json": (lambda: "[" + "7" * FULL + "]", "huge number"),
    "key.rsp": (lambda: with_key("a" * FULL), "hex digits"),
    "spaced-key.rsp": (lambda: with_key("aa " * (FULL // 3)), "hex digits"),
    "lines.rsp": (lambda: "\r\n" * (FULL // 2), "more than 250000 lines"),
}


@pytest.mark.parametrize("name", VECTOR_FILES)
def test_a_costly_vector_file(tmp_path, name):
    make, message = VECTOR_FILES[name]
    path = write(tmp_path / name, make())
    assert message in in_256_mib("validate", path, "--driver=none")
    path.unlink()


LONG = "x" * 100_000
NAMES = [f"n:a{n}" for n in range(50_000)]
BACKUPS = {
    "defaults": f'<!DOCTYPE r [<!ATTLIST a b CDATA "{LONG}">]><r>{"<a/>" * 50_000}</r>',
    "few-defaults": f'<!DOCTYPE r [<!ATTLIST a b CDATA "{LONG * 9}">]><r>{"<a/>" * 900}</r>',
    "declarations": f"<!DOCTYPE r [<!ATTLIST a {' CDATA #IMPLIED '.join(NAMES[:30_000])}",
    "elements": f'<r xmlns:n="{LONG}"><{"/><".join(NAMES)}/></r>',
    "attributes": f"""<r xmlns:n="{LONG}" {'="" '.join(NAMES)}=""/>""",
    "depth": "<a>" * 300_000,
    "name": f"<{LONG}/>",
}


@pytest.mark.parametrize("name", BACKUPS)
def test_a_costly_backup(tmp_path, name):
    assert "b.xml" in in_256_mib("key", "show", write(tmp_path / "b.xml", BACKUPS[name]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


@st.composite
def damaged(draw, samples, words):
    """A sample, with pieces replaced by noise or by words that mean something to its reader."""
    data = draw(st.sampled_from(samples)).encode()
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.sampled_from(range(len(data) + 1)))
        piece = draw(st.binary(max_size=8) | st.sampled_from(words).map(str.encode))
        data = data[:start] + piece + data[start + draw(st.integers(0, 40)) :]
    return data


@st.composite
def with_another_value(draw, samples):
    """A sample that is still JSON."""
    document = json.loads(draw(st.sampled_from(samples)))
    vector_set = document[-1] if isinstance(document, list) else document
    group = draw(st.sampled_from(vector_set["testGroups"]))
    parent = draw(st.sampled_from([vector_set, group, *group["tests"]]))
    plain = st.none() | st.booleans() | st.integers() | st.floats() | st.text("0aG -é", max_size=8)
    plain |= st.sampled_from([0, 128, 130, 10**400, "\ud800", "decrypt", "hex", "1.0", "2.0"])
    value = plain | st.lists(plain) | st.dictionaries(st.sampled_from(["tcId", "tgId"]), plain)
    parent[draw(st.sampled_from(list(parent)))] = draw(value)
    return json.dumps(document)


def assert_answered_or_refused(path, expected=None):
    try:
        vectors = validate.load(path, expected)
    except Error as error:
        assert "\n" not in str(error) and str(path.parent) in str(error)
        return
    runnable = [case for case in vectors.cases if not case.unsupported]
    for case in runnable:
        assert b"".join(unit for _, unit in case.units()) == case.given
        assert all(len(tweak) == 16 <= len(unit) for tweak, unit in case.units())
    if vectors.respond:
        assert vectors.respond({case.name: case.given for case in runnable})


XTSVS_WORDS = ["\n", "\r", "=", "#", "?", "[DECRYPT]\n", "\nCOUNT = 1\n", "\ni = ", "0", "9" * 5000]
PROMPT, RESULTS = map(json.dumps, acvp2([(128, 256), (392, 256)]))
PROMPTS = [PROMPT, json.dumps([{"acvVersion": "1.0"}, acvp()[0]])]


@seeded
@given(data=st.binary() | damaged([xtsvs(), xtsvs(answers=False)], XTSVS_WORDS))
def test_any_xtsvs_file(folder, data):
    assert_answered_or_refused(write(folder / "v.txt", data))


@seeded
@given(data=with_another_value(PROMPTS) | damaged(PROMPTS, [*'[]{}",:\\-', "NaN", "1e999"]))
def test_any_prompt(folder, data):
    assert_answered_or_refused(write(folder / "p.json", data))


@seeded
@given(data=with_another_value([RESULTS]))
def test_any_expected_results(folder, data):
    assert_answered_or_refused(write(folder / "p.json", PROMPT), write(folder / "e.json", data))


def assert_shown_or_refused(folder, data):
    wrapping = write(folder / "wrap.key", b64(WRAPPING_KEY))
    outcome = command("key", "show", write(folder / "b.xml", data), "--wrap-key-file", wrapping)
    if outcome.code:
        outcome.refused("b.xml")
    else:
        assert "Key SHA-256" in outcome.out


XML_WORDS = [*"<>&:\"' ", "<a/>", "&e;", "&#0;", "&#xd800;", "<![CDATA[", "<!--", "9" * 5000, "é"]


@seeded
@given(data=st.binary() | damaged([backup(), wrapped_backup()], XML_WORDS))
def test_any_backup(folder, data):
    assert_shown_or_refused(folder, data)
