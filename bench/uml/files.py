# SPDX-License-Identifier: GPL-2.0-only
"""Time files of real ext4 and XFS through dm-crypt.  This spoils the guest that it runs in.

Each file system has a file for each contender.  Its device maps that file's blocks through the
contender to the null disk, and all others to a RAM disk, which keeps the metadata.
"""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median, median_low
from typing import NamedTuple

from xts_aesni import output, system
from xts_aesni.kernel import mapper
from xts_aesni.kernel.crypt_table import Segment
from xts_aesni.measure import bench, null_disk, stats
from xts_aesni.measure.comparison import Row

SYMBOLS = Path("/cache/kernels/uml/System.map")
TAKE_BLOCKS = Path("/sys/module/uml_fragment/parameters/take_blocks")

FILE_BYTES = 16 << 20
DEVICE_SECTORS = 1 << 20
KEY_BYTES = 64
PASSES_PER_ROUND = 2
SAMPLES = 4

MKFS = {
    "ext4": "mkfs.ext4 -q -b 4096 -N 64 -E lazy_itable_init=0,lazy_journal_init=0",
    "xfs": "mkfs.xfs -q -s size=4096",
}
# The module's operation, and how the file is opened.
IO = {
    "buffered read": ("read", 0),
    "writeback": ("write", 0),
    "direct read": ("read", os.O_DIRECT),
    "direct write": ("write", os.O_DIRECT),
}
# Only the job may start writeback, and fragmented memory has to stay so.
VM_SETTINGS = {
    "dirty_background_ratio": 60,
    "dirty_ratio": 90,
    "dirty_writeback_centisecs": 0,
    "compaction_proactiveness": 0,
}


class Case(NamedTuple):
    memory: str
    file_system: str
    io: str
    sector_bytes: int


CASES = [Case(*each) for each in itertools.product(("fresh", "fragmented"), MKFS, IO, (4096, 512))]


class Contender(NamedTuple):
    driver: str
    sector_bytes: int


NO_ENCRYPTION = Contender("none", 0)


class Sample(NamedTuple):
    cpu_ns: int
    ns: int
    bios: int
    pieces: int  # of contiguous memory, in all the bios


Pass = dict[Contender, Sample]


def extents(path: Path) -> Iterator[tuple[int, int]]:
    """The start and length of each, in sectors."""
    text = system.run("filefrag", "-e", "-b512", str(path)).stdout
    for first, last in re.findall(r"^ *\d+: +\d+\.\. *\d+: +(\d+)\.\. *(\d+):", text, re.MULTILINE):
        yield int(first), int(last) + 1 - int(first)


def through(contender: Contender, start: int, length: int) -> mapper.Target:
    if contender == NO_ENCRYPTION:
        return mapper.Target(start, length, "linear", f"{null_disk.NODE} 0")
    cipher, key = f"capi:{contender.driver}-plain64", os.urandom(KEY_BYTES).hex()
    options = (f"sector_size:{contender.sector_bytes}",)
    return Segment(start, length, cipher, key, 0, str(null_disk.NODE), 0, options).target()


def load_table(name: str, data: Sequence[mapper.Target], metadata: str) -> None:
    table, at = [], 0
    for target in sorted(data, key=lambda target: target.start):
        if target.start > at:
            table.append(mapper.Target(at, target.start - at, "linear", f"{metadata} {at}"))
        table.append(target)
        at = target.start + target.length
    table.append(mapper.Target(at, DEVICE_SECTORS - at, "linear", f"{metadata} {at}"))
    mapper.load(name, table, read_only=False)
    mapper.resume(name)


def make_files(file_system: str, contenders: Sequence[Contender]) -> dict[Contender, Path]:
    metadata = f"/dev/ram{[*MKFS].index(file_system)}"
    node = mapper.create(file_system, "").node
    load_table(file_system, [], metadata)
    folder = Path("/run", file_system)
    folder.mkdir()
    system.run(*MKFS[file_system].split(), node)
    system.run("mount", node, str(folder))

    paths = {each: folder / f"{each.driver}-{each.sector_bytes}" for each in contenders}
    data = []
    for contender, path in paths.items():
        system.run("fallocate", "--length", str(FILE_BYTES), str(path))
        data += [through(contender, *extent) for extent in extents(path)]
    load_table(file_system, data, metadata)

    # Blocks that were never written are read without the disk.
    for path in paths.values():
        with path.open("r+b", buffering=0) as file:
            file.write(bytes(FILE_BYTES))
            os.fsync(file.fileno())
    return paths


