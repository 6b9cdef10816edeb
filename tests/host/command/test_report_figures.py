# SPDX-License-Identifier: GPL-2.0-only
"""From samples to figures, advice and a page."""

import base64
import json
import random
import re
import sys
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

import xts_aesni.report
from xts_aesni import cli, signals, system
from xts_aesni.errors import Error
from xts_aesni.kernel import blocks, journal, storage
from xts_aesni.measure import bench, fio, machine
from xts_aesni.report import advice, ciphers, disks, model, page, summary

HOSTILE = "<script>alert(1)</script> $\\frac$ \x1b[2J"
BARE = b"""{"format": 1, "date": "", "rounds": 2, "runtime_ms": 1,
"drivers": {"ours": "", "stock": ""},
"machine": {"cpu": "", "cpus": 1, "kernel": "", "emulated": false},
"ciphers": [], "keys": [], "backing": null, "disks": [], "skipped": {}}"""


class Module:
    """ECB takes 1 ns a byte and the rest 2, at 3 GHz.  There is no OFB."""

    def has(self, cipher):
        return cipher.name != "ofb(aes)"

    def time(self, contenders, op, rounds, size=4096):
        assert {c.key_bits // (2 if "xts" in c.name else 1) for c in contenders} in ({128}, {256})
        cost = {c.name: size * (1 if c.name == "ecb(aes)" else 2) for c in contenders}
        return [bench.Timing(name, 500, 1, [ns, ns, 1e9], [3e9]) for name, ns in cost.items()]


def disk_rows(gain=lambda cell: 1, noise=0.01, rounds=10, seed=0):
    generator = random.Random(seed)
    return [
        disks.row(
            cell,
            [
                fio.FioRun(500 * gain(cell) * generator.lognormvariate(0, noise), 8, 20, 90, 16.384)
                for _ in range(rounds)
            ],
            None if cell[0] == "none" else 1,
        )
        for cell in model.cells(model.SETUPS)
    ]


@pytest.fixture
def report():
    rows = disk_rows(lambda cell: 1.5 if cell[0] == "ours-4096" else 1)
    report = {
        "format": 1,
        "date": "2026-01-01 00:00 UTC",
        "machine": {"host": "db7", "cpu": HOSTILE, "cpus": 2, "kernel": "6.12", "emulated": True},
        "drivers": {"ours": "xts_aesni_avx", "stock": "xts-aes-aesni"},
        "rounds": 10,
        "runtime_ms": 1000,
        "ciphers": [],
        "keys": [],
        "backing": {"folder": HOSTILE, "mib": 256, "direct_io": True},
        "disks": rows,
        "skipped": {},
    }
    ciphers.measure(Module(), report)
    return advice.add_to(report)


@pytest.fixture
def show(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signals, "install", lambda: None)
    monkeypatch.setattr(journal, "recover", lambda: None)

    def run(saved, *options):
        data = saved if isinstance(saved, bytes) else json.dumps(saved).encode()
        (tmp_path / "saved").write_bytes(data)
        return cli.main(["report", "--from", "saved", *options]), *capsys.readouterr()

    return run


def test_interval():
    runs = [fio.FioRun(speed, 1, 1, 1, 1) for speed in (1, 2, 3, 4)]
    row = disks.row(("none", "rand-4k-d1", "read"), runs, None)
    assert row["mb_s"] == {"mean": 2.5, "margin": 2.05}


def test_cipher_figures(report):
    assert report["skipped"] == {"ofb": "the kernel has no ofb(aes)"}
    assert len(report["ciphers"]) == 8 * 2 * 2 * 8
    figures = {(r["mb_s"], r["cycles_per_byte"], r["share_of_ecb"]) for r in report["ciphers"]}
    assert figures == {(1000, 3, 1), (500, 6, 0.5)}


def test_cipher_share(report):
    rows = [row for row in report["disks"] if row["workload"] == "rand-4k-d1"]
    assert {(row["setup"] == "none", row["cipher_share"]) for row in rows} == {
        (True, None),
        (False, 0.25),
    }


def test_fio_figures():
    busy = machine.busy_fraction("cpu 5 5 5 5 5 5 5 5 5 5", "cpu 15 5 15 55 25 7 13 5 99 5")
    assert busy == 0.3
    latency = {"mean": 8000, "percentile": {"99.000000": 20000}}
    assert fio.parse({"bw_bytes": 4e6, "iops": 1000, "lat_ns": latency}, 0.5) == (4, 8, 20, 50, 500)


def test_a_stalled_run_is_repeated_but_not_for_ever(monkeypatch):
    def attempt(jobs, runtime_ms, finished):
        return [runtime_ms if runtime_ms >= needed else None for needed in jobs]

    monkeypatch.setattr(fio, "_attempt", attempt)
    assert fio.run([10, 100, 10], 10, None) == [10, 160, 10]
    with pytest.raises(Error, match="no requests"):
        fio.run([1e9], 10, None)


def test_setups_are_shuffled_within_a_workload():
    plan = model.cells(model.SETUPS)
    order = disks.shuffled(plan)
    assert order != plan and sorted(order) == sorted(plan)
    assert [cell[1:] for cell in order] == [cell[1:] for cell in plan]


def advise(rows):
    return advice.add_to({"disks": rows})["advice"]


def test_noise_alone_seldom_yields_advice():
    # Two options, each at 2.5%, would give 5 in 100.  Uncorrected intervals give over 30.
    reports = (disk_rows(noise=0.2, rounds=4, seed=seed) for seed in range(100))
    assert sum(len(advise(rows)) for rows in reports) <= 12


def test_a_certain_but_tiny_gain_is_no_advice():
    assert advise(disk_rows(lambda cell: 1.02 if cell[0] == "ours-4096" else 1, 0)) == []


def test_advice_names_its_gains_and_its_losses():
    effects = {"rand-4k-d1": 1.3, "seq-128k-d32": 0.5}
    rows = disk_rows(lambda cell: effects.get(cell[1], 1) if cell[0] == "ours-4096" else 1, 0)
    (item,) = advise(rows)
    assert item["topic"] == "sector_size"
    assert [(c["workload"], c["percent"]) for c in item["gains"]] == [("rand-4k-d1", 30)] * 2
    assert [(c["workload"], c["percent"]) for c in item["losses"]] == [("seq-128k-d32", -50)] * 2


@pytest.mark.parametrize(
    ("gain", "verdict", "words"),
    [
        (1.01, "faster", "faster, but by under 3%"),
        (0.5, "slower", "slower."),
        (1, "too noisy to tell", "too noisy to tell; more"),
    ],
)
def test_a_loss_and_a_small_gain_are_told_from_noise(gain, verdict, words):
    rows = disk_rows(lambda cell: {"stock": 0.5, "ours-4096": gain}.get(cell[0], 1), 0)
    report = advice.add_to({"disks": rows})
    assert report["verdicts"] == {"driver": "faster", "sector_size": verdict}
    (line,) = advice.unadvised(report)
    assert words in line


def test_page_stands_alone_and_text_stays_text(report, show, tmp_path):
    code, out, _ = show(report)
    (path,) = tmp_path.glob("xts-aesni-report-*.html")
    tags, text = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    parser.feed(path.read_text())

    assert code == 0 and "\x1b" not in out
    assert not [tag for tag, attributes in tags if tag == "script" or "href" in attributes]
    images = [attributes["src"] for _, attributes in tags if "src" in attributes]
    assert len(images) == 6
    for image in images:
        svg = base64.b64decode(image.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert re.search("XTS, ours|Ours", "".join(ElementTree.fromstring(svg).itertext()))
    assert HOSTILE in text
    for shown in (out, "".join(text)):
        assert "luksFormat --sector-size 4096" in shown and "emulated" in shown
        assert "Move open volumes to xts_aesni: too noisy to tell" in shown
        assert "xts-aesni switch" not in shown and "db7: <script>" in shown


@pytest.mark.parametrize("dropped", [("disks", "advice"), ("ciphers", "keys")])
def test_one_level_alone(report, show, tmp_path, dropped):
    assert show(report | dict.fromkeys(dropped, []), "-o", "page")[0] == 0
    text = (tmp_path / "page").read_text()
    assert ("Disk level" in text) == ("disks" not in dropped) != ("Cipher level" in text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saved_by_an_editor(report, show, tmp_path, encoding):
    text = "\r\n" + json.dumps(report, indent=1).replace("\n", "\r\n")
    code, out, _ = show(text.encode(encoding), "--json")
    assert (code, json.loads(out)) == (0, report)
    assert not list(tmp_path.glob("*.html"))


@pytest.mark.parametrize(
    "content, options, cause",
    [
        (b"<html>", (), "line 1"),
        (b"[" * 100_000, (), "not a report"),
        (b'{"rows": []}', (), '"format": 1'),
        (b'{"format": 1}', ("-o", "page"), "date is missing"),
        (b" " * (5 << 20), (), "than 4 MiB"),
        (BARE, ("-o", "saved"), "not a report's page"),
        (BARE, ("-o", "no/page"), "cannot write"),
        (BARE, ("-o", "notes"), "not a report's page"),
        (BARE, ("-o", "link"), "symbolic link"),
        (BARE, ("-o", "."), "not a regular file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_one_line_and_loses_nothing(show, tmp_path, content, options, cause):
    (tmp_path / "page").write_bytes(page.TITLE)
    (tmp_path / "notes").write_text("precious")
    (tmp_path / "link").symlink_to("page")
    code, out, err = show(content, *options)
    assert (code, out, err.count("\n")) == (2, "", 1) and cause in err
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {
        "page": page.TITLE,
        "link": page.TITLE,
        "notes": b"precious",
        "saved": content,
    }


def test_only_the_page_needs_matplotlib(report, show, monkeypatch):
    for name in ("page", "charts"):
        monkeypatch.delitem(sys.modules, f"xts_aesni.report.{name}", raising=False)
        monkeypatch.delattr(xts_aesni.report, name, raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    code, out, err = show(report)
    assert code == 0 and "XTS, ours" in out and "python3-matplotlib" in err
    code, _, err = show(report, "-o", "page")
    assert code == 2 and "python3-matplotlib" in err
    assert show(report, "--json")[0] == 0


@pytest.fixture
def chartless(report):
    """A report whose page is quick to draw."""
    return report | {"disks": [], "advice": [], "verdicts": {}, "ciphers": [], "keys": []}


def test_an_earlier_page_is_replaced(chartless, show, tmp_path):
    for date in ("first run", "second run"):
        assert show(chartless | {"date": date}, "-o", "page")[0] == 0
        assert date in (tmp_path / "page").read_text()


def test_a_page_that_fails_late_loses_no_figures(chartless, show, tmp_path, monkeypatch):
    def check(path, real=page.check_writable):
        real(path)
        path.write_text("made meanwhile")

    monkeypatch.setattr(page, "check_writable", check)
    code, out, err = show(chartless, "--json", "-o", "page")
    assert (code, json.loads(out)) == (2, chartless) and "not a report's page" in err
    assert (tmp_path / "page").read_text() == "made meanwhile"


def test_failing_output_loses_no_page(chartless, show, tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "show", lambda _: Path("/dev/full").write_text("figures"))
    assert show(chartless, "-o", "page")[0] == 2
    assert "</html>" in (tmp_path / "page").read_text()


@pytest.mark.parametrize("field", ["in_ram", "encrypted", None])
def test_a_folder_that_is_no_plain_drive_gets_a_caution(chartless, show, tmp_path, field):
    cautions = {"in_ram": "The folder is held in RAM", "encrypted": "The folder is already"}
    chartless["backing"] |= {name: name == field for name in cautions}
    out = show(chartless, "-o", "page")[1]
    for shown in (out, (tmp_path / "page").read_text()):
        assert all((words in shown) == (name == field) for name, words in cautions.items())


@pytest.mark.parametrize(
    "fstype, layers, expected",
    [
        ("tmpfs", {}, (True, False, False)),
        ("nfs4", {}, (False, False, True)),
        ("ext4", {"zram0": ""}, (True, False, False)),
        ("ext4", {"sda1": "", "sda": ""}, (False, False, True)),
        ("ext4", {"dm-1": "LVM-a", "dm-0": "CRYPT-LUKS2-b", "sda": ""}, (False, True, True)),
        ("overlay", {}, (False, False, False)),
    ],
)
def test_what_lies_under_a_folder(monkeypatch, fstype, layers, expected):
    mounts = SimpleNamespace(stdout=f"ecryptfs 0:1 hidden\n{fstype} 8:1 /dev/x\n")
    monkeypatch.setattr(system, "run", lambda *_, check: mounts)
    monkeypatch.setattr(storage.Storage, "layers", list(map(blocks.Block, layers)))
    monkeypatch.setattr(blocks.Block, "attribute", lambda block, _: layers[block.name])
    found = storage.under(Path("/srv/scratch"))
    assert (found.in_ram, found.encrypted, found.lasts) == expected
