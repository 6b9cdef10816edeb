# SPDX-License-Identifier: GPL-2.0-only
"""`xts-aesni compare` on a real kernel."""

import json
import os
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.command import Child, forked
from support.guest import forbidden, is_loaded, sh, stand_in, wait_until, winner
from xts_aesni.errors import Error
from xts_aesni.kernel import afalg, drivers, journal
from xts_aesni.measure import bench, machine
from xts_aesni.measure.disk_comparison import CELLS
from xts_aesni.verbs import compare

INSTANT = 'echo "aes-xts ${3#*=}b 100.0 MiB/s 200.0 MiB/s"'
# 100 MiB/s, or 150 if one of our drivers is on top.
BY_WINNER = """
speed=$(awk '$1 == "name" { xts = $3 == "xts(aes)" } $1 == "driver" { driver = $3 }
    xts && $1 == "priority" && $3 > best { best = $3; top = driver }
    END { print top ~ /^xts_aesni/ ? 150 : 100 }' /proc/crypto)
echo "aes-xts ${3#*=}b $speed.0 MiB/s $speed.0 MiB/s"
"""
ONCE = ("compare", "--rounds", 1)


@pytest.fixture(autouse=True)
def leaves_nothing_behind(same_priorities):
    yield
    assert not is_loaded(bench.MODULE)
    assert not (journal.STATE / "lock").read_text()


@pytest.fixture
def volumes(lab):
    """An XTS volume, and an ESSIV one, whose template instance a change of priority evicts."""
    lab.plain("xts")
    lab.plain("essiv", "aes-xts-essiv:sha256")
    return ["/dev/mapper/xts", "/dev/mapper/essiv"]


@contextmanager
def without_af_alg():
    restrict = Path("/proc/sys/crypto/af_alg_restrict")
    sh("modprobe af_alg")
    if restrict.exists():
        was = restrict.read_text()
        restrict.write_text("2")
        try:
            yield
        finally:
            restrict.write_text(was)
    else:
        with forbidden("algif_skcipher"):
            yield


@contextmanager
def without_bench_module():
    installed = Path(sh(f"modinfo -n {bench.MODULE}").strip())
    index = installed.parents[1] / "modules.dep.bin"
    real = index.read_bytes()
    # Renaming it in modprobe's index is far quicker than running depmod.
    index.write_bytes(real.replace(b"bench", b"bunch"))
    try:
        yield installed
    finally:
        index.write_bytes(real)


def start_and_stall(tmp_path):
    """Start a comparison, and return while it has the stock driver on top."""
    stalled = tmp_path / "stalled"
    env = stand_in(tmp_path, "cryptsetup", f"touch {stalled}; exec sleep 600")
    process = Child(*ONCE, "--only", "cryptsetup", env=env)
    wait_until(stalled.exists, process)
    assert not winner().startswith("xts_aesni")
    return process


