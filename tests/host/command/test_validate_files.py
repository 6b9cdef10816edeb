# SPDX-License-Identifier: GPL-2.0-only
"""What `validate` makes of files.  OpenSSL stands in for the kernel: tests/guest has that."""

import errno
import json
import os
import re
from contextlib import nullcontext
from pathlib import Path

import pytest

from support.command import command
from support.samples import NIST, acvp, acvp2, nist_lengths, shared, write, xts, xtsvs
from xts_aesni.kernel import afalg, drivers


@pytest.fixture(autouse=True)
def faults(monkeypatch, tmp_path):
    """Two drivers, "a" and "b".  A function stored here under a driver's name spoils its output."""
    faults = {}

    def crypt(name, key, encrypt, units):
        return [faults.get(name, bytes)(xts(key, *unit, encrypt=encrypt)) for unit in units]

    loaded = [drivers.Driver(name, "xts_aesni", 1, 1) for name in "ab"]
    monkeypatch.setattr(drivers, "registered", lambda: loaded)
    monkeypatch.setattr(afalg, "transform", nullcontext)
    monkeypatch.setattr(afalg, "crypt", crypt)
    monkeypatch.chdir(tmp_path)
    return faults


def validate(name, content, *options):
    return command("validate", write(Path(name), content), *options)


def counts(outcome):
    names = ("passed", "answered", "failed", "unsupported")
    (file,) = outcome.json["files"]
    return [tuple(driver[name] for name in names) for driver in file["drivers"]]


def spoil_tails(data):
    return data[:-1] + bytes([data[-1] ^ 1]) if len(data) % 16 else data


def refuse(_):
    raise OSError(errno.EINVAL, "Invalid argument")


@pytest.mark.parametrize("form", ["tweak-128hexstr", "tweak-dataunitseqno"])
@pytest.mark.parametrize(("size", "whole"), [(128, 800), (256, 600)])
def test_a_nist_request_gets_nists_response(form, size, whole):
    original = (NIST / form / f"XTSGenAES{size}.rsp").read_text()
    request = re.sub(r"(?m)^([PC]T = \w+\n)[PC]T = \w+\n", r"\1", original)
    outcome = validate("n.req", request, "--json", "--driver=a")
    assert (outcome.code, counts(outcome)) == (0, [(0, whole, 0, 1000 - whole)])

    ours, nists = (text.split("COUNT")[1:] for text in (Path("n.rsp").read_text(), original))
    same = [case.split() == nists[n].split() for n, case in enumerate(ours)]
    assert same == [int(case.split()[4]) % 8 == 0 for case in nists]
    outcome = command("validate", "n.rsp", "--json", "--driver=a")
    assert (outcome.code, counts(outcome)) == (0, [(whole, 0, 0, 1000 - whole)])


@pytest.mark.parametrize("session", ["acvp", "acvp-2.0"])
def test_the_acvp_session_gets_its_expected_results(session):
    folder = shared(f"vectors/{session}")
    assert command("validate", folder / "prompt.json", "--output-dir=out").code == 0
    got = json.loads(Path("out/prompt.response.json").read_text().lower())
    wanted = json.loads((folder / "expected.json").read_text().lower())
    assert got[0] == wanted[0]
    assert got[1]["testgroups"] == wanted[1]["testgroups"]


@pytest.mark.parametrize("shape", [lambda s: s, lambda s: [{"acvVersion": "1.0"}, s]])
def test_an_acvp_response_has_its_prompts_shape(shape):
    prompt, results = acvp()
    assert validate("p.json", json.dumps(shape(prompt))).code == 0
    assert json.loads(Path("p.response.json").read_text()) == shape(results)


def test_all_that_nist_would_send_for_the_registration_is_answered():
    lengths = nist_lengths()
    assert any(unit > bits for bits, unit in lengths)
    assert any(bits > unit and bits % unit for bits, unit in lengths)
    prompt, results = acvp2(lengths)
    assert counts(validate("p.json", json.dumps(prompt), "--json")) == [(0, 800, 0, 0)] * 2
    assert json.loads(Path("p.response.json").read_text()) == results


def test_the_registration_needs_no_driver_and_no_file(monkeypatch):
    monkeypatch.setattr(drivers, "registered", list)
    assert command("validate", "--registration").json["revision"] == "2.0"
    command("validate").refused("either FILE or --registration")
    validate("v.rsp", xtsvs(), "--registration").refused("either FILE or --registration")


@pytest.mark.parametrize("tweak", [255, 2**64 - 2, 2**128 - 2])
def test_the_tweak_carries_from_unit_to_unit(tweak):
    prompt, results = acvp2([(3 * 200 + 136, 200)], tweak)
    assert validate("p.json", json.dumps(prompt)).code == 0
    assert json.loads(Path("p.response.json").read_text()) == results


