# SPDX-License-Identifier: GPL-2.0-only
"""`xts-aesni report` on a real kernel.  Nothing here depends on how long anything takes."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.command import Child, forked
from support.guest import devices, forbidden, is_loaded, sh, stand_in, wait_until
from xts_aesni.kernel import drivers, journal, mappings
from xts_aesni.measure import bench, fio
from xts_aesni.report import advice, model

BRIEF = ("report", "--json", "--rounds", 2, "--runtime", 10, "--size", 8)
ENDLESS = (*BRIEF, "--only", "disk", "--runtime", 60000)


def fio_is_running():
    return any(journal.STATE.glob("fio/*.prerun.txt"))


@pytest.fixture(autouse=True)
def leaves_nothing_behind(same_priorities):
    yield
    assert devices() == [] and not list(Path("/dev/mapper").glob("xts-aesni-*"))
    assert not is_loaded("brd") and not is_loaded(bench.MODULE)
    assert not (journal.STATE / "fio").exists()


@pytest.fixture(scope="module")
def file_system(tmp_path_factory):
    """Direct I/O needs a real one."""
    base = tmp_path_factory.mktemp("disk")
    folder = base / "a folder; $(true)"
    folder.mkdir()
    sh(f"mkfs.ext4 -q -O ^has_journal {base}/image 24M")
    return base / "image", folder


@pytest.fixture
def folder(file_system):
    image, folder = file_system
    sh(f"mount -t ext4 -o loop {image} '{folder}' && rm -rf '{folder}/lost+found'")
    yield folder
    assert list(folder.iterdir()) == []
    sh(f"umount '{folder}'")
    wait_until(lambda: not devices())


def test_cipher_level():
    result = forked(*BRIEF, "--only", "cipher")
    assert result.code == 0, result.err
    report = json.loads(result.out)

    # Linux 6.8 dropped CFB and OFB.
    old = os.uname().release.startswith("6.1.")
    assert set(report["skipped"]) <= {"cfb", "ofb"} and (old or len(report["skipped"]) == 2)
    modes = len(model.MODES) - len(report["skipped"])
    assert len(report["ciphers"]) == modes * 2 * 2 * 8
    assert all(row["mb_s"] > 0 and row["cycles_per_byte"] > 0 for row in report["ciphers"])
    keys = {(row["mode"], row["aes_bits"]): row for row in report["keys"]}
    assert len(keys) == modes * 2
    assert keys["xts-ours", 256]["driver"] == drivers.ours().name
    assert keys["xts-stock", 256]["driver"].startswith("xts-aes-")
    assert 480 <= keys["xts-ours", 256]["context_bytes"] < 1024


def test_disk_level():
    result = forked(*BRIEF, "--only", "disk")
    assert result.code == 0, result.err
    report = json.loads(result.out)

    assert report["skipped"] == {} and report["backing"]["folder"] is None
    assert len(report["disks"]) == 48
    for row in report["disks"]:
        assert len(row["runs_mb_s"]) == 2 and min(row["runs_mb_s"]) > 0
        assert row["latency_us"]["mean"] > 0 and row["p99_latency_us"]["mean"] > 0
        assert (row["cipher_us"] is None) == (row["setup"] == "none")
    assert any(row["cpu_percent"]["mean"] > 0 for row in report["disks"])


def test_each_setup_is_what_it_says_and_a_signal_removes_them():
    before = {driver.name: driver.refcount for driver in drivers.registered()}
    process = Child(*ENDLESS)
    wait_until(fio_is_running, process)
    tables = sh("dmsetup table")
    users = {d.name: d.refcount - before[d.name] for d in drivers.registered()}
    process.terminate()

    assert process.finish().code == 130
    assert {name: n for name, n in users.items() if n} == {
        drivers.ours().name: 2,
        drivers.stock().name: 2,
    }
    rows = [line.split() for line in tables.splitlines()]
    assert sorted([row[4], *row[10:]] for row in rows) == [
        ["capi:xts(camellia)-plain64"],
        *(
            [f"capi:{driver.name}-plain64", *sector]
            for driver in (drivers.stock(), drivers.ours())
            for sector in ([], ["sector_size:4096"])
        ),
    ]


def test_kill_leaves_no_device_and_no_scratch_file(folder):
    own = devices()
    process = Child(*ENDLESS, "--dir", folder)
    wait_until(fio_is_running, process)
    assert len(devices()) == len(own) + 6

    os.killpg(process.pid, signal.SIGKILL)

    process.finish()
    wait_until(lambda: devices() == own)
    wait_until(lambda: not (journal.STATE / "lock").read_text())


def test_failing_fio_is_one_line(folder, tmp_path):
    env = stand_in(tmp_path, "fio", "echo 'fio: io_u error' >&2; exit 1")
    result = forked(*ENDLESS, "--dir", folder, env=env)
    assert result.code == 2
    assert result.err.endswith("xts-aesni: fio failed: fio: io_u error\n")


def test_full_folder(folder):
    forked(*ENDLESS, "--dir", folder, "--size", 100).refused("No space", "--size")


def test_an_existing_ram_disk_is_not_touched():
    sh("modprobe brd rd_nr=1 rd_size=8192 && echo precious >/dev/ram0")
    try:
        forked(*BRIEF).refused("may hold data", "--dir")
        forked(*BRIEF, "--dir", "/dev/ram0").refused("not a folder")
        forked(*BRIEF, "-o", "/dev/ram0").refused("not a regular file")
        assert sh("head -c 8 /dev/ram0") == "precious"
    finally:
        sh("rmmod brd")


def test_the_advised_format_gives_large_sectors(tmp_path):
    advised = advice.CHANGES["sector_size"]["command"]
    image = tmp_path / "image"
    cheap = "--pbkdf pbkdf2 --pbkdf-force-iterations 1000 --offset 8192"
    line = advised.removeprefix("sudo ").replace("EMPTY-DEVICE", f"{cheap} {image}")
    sh(f"truncate -s 8M {image} && echo secret | {line}")
    assert "sector: 4096" in sh(f"cryptsetup luksDump {image}")


def test_camellia_is_skipped_with_the_real_reason(monkeypatch):
    def refuse(disk, cipher, real=mappings.throwaway, **more):
        if "camellia" in cipher:
            raise OSError(12, "Cannot allocate memory")
        return real(disk, cipher, **more)

    monkeypatch.setattr(mappings, "throwaway", refuse)
    monkeypatch.setattr(fio, "run", lambda jobs, _: [fio.FioRun(1, 1, 1, 1, 1)] * len(jobs))
    report = forked(*BRIEF, "--only", "disk").json
    assert "Cannot allocate memory" in report["skipped"]["camellia"] and len(report["disks"]) == 40


def test_too_little_memory():
    forked(*BRIEF, "--size", 1 << 20).refused("free memory")


def test_no_bench_module():
    with forbidden(bench.MODULE):
        forked(*BRIEF).refused("make -C", "--only disk")


def test_no_root():
    forked(*BRIEF, prepare=lambda: os.setuid(65534)).refused("sudo")
