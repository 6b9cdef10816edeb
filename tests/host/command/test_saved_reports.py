# SPDX-License-Identifier: GPL-2.0-only
"""`report --from`: what was saved keeps opening, and anything else is refused in one line."""

import copy
import gzip
import json
import random
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from support import TOP
from support.samples import shared
from xts_aesni.errors import Error
from xts_aesni.report import page, saved, summary

# It advises both `cryptsetup reencrypt` and `cryptsetup refresh`.
RELEASED = gzip.decompress((TOP / "tests/released/354d949/report.json.gz").read_bytes())

ODD_VALUES = [
    *(None, True, 0, 1, -1, 2.5, 1e-9, 1e-320, 1e15, 1e308, 10**400, float("nan"), float("inf")),
    *("", "ours", "\ud800\x1b[2J\n", "x" * 5000, [], [[]], [1], {}, {"camellia": ""}, {"ecb": ""}),
]


def command(tmp_path, data, *options):
    """With the address space of a small machine."""
    (tmp_path / "saved").write_bytes(data)
    launcher = [sys.executable, TOP / "scripts/xts-aesni"]
    return subprocess.run(
        ["prlimit", f"--as={256 << 20}", *launcher, "report", "--from", "saved", *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )


def load(tmp_path, data):
    (tmp_path / "saved").write_bytes(data)
    return saved.load(tmp_path / "saved")


def shared_sample():
    return shared("released/354d949/report.json").read_bytes()


@pytest.mark.parametrize("sample", [lambda: RELEASED, shared_sample], ids=["own", "shared"])
def test_a_released_report_opens_whole_without_its_harmful_advice(sample, tmp_path, capsys):
    old = json.loads(sample())
    assert "reencrypt" in json.dumps(old["advice"])

    result = command(tmp_path, sample(), "--json")

    assert result.returncode == 0, result.stderr
    new = json.loads(result.stdout)
    assert all(new[field] == old[field] for field in old if field != "advice")
    kept = ("topic", "gains", "losses")
    assert [[a[k] for k in kept] for a in new["advice"]] == [
        [a[k] for k in kept] for a in old["advice"] if "workqueue" not in a["topic"]
    ]
    assert "Ours, no_read_workqueue" in page.render(new)
    summary.show(new)
    for shown in (result.stdout, capsys.readouterr().out, page.render(new)):
        assert "reencrypt" not in shown and "refresh" not in shown
        assert "luksFormat --sector-size 4096" in shown


def changed(change):
    report = json.loads(RELEASED)
    change(report)
    return json.dumps(report).encode()


@pytest.mark.parametrize(
    "data, cause",
    [
        (b'{"format":1}', "date is missing"),
        (
            changed(lambda r: r["ciphers"][3].update(mb_s=10**400)),
            "ciphers[3].mb_s is out of range",
        ),
        (changed(lambda r: r["disks"].pop()), "disks has wrong or missing rows"),
        (changed(lambda r: r["disks"][0]["runs_mb_s"].pop()), "a speed for each round"),
        (b'{"format":' + b"9" * 4_000_000 + b"}", '"format": 1'),
        (b"[" + b"[]," * 1_390_000 + b"[]]", '"format": 1'),
    ],
    ids=["empty", "huge figure", "lost row", "lost run", "long number", "many lists"],
)
def test_a_damaged_report_is_one_line(data, cause, tmp_path):
    result = command(tmp_path, data, "--json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr


def mutate(report, chance):
    """Walk some way into the report, and replace or remove what is there."""
    parent = report
    while True:
        key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not parent[key] or not isinstance(parent[key], (dict, list)) or chance.random() < 0.15:
            break
        parent = parent[key]
    if chance.random() < 0.2:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(chance.choice(ODD_VALUES))


@pytest.fixture
def little_memory():
    """128 MiB more address space than is in use."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (128 << 20), limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, limits)


def try_mutants(tries, tmp_path, monkeypatch):
    for chart in ("ciphers", "disks"):
        monkeypatch.setattr(page.charts, chart, lambda *_: "")  # a second for each page
    chance, shown = random.Random(tries), 0
    for _ in range(tries):
        report = json.loads(RELEASED)
        mutate(report, chance)
        data = bytearray(json.dumps(report).encode())
        if chance.random() < 0.1:
            data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            report = load(tmp_path, data)
        except Error as error:
            assert "\n" not in str(error) and len(str(error)) < 400
            continue
        json.dumps(report, allow_nan=False)
        summary.show(report)
        page.render(report)
        shown += 1
    assert tries / 20 < shown < tries / 2


def test_any_input_gives_a_result_or_one_line(tmp_path, monkeypatch, little_memory):
    try_mutants(150, tmp_path, monkeypatch)


# tier: full
def test_many_more_inputs(tmp_path, monkeypatch, little_memory):
    try_mutants(2000, tmp_path, monkeypatch)


# tier: full
@pytest.mark.parametrize("figure", [0, 1e15])
def test_charts_take_the_extremes(figure, tmp_path, recwarn):
    def flatten(report):
        for row in report["ciphers"]:
            row["mb_s"] = figure
        for row in report["disks"]:
            row["mb_s"] = {"mean": figure, "margin": 0}

    report = load(tmp_path, changed(flatten))
    assert "</svg>" in page.charts.ciphers(report["ciphers"], 256)
    assert "</svg>" in page.charts.disks(report["disks"], "rand-4k-d1")
    assert not [warning for warning in recwarn if "identical" in str(warning.message)]
