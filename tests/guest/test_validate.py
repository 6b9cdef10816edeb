# SPDX-License-Identifier: GPL-2.0-only
"""`validate` through the loaded driver."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.command import command
from support.guest import priorities
from support.samples import KEY, NIST, acvp, acvp2, nist_lengths, shared, write, xtsvs
from xts_aesni.errors import Error
from xts_aesni.kernel import afalg, drivers

# In bits: a block, stealing, a sector, every loop and tail at once, and ACVP's longest.
LENGTHS = (128, 136, 4096, 8 * 1021, 65536)
RESTRICT = Path("/proc/sys/crypto/af_alg_restrict")


@pytest.fixture(scope="module", autouse=True)
def loaded():
    subprocess.run(["modprobe", "af_alg"], check=True)


@pytest.fixture(autouse=True)
def leaves_no_trace(loaded):
    def state():
        ranks = [(d.name, d.priority, d.refcount) for d in drivers.registered()]
        return ranks, RESTRICT.exists() and RESTRICT.read_text()

    before = state()
    yield
    assert state() == before


def paths():
    """scripts/vm fails if these are not the ones that the CPU should have."""
    return sorted(name for name in priorities() if name.startswith("xts_aesni_"))


def assert_on_every_path(*argv, code=0, **counts):
    outcome = command("validate", "--json", *argv)
    assert outcome.code == code, outcome
    (file,) = outcome.json["files"]
    wanted = {"passed": 0, "answered": 0, "failed": 0, "unsupported": 0} | counts
    got = {tally["driver"]: {name: tally[name] for name in wanted} for tally in file["drivers"]}
    assert got == dict.fromkeys(paths(), wanted)
    return file


# tier: test 6.1
def test_a_request_is_answered(tmp_path):
    assert_on_every_path(write(tmp_path / "v.req", xtsvs(LENGTHS, answers=False)), answered=20)
    assert (tmp_path / "v.rsp").read_text() == xtsvs(LENGTHS)


def test_a_prompt_is_answered(tmp_path):
    prompt, results = acvp(LENGTHS)
    assert_on_every_path(write(tmp_path / "p.json", json.dumps(prompt)), answered=20)
    assert json.loads((tmp_path / "p.response.json").read_text()) == results


def test_a_prompt_of_revision_2_is_answered(tmp_path):
    prompt, results = acvp2(nist_lengths(4))
    assert_on_every_path(write(tmp_path / "p.json", json.dumps(prompt)), answered=64)
    assert json.loads((tmp_path / "p.response.json").read_text()) == results


def test_a_response_is_checked(tmp_path):
    lines = xtsvs([128, 130, 8 * afalg.MAX_UNIT]).split("\n")
    lines[9] = f"CT = {'0' * 32}"
    path = write(tmp_path / "v.rsp", "\n".join(lines))
    file = assert_on_every_path(path, code=1, passed=7, failed=1, unsupported=4)
    assert file["drivers"][0]["mismatches"][0]["case"] == "[ENCRYPT] COUNT = 1 (line 5)"


# tier: test 6.1
def test_the_standards_vectors():
    assert_on_every_path(shared("vectors/ieee1619/annex-b.rsp"), passed=19)


@pytest.mark.parametrize(("session", "cases"), [("acvp", 4), ("acvp-2.0", 2)])
def test_the_acvp_session(session, cases):
    folder = shared(f"vectors/{session}")
    prompt, results = folder / "prompt.json", folder / "expected.json"
    assert_on_every_path(prompt, "--expected", results, passed=cases)


@pytest.mark.parametrize("form", ["tweak-128hexstr", "tweak-dataunitseqno"])
@pytest.mark.parametrize(("size", "whole"), [(128, 800), (256, 600)])
def test_nist(form, size, whole):
    path = NIST / form / f"XTSGenAES{size}.rsp"
    assert_on_every_path(path, passed=whole, unsupported=1000 - whole)


def test_one_driver_can_be_named(tmp_path):
    path = write(tmp_path / "v.rsp", xtsvs())
    for name in ("xts_aesni_sse", drivers.stock().name):
        (tally,) = command("validate", path, "--driver", name, "--json").json["files"][0]["drivers"]
        assert (tally["driver"], tally["passed"]) == (name, 8)
    command("validate", path, "--driver=none").refused("no xts(aes) driver named none", paths()[0])


def test_each_transform_is_on_the_driver_named():
    def users():
        return {d.name: d.refcount for d in drivers.registered() if d.ours}

    with ExitStack() as stack:
        for name in paths():
            before = users()
            stack.enter_context(afalg.transform(name))
            assert users() == before | {name: before[name] + 1}


def test_a_unit_too_large_for_the_socket_is_an_error():
    with afalg.transform(paths()[0]) as link, pytest.raises(Error, match="does not fit"):
        list(afalg.crypt(link, KEY, True, [(bytes(16), bytes(16 << 20))]))


def test_the_best_path_needs_no_root():
    best = drivers.ours().name
    afalg.transform(best).close()  # loads AF_ALG's modules
    os.seteuid(65534)
    try:
        afalg.transform(best).close()
        if RESTRICT.exists():
            with pytest.raises(Error, match="needs root"):
                afalg.transform("xts_aesni_sse")
    finally:
        os.seteuid(0)
