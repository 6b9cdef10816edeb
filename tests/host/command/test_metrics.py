# SPDX-License-Identifier: GPL-2.0-only
# tier: test
"""`status --prometheus`, as Prometheus's own tool reads it."""

import subprocess

import pytest

from xts_aesni.kernel import mapper
from xts_aesni.verbs import status
from xts_aesni.volumes import Volume, metrics, probe

NAMES = ["home", 'quote" back\\slash', "new\nline {é} \udcff"]


def report():
    table = (mapper.Target(0, 8, "crypt", f"aes-xts-plain64 {'5a' * 64} 0 8:3 0 1 allow_discards"),)
    uses = [
        probe.Use(Volume(name, "", 0, False, False, table), (driver,))
        for name, driver in zip(NAMES, ["xts_aesni_avx", "xts-aes-aesni", "xts-aes-aesni"])
    ]
    return {
        "loaded": True,
        "outdated": True,
        "paths": [{"driver": "xts_aesni_avx", "priority": 1000}],
        "new_volumes": "xts_aesni_avx",
        "fallbacks": 0,
        "lookahead": {"state": "finding", "found": 2**63, "missed": 0},
        "complete": True,
        "volumes": [{**status.describe(use, False), "header": "lost"} for use in uses],
    }


def complaints(lines):
    text = "".join(f"{line}\n" for line in lines).encode()
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.new_tools
def test_any_name_makes_valid_metrics():
    lines = list(metrics.lines(report()))
    assert complaints(lines) == (0, b"")
    assert complaints([*lines, 'xts_aesni_volume_ours{volume="a"b"} 1'])[0] != 0
    assert "xts_aesni_module_outdated 1" in lines
    assert 'xts_aesni_volume_header_lost{volume="home"} 1' in lines
    assert 'xts_aesni_volumes{on="other"} 2' in lines
    assert r'xts_aesni_volume_ours{volume="quote\" back\\slash"} 0' in lines
    assert f"xts_aesni_lookahead_found_total {2**63}" in lines


@pytest.mark.new_tools
def test_what_is_unknown_is_left_out():
    unloaded = {**dict.fromkeys(report()), "loaded": False, "paths": [], "volumes": []}
    lines = list(metrics.lines(unloaded))
    assert complaints(lines) == (0, b"")
    assert [line for line in lines if not line.startswith("#")] == ["xts_aesni_loaded 0"]