def test_whole_run_with_volumes_open(volumes, tmp_path):
    data = tmp_path / "data"
    data.write_bytes(os.urandom(65536))
    for volume in volumes:
        sh(f"dd if={data} of={volume} bs=64k oflag=direct status=none")
    users = drivers.ours().refcount
    spy = f'cp /proc/crypto {tmp_path}/seen.$$; exec {shutil.which("cryptsetup")} "$@"'

    result = forked(*ONCE, "--json", env=stand_in(tmp_path, "cryptsetup", spy))

    assert result.code == 0, result.err
    report = json.loads(result.out)
    stock, ours = report["drivers"]["stock"], report["drivers"]["ours"]
    assert stock.startswith("xts-aes-") and ours == winner() and ours.startswith("xts_aesni_")
    seen = sorted(tmp_path.glob("seen.*"), key=lambda path: int(path.suffix[1:]))
    assert [winner(path.read_text()) for path in seen] == [stock, ours, stock, ours]
    assert report["skipped"] == {}
    assert (report["savings"] is None) == report["machine"]["emulated"]
    assert len(report["disk"]) == 24 and report["conclusion"]["part"] == "disk"
    assert all(row["stock_mb_s"] > 0 and row["ours_mb_s"] > 0 for row in report["disk"])
    assert report["machine"]["emulated"] == (os.environ["XTS_AESNI_EMULATED"] == "1")
    cpus = {1, os.cpu_count()}
    assert [row["part"] for row in report["rows"]] == ["cryptsetup"] * 4 + ["kernel"] * 16 * len(
        cpus
    )
    assert {row["cpus"] for row in report["rows"]} == cpus
    assert all(row["stock_mib_s"] > 0 and row["ours_mib_s"] > 0 for row in report["rows"])
    assert drivers.ours().refcount <= users
    for volume in volumes:
        sh(f"dd if={volume} bs=64k count=1 iflag=direct status=none | cmp - {data}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_restores_priorities(number, tmp_path):
    process = start_and_stall(tmp_path)
    process.send_signal(number)
    result = process.finish()
    assert (result.code, result.out) == (130, "")
    assert result.err == "xts-aesni: interrupted\n"


def test_signal_ends_a_job_in_the_kernel():
    process = Child("compare", "--rounds", 50, "--only", "kernel")
    wait_until(lambda: any(d.ours and d.refcount > 1 for d in drivers.registered()), process)
    process.terminate()
    assert process.finish().code == 130


def test_second_command_waits_and_mends_what_a_kill_left(tmp_path):
    first = start_and_stall(tmp_path)
    (tmp_path / "second").mkdir()
    env = stand_in(tmp_path / "second", "cryptsetup", INSTANT)
    second = Child(*ONCE, "--only", "cryptsetup", "--json", env=env)
    assert "waiting for another" in second.stderr.readline()
    assert not winner().startswith("xts_aesni")

    os.killpg(first.pid, signal.SIGKILL)

    assert first.finish().code == -signal.SIGKILL
    result = second.finish()
    assert result.code == 0


# tier: test 6.1
def test_winner_is_checked_through_af_alg():
    afalg.by_priority(winner()).close()
    with pytest.raises(Error, match=f"AF_ALG got {winner()}, not xts-aes-aesni"):
        afalg.by_priority("xts-aes-aesni")


def test_no_root():
    forked("compare", prepare=lambda: os.setuid(65534)).refused("sudo")


def test_no_driver():
    sh("rmmod xts_aesni")
    try:
        forked("compare").refused("modprobe xts_aesni")
    finally:
        sh("modprobe xts_aesni")


def test_no_af_alg_leaves_the_kernel_rows():
    with without_af_alg():
        result = forked(*ONCE, "--json", prepare=lambda: os.sched_setaffinity(0, {0}))
    assert result.code == 0 and "AF_ALG" in result.err
    report = json.loads(result.out)
    assert [(row["part"], row["cpus"]) for row in report["rows"]] == [("kernel", 1)] * 16
    assert list(report["skipped"]) == ["cryptsetup"]


def test_without_the_bench_module_cryptsetup_decides(tmp_path, monkeypatch):
    hardware = {**machine.describe(), "emulated": False}
    monkeypatch.setattr(machine, "describe", lambda: hardware)
    env = stand_in(tmp_path, "cryptsetup", BY_WINNER)
    with without_bench_module():
        result = forked("compare", "--rounds", 2, env=env)
    assert result.code == 0 and result.err.count("skipping the disk and kernel rows") == 1
    sentence = "In cryptsetup's benchmark of AES-256, ours is 50% faster than stock"
    assert result.out.splitlines()[-1].startswith(sentence)


def test_the_estimate_takes_each_xts_volumes_own_traffic(lab):
    lab.plain("xts", options="1 sector_size:4096")
    lab.plain("cbc", "aes-cbc-plain64", "11" * 32)
    lab.plain("essiv", "aes-xts-essiv:sha256")
    for name in ("xts", "cbc", "essiv"):
        sh(f"dd if=/dev/mapper/{name} of=/dev/null bs=64k iflag=direct status=none")
    rows = [{**cell._asdict(), "stock_mb_s": 1, "ours_mb_s": 2} for cell in CELLS]

    before = time.monotonic()
    (volume,) = compare._savings(rows)["volumes"]

    assert volume.items() >= {"volume": "xts", "sector_bytes": 4096, "request_bytes": 65536}.items()
    saved = (1 << 20) / 2e6
    assert saved / time.monotonic() <= volume["cores"] <= saved / before


def test_no_af_alg_and_no_bench_module():
    with without_af_alg(), without_bench_module():
        forked("compare").refused("algif_skcipher", "make -C")


def test_bench_module_is_found_in_a_checkout(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "BUILT", tmp_path / bench.BUILT.name)
    with without_bench_module() as installed:
        (tmp_path / installed.name).write_text("built for another kernel" * 100)
        with pytest.raises(Error, match="does not load.*make -C"), bench.loaded():
            pass
        shutil.copy(installed, tmp_path)
        with bench.loaded() as module:
            assert module.has(bench.Cipher("xts(aes)", 512))
