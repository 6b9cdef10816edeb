# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark module's disk and its bio job.  Nothing here depends on a speed."""

import mmap
import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.guest import is_loaded, sh
from xts_aesni.errors import Error
from xts_aesni.kernel import drivers
from xts_aesni.measure import bench, null_disk
from xts_aesni.measure.null_disk import NODE, Load

WRITE = Load("write", 4096, 2)


@pytest.fixture
def module():
    with bench.loaded() as opened:
        yield opened
    assert not is_loaded(bench.MODULE) and not NODE.exists()


@contextmanager
def opened(path):
    with open(path, "rb", buffering=0) as file:
        yield file.fileno()


def sectors_done(descriptor):
    number = os.fstat(descriptor).st_rdev
    fields = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}/stat").read_text().split()
    return {"read": int(fields[2]), "write": int(fields[6])}


def available():
    """Pages that were just freed wait in each CPU's own lists, which MemAvailable leaves out."""
    waiting = sum(map(int, re.findall(r"count: +(\d+)", Path("/proc/zoneinfo").read_text())))
    kib = int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1])
    return kib * 1024 + waiting * mmap.PAGESIZE


def test_mappings_get_the_bios_that_are_counted(module):
    pair = [drivers.stock(), drivers.ours()]
    flags = ("no_read_workqueue", "no_write_workqueue")
    with (
        null_disk.mapped(pair[0].name) as old,
        null_disk.mapped(pair[1].name, 256, 4096, flags) as new,
    ):
        assert all(drivers.named(driver.name).refcount > driver.refcount for driver in pair)
        for direction, folios in ("read", 0), ("write", 0), ("write", 1):
            before = [sectors_done(disk)[direction] for disk in (old, new)]
            job = f"disk={old} disk={new} op={direction} bio_size=12288 depth=7 rounds=2"
            job += f" pool_mib=1 cold=1 folios={folios}"
            samples = bench.lines(module.ask(job.split()), "bios")
            assert [index for index, *_ in samples] == ["0", "1", "1", "0"]
            for index, disk in enumerate((old, new)):
                bios = sum(int(sample[1]) for sample in samples if sample[0] == str(index))
                assert sectors_done(disk)[direction] - before[index] == bios * 24 > 0
        (run,) = null_disk.run(module, [new], Load("write", 1 << 20, 1), samples=1)
        assert min(run) > 0


# tier: test 6.1
def test_no_other_disk_is_written_to(module, tmp_path):
    image = tmp_path / "image"
    image.write_bytes(precious := os.urandom(1 << 20))
    loop = sh(f"losetup --find --show {image}").strip()
    tables = {
        "other": f"0 2048 linear {loop} 0",
        "mixed": f"0 8 linear {NODE} 0\n8 2040 linear {loop} 0",
        "mixed-too": f"0 2040 linear {loop} 0\n2040 8 linear {NODE} 0",
        "changing": f"0 2048 linear {NODE} 0",
    }
    for name, table in tables.items():
        sh(f"dmsetup create {name} <<END\n{table}\nEND")
    try:
        with opened("/dev/mapper/changing") as disk:
            assert null_disk.run(module, [disk], WRITE, samples=1)
        sh(f"dmsetup load changing --table '{tables['other']}'")
        for path in (loop, *(f"/dev/mapper/{name}" for name in tables)):
            with opened(path) as disk, pytest.raises(Error, match="not on the null disk alone"):
                null_disk.run(module, [disk], WRITE)
        with opened(image) as file, pytest.raises(Error, match="not an open block device"):
            null_disk.run(module, [file], WRITE)
    finally:
        sh(f"dmsetup remove {' '.join(tables)}; losetup --detach {loop}")
    assert image.read_bytes() == precious


def test_a_failed_bio_is_an_error(module):
    sh(f"dmsetup create broken <<END\n0 8 linear {NODE} 0\n8 2040 error\nEND")
    try:
        with opened("/dev/mapper/broken") as disk, pytest.raises(Error, match="failed a bio"):
            null_disk.run(module, [disk], WRITE)
    finally:
        sh("dmsetup remove broken")


def test_other_readers_get_zeroes(module):
    page = mmap.mmap(-1, 4096)
    page.write(b"x" * 4096)
    with open(os.open(NODE, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as disk:
        assert disk.readinto(page) == 4096
    assert page[:] == bytes(4096)


def test_the_pool_is_bounded_and_given_back():
    with bench.loaded() as module, opened(NODE) as disk:
        before = available()
        reply = module.ask([f"disk={disk}", "op=read", "rounds=1", "pool_mib=4096"])
        pool = int(bench.lines(reply, "pool")[0][0])
        assert before / 6 < pool < before / 3
        holding = available()
    assert available() - holding > pool * 0.9


def test_written_ciphertext_is_held_within_bounds_and_given_back():
    pool = 32 << 20
    with bench.loaded() as module, null_disk.mapped(drivers.ours().name, 256, 4096) as disk:
        job = [f"disk={disk}", "op=write", "pool_mib=32", "bio_size=1048576", "depth=1", "usecs=1"]
        module.ask([*job, "cold=0", "rounds=8"])
        before = available()
        module.ask([*job, "cold=1", "rounds=24"])
        holding = available()
        assert pool / 8 < before - holding < pool * 3 / 8
    assert available() - holding > pool * 9 / 8


@pytest.mark.parametrize(
    "job, reason",
    [
        ("op=read", "for disks alone"),
        ("disk={} op=read skcipher=64:xts(aes)", "for disks alone"),
        ("disk={}", "op=read or op=write"),
        ("disk={} disk=999 op=read", "999 is not an open block device"),
        ("disk=0 " * 9, "disk"),
        ("bio_size=6000", "bio_size"),
        ("depth=65", "depth"),
        ("disk={} op=read files=1", "files"),  # only User-Mode Linux has that job
        ("disk={} op=read pool_mib=1 depth=9", "too small"),
    ],
)
def test_a_bad_job_is_refused_with_its_reason(module, job, reason):
    with opened(NODE) as disk, pytest.raises(Error, match=reason):
        module.ask(job.format(disk).split())