def take_pass(module: bench.Bench, paths: dict[Contender, Path], memory: str, io: str) -> Pass:
    """The contenders take turns.  Each gets the sample that took the least CPU time."""
    op, flags = IO[io]
    files = [os.open(path, os.O_RDWR | flags) for path in paths.values()]
    words = [f"disk={file}" for file in files]
    words += ["files=1", "cold=1", f"op={op}", f"folios={memory == 'fresh':d}", f"rounds={SAMPLES}"]
    lines = bench.lines(module.ask(words), "file")
    for file in files:
        os.close(file)
    return {
        contender: min(Sample(*map(int, rest)) for number, *rest in lines if int(number) == index)
        for index, contender in enumerate(paths)
    }


def fragment_memory() -> None:
    Path("/proc/sys/vm/drop_caches").write_text("1")
    if not TAKE_BLOCKS.exists():
        (address,) = re.findall(r"^(\w+) . gfp_allowed_mask$", SYMBOLS.read_text(), re.MULTILINE)
        system.run("modprobe", "uml_fragment", f"allowed_mask=0x{address}")
    TAKE_BLOCKS.write_text("1")


def measure(pair: Sequence[str], cases: Sequence[Case], rounds: int) -> Iterator[Row]:
    """Stock and ours, in that order.  Each pass visits every case with the same memory."""
    system.run("modprobe", "brd", f"rd_nr={len(MKFS)}", f"rd_size={DEVICE_SECTORS // 2}")
    for name, value in VM_SETTINGS.items():
        Path("/proc/sys/vm", name).write_text(str(value))
    sectors = {case.sector_bytes for case in cases}
    contenders = [NO_ENCRYPTION, *itertools.starmap(Contender, itertools.product(pair, sectors))]
    paths = {name: make_files(name, contenders) for name in {case.file_system for case in cases}}

    for memory, group in itertools.groupby(cases, lambda case: case.memory):
        some = list(group)
        passes: dict[tuple[str, str], list[Pass]] = {(c.file_system, c.io): [] for c in some}
        with bench.loaded() as module:
            # A read fills the module's pool, and leaves it no large folios to give back later.
            take_pass(module, paths[some[0].file_system], memory, "direct read")
            for file_system, io in [*passes] * (rounds * PASSES_PER_ROUND):
                if memory == "fragmented":
                    fragment_memory()
                passes[file_system, io].append(take_pass(module, paths[file_system], memory, io))
        for case in some:
            yield summarise(case, pair, passes[case.file_system, case.io])


def summarise(case: Case, pair: Sequence[str], passes: Sequence[Pass]) -> Row:
    sides = (NO_ENCRYPTION, *(Contender(driver, case.sector_bytes) for driver in pair))
    none, stock, ours = ([each[side] for each in passes] for side in sides)
    row: Row = case._asdict()
    for name, samples in ("none", none), ("stock", stock), ("ours", ours):
        typical = Sample(*map(median_low, zip(*samples, strict=True)))
        row[f"{name}_mb_s"] = round(stats.mb_s(FILE_BYTES, typical.ns), 1)
        row[f"{name}_cpu_ms_per_gb"] = round(typical.cpu_ns / FILE_BYTES * 1000, 1)
    # Other load on the host disturbs CPU times far less than speeds.
    ratio = stats.ratio([1 / s.cpu_ns for s in stock], [1 / s.cpu_ns for s in ours])
    return {
        **row,
        **stats.fields(*ratio),
        "bio_bytes": round(FILE_BYTES / median(sample.bios for sample in ours)),
        # Under dm-crypt, a write's pieces are the ciphertext's.
        "piece_bytes": round(FILE_BYTES / median(sample.pieces for sample in none)),
    }


def print_rows(rows: Sequence[Row]) -> None:
    print("\nFiles, with AES-256, on one CPU and a disk that costs nothing")
    print("(each three are no encryption, stock and ours; the ratio is of the CPU times)")
    figures = ("sector", "MB/s", "CPU ms per GB", "ratio", "interval", "bio KiB", "piece KiB")
    sides = ("none", "stock", "ours")
    table = [
        (
            *(row[field] for field in Case._fields),
            " ".join(f"{row[f'{side}_mb_s']:6.0f}" for side in sides),
            " ".join(f"{row[f'{side}_cpu_ms_per_gb']:4.0f}" for side in sides),
            f"{row['ratio']:.2f}",
            f"{row['ratio_low']:.2f}-{row['ratio_high']:.2f}",
            round(row["bio_bytes"] / 1024),
            round(row["piece_bytes"] / 1024),
        )
        for row in rows
    ]
    output.print_table(("memory", "fs", "I/O", *figures), table, figures)
