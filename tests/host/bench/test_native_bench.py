# SPDX-License-Identifier: GPL-2.0-only
"""make bench runs and reports what it should.  Nothing here depends on a speed."""

import json
import subprocess
from pathlib import Path

import pytest

NO_AESNI = " aes " not in Path("/proc/cpuinfo").read_text()
pytestmark = [pytest.mark.slow, pytest.mark.skipif(NO_AESNI, reason="this CPU lacks AES-NI")]


def bench(*args):
    return subprocess.run(["bench/native/run", *args], text=True, capture_output=True)


def test_json_has_every_contender_and_case():
    done = bench("--json", "--passes", "1")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert {r["case"]["bytes"] for r in report["results"]} >= {0, 16, 512, 4096, 65536}
    for result in report["results"]:
        cycles = result["cycles"]
        assert set(cycles) >= {"OpenSSL", "libgcrypt", "wolfCrypt", "linux-6.1 aesni", "limit"}
        assert result["ratio"] == pytest.approx(cycles[report["stock"]] / cycles[report["ours"]])


def test_quick_table_has_a_ratio_for_each_case():
    done = bench("--quick", "--passes", "1")
    assert done.returncode == 0, done.stderr
    rows = [line for line in done.stdout.splitlines() if line.startswith("AES-")]
    assert len(rows) == 8
    assert all("x " in row for row in rows)


def test_no_passes_is_refused():
    done = bench("--passes", "0")
    assert (done.returncode, done.stderr) == (2, "run: --passes must be 1 or more\n")