def test_a_mismatch_in_a_later_unit_is_found(faults):
    faults["b"] = spoil_tails
    prompt, results = map(json.dumps, acvp2([(2 * 256 + 136, 256)]))
    outcome = validate("p.json", prompt, "--expected", write(Path("e.json"), results))
    assert outcome.code == 1
    assert "MISMATCH in vsId 7, tgId 1, tcId 1 on b: at byte 80 got" in outcome.out


def test_units_that_the_kernel_cannot_take_are_unsupported():
    prompt, results = acvp2([(256, 256), (520, 130), (520, 256)])
    prompt["testGroups"][0]["tests"][0]["dataUnitLen"] = 257  # longer than its payload
    outcome = validate("p.json", json.dumps(prompt))
    assert "8 unsupported: not whole bytes" in outcome.out
    assert "8 unsupported: the last data unit is less than a block" in outcome.out
    assert json.loads(Path("p.response.json").read_text()) == results


def test_an_internal_projection_is_checked():
    prompt, results = acvp()
    for asked, answered in zip(prompt["testGroups"], results["testGroups"]):
        asked["tests"][0] |= answered["tests"][0]
    assert counts(validate("p.json", json.dumps(prompt), "--json")) == [(8, 0, 0, 0)] * 2


def test_a_mismatch_names_the_case_and_the_driver(faults):
    faults["b"] = spoil_tails
    outcome = validate("v.rsp", xtsvs())
    assert outcome.code == 1
    assert "v.rsp: MISMATCH in [ENCRYPT] COUNT = 3 (line 19) on b: at byte 16 got" in outcome.out
    assert counts(command("validate", "v.rsp", "--json")) == [(8, 0, 0, 0), (4, 0, 4, 0)]
    assert command("validate", "v.rsp", "--driver=a").code == 0

    prompt, results = map(json.dumps, acvp())
    outcome = validate("p.json", prompt, "--expected", write(Path("e.json"), results))
    assert outcome.code == 1
    assert "MISMATCH in vsId 7, tgId 3, tcId 30 on b" in outcome.out


@pytest.mark.parametrize(("fault", "words"), [(spoil_tails, "but a has"), (refuse, "refused")])
def test_paths_that_disagree_give_no_response(faults, fault, words):
    faults["b"] = fault
    outcome = validate("v.req", xtsvs(answers=False))
    assert (outcome.code, os.listdir()) == (1, ["v.req"])
    assert words in outcome.out


def test_unsupported_cases_are_never_passed():
    outcome = validate("v.rsp", xtsvs([130, 8 * afalg.MAX_UNIT + 8]), "--json")
    assert (outcome.code, counts(outcome)) == (3, [(0, 0, 0, 8)] * 2)

    outcome = validate("p.json", json.dumps(acvp([128, 130])[0]))
    assert outcome.code == 0
    assert "4 unsupported: not whole bytes" in outcome.out
    groups = json.loads(Path("p.response.json").read_text())["testGroups"]
    assert [len(group["tests"]) for group in groups] == [1, 1, 0, 0] * 2


def test_a_response_replaces_nothing():
    assert validate("v.req", xtsvs(answers=False)).code == 0
    assert command("validate", "v.req").code == 0
    write(Path("v.rsp"), "NIST's")
    outcome = command("validate", "v.req")
    assert outcome.code == 2 and "v.rsp exists" in outcome.err
    assert "no response written" in outcome.out
    assert Path("v.rsp").read_text() == "NIST's"

    other = write(Path("v.txt"), xtsvs(answers=False))
    command("validate", "v.req", other, "--output-dir=o").refused("would both be answered")
    with other.open() as stream:
        command("validate", f"/dev/fd/{stream.fileno()}").refused("is in no folder")


@pytest.mark.parametrize("folder", ["taken", "file", "file/below"])
def test_an_unsaved_response_hides_no_mismatch(faults, folder):
    faults["b"] = spoil_tails
    os.mkdir("taken")
    for name in ("taken/v.rsp", "file"):
        write(Path(name), "precious")
    request = write(Path("v.req"), xtsvs([128], answers=False))
    outcome = validate("bad.rsp", xtsvs(), request, "--output-dir", folder, "--json")
    checked, answered = outcome.json["files"]
    assert (outcome.code, checked["drivers"][1]["failed"], answered["response"]) == (1, 4, None)
    assert f"{folder}/v.rsp" in outcome.err


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "spaces": lambda text: "\n " + text.replace("\n", " \n\n\t").replace("=", "  =\t"),
    "upper-hex": lambda text: re.sub("[0-9a-f]{32,}", lambda digits: digits[0].upper(), text),
    "spaced-hex": lambda text: re.sub(r'(Key = |"key": ")(\w{8})', r"\1\2 ", text),
}
TYPED = {
    "title": lambda text: "Vectors for the caf\xe9\n\n".encode("latin-1") + text.encode(),
    "tight": lambda text: text.replace(" = ", "=").replace("\n\n", "\n").strip(),
    "names": lambda text: text.replace("COUNT", "Count").replace("[ENCRYPT]", "[ encrypt ]"),
    "placeholder": lambda text: re.sub(r"(PT = \w+\n)", r"\1CT = ?\n", text),
}


