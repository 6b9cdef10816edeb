# SPDX-License-Identifier: GPL-2.0-only
# tier: full
"""make bench runs and reports what it should.  Nothing here depends on a speed."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from bench.native import cases

NO_AESNI = " aes " not in Path("/proc/cpuinfo").read_text()
pytestmark = pytest.mark.skipif(NO_AESNI, reason="this CPU lacks AES-NI")


def run(*args):
    return subprocess.run(["bench/native/run", *args], text=True, capture_output=True)


def test_json_has_every_contender_and_case():
    done = run("--json", "--passes", "1")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert {r["case"]["bytes"] for r in report["results"]} >= {0, 16, 512, 4096, 65536}
    for result in report["results"]:
        cycles = result["cycles"]
        assert set(cycles) >= {"OpenSSL", "libgcrypt", "wolfCrypt", "linux-6.1 aesni", "limit"}
        assert cycles[report["stock"]] > 0 and cycles[report["ours"]] > 0


# tier: test
def test_the_ratio_is_the_newest_stocks_best_over_ours_in_the_quietest_pass(tmp_path, monkeypatch):
    names = ("xts_aesni slow", "xts_aesni fast", "linux-6.1 a", "linux-7.3 slow", "linux-7.3 fast")
    passes = [(900, 400, 10, 900, 500), (300, 100, 10, 400, 150), (900, 200, 10, 900, 400)]
    monkeypatch.setattr(cases, "MEASURE", tmp_path / "measure")
    runs = [{name: each[n] for n, name in enumerate(names)} for each in passes]
    lines = [f"read case; echo '{json.dumps(run)}'" for run in runs]
    cases.MEASURE.write_text("\n".join(["#!/bin/sh", *lines]))
    cases.MEASURE.chmod(0o755)

    report = cases.measure([cases.HEADLINE], 1, len(passes))
    assert (report.ours, report.stock) == ("xts_aesni fast", "linux-7.3 fast")
    assert [(each.ratio, each.ratio_range) for each in report.results] == [(1.5, (1.25, 2))]


def test_quick_table_has_a_ratio_for_each_case():
    done = run("--quick", "--passes", "1")
    assert done.returncode == 0, done.stderr
    rows = [line for line in done.stdout.splitlines() if line.startswith("AES-")]
    assert len(rows) == 8
    assert all(re.search(r" \d+\.\d\dx ", row) for row in rows)


def test_no_passes_is_refused():
    done = run("--passes", "0")
    assert (done.returncode, done.stderr) == (2, "run: --passes must be 1 or more\n")