@pytest.mark.parametrize("how", SAVED | TYPED)
def test_xtsvs_as_people_save_it(how):
    assert validate("v.req", (SAVED | TYPED)[how](xtsvs(answers=False))).code == 0
    assert Path("v.rsp").read_bytes() == xtsvs().replace("\n", "\r\n").encode()


@pytest.mark.parametrize("how", SAVED)
def test_acvp_as_people_save_it(how):
    prompt, results = acvp()
    assert validate("p.txt", SAVED[how](json.dumps(prompt, indent=1))).code == 0
    assert json.loads(Path("p.response.json").read_text()) == results


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"Key = \w+\n", "", "line 5: this case has no Key"),
        (r"CT = \w+\n", "", "line 5: this case has no CT"),
        (r"DataUnitSeq.*\n", "", "line 5: this case needs one tweak"),
        ("Len = 128", "Len = 136", "line 9: PT has 32 hex digits, but DataUnitLen 136 needs 34"),
        ("Len = 128", "Len = 120", "line 6: DataUnitLen is 120 bits"),
        ("Len = 128", f"Len = {(128 << 20) + 8}", "to 2^20 blocks"),
        ("Key = ..", "Key = ", "line 7: Key has 62 hex digits"),
        ("Key = .", "Key = O", "line 7: Key is not hexadecimal: it holds 'O'"),
        (r"Number = \d+", f"Number = {1 << 128}", "line 8: DataUnitSeqNumber must be a decimal"),
        ("COUNT = 2\n", "", "line 12: a second DataUnitLen"),
        ("COUNT = 1\n", "", "line 5: DataUnitLen comes before its case's COUNT"),
        (r"\[ENCRYPT\]", "", "line 5: COUNT comes before any [ENCRYPT]"),
        (r"\[DECRYPT\]", "[DECRIPT]", "line 33: expected [ENCRYPT]"),
        ("(?s).*", "", "holds no test cases"),
    ],
)
def test_a_faulty_xtsvs_file(old, new, message):
    validate("v.txt", re.sub(old, new, xtsvs(), count=1)).refused("v.txt", message)


def test_a_response_without_answers_is_no_request():
    validate("v.rsp", xtsvs(answers=False)).refused("line 5: this case has no CT")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"1.0"', '"3.0"', "revision is '3.0', but only 2.0 or 1.0"),
        ('"1.0"', '"2.0"', "tcId 10 has no payloadLen"),
        ('"AFT"', '["AFT"]', "testType must be a single value"),
        ("AES-XTS", "AES-CBC", "algorithm is 'ACVP-AES-CBC'"),
        ('"AFT"', '"MCT"', "tgId 1: testType is 'MCT'"),
        ('"keyLen": 128', '"keyLen": 256', "tcId 10: key has 64 hex digits, but keyLen 256"),
        ('"payloadLen": 128', '"payloadLen": 256', "pt has 32 hex digits, but payloadLen 256"),
        ("sequenceNumber", "number", "tcId 10 has no sequenceNumber"),
        ('"sequenceNumber": ', '"sequenceNumber": -', "sequenceNumber must be a decimal"),
        ("tcId", "id", "tgId 1, entry 1 of tests has no tcId"),
        ('"tests": [', '"tests": [1, ', "tgId 1 has no list of tests"),
        ("testGroups", "groups", "it has no testGroups"),
        ('"vsId": 7,', '"vsId": 7', "line 3: not valid JSON"),
        pytest.param("7", "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("7", "[" * 16 + "]" * 16, "nested too deeply", id="nested"),
        pytest.param("7", "7" * 65, "huge number", id="huge"),
    ],
)
def test_a_faulty_prompt(old, new, message):
    validate("p.json", json.dumps(acvp()[0], indent=1).replace(old, new, 1)).refused(message)


def test_results_must_belong_to_the_prompt():
    prompt, results = acvp()
    write(Path("p.json"), json.dumps(prompt))
    validate("e.json", json.dumps(results)).refused("use --expected")
    write(Path("e.json"), json.dumps(results | {"vsId": 8}))
    command("validate", "p.json", "--expected=e.json").refused("vsId 8, tgId 1, tcId 10 is not in")
    results["testGroups"].pop()
    write(Path("e.json"), json.dumps(results))
    command("validate", "p.json", "--expected=e.json").refused("tcId 80 has no pt")


def test_a_file_over_32_mib_is_refused():
    os.truncate(write(Path("v.rsp"), xtsvs()), (32 << 20) + 1)
    command("validate", "v.rsp").refused("larger than 32 MiB")
