# SPDX-License-Identifier: GPL-2.0-only
"""Fetch values from inside a kernel function, each time that this thread calls it.

We listen through a perf event, which sees this thread alone and dies with it.
"""

from __future__ import annotations

import errno
import mmap
import os
import re
import struct
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ..libc import Call, syscall
from .journal import PROBE

EVENT = "xts_aesni/volume"

FSCONFIG_CMD_CREATE = 6
CLOEXEC = 1  # for fsopen() and fsmount()
PERF_FLAG_FD_CLOEXEC = 8
PERF_TYPE_TRACEPOINT = 2
PERF_SAMPLE_RAW = 1 << 10
PERF_RECORD_SAMPLE = 9
ATTRIBUTES = struct.Struct("=IIQQQ32x")  # perf_event_attr: type, size, config, period, sample_type
RECORD = struct.Struct("=I2xH4x")  # perf_event_header's type and size, then the sample's size
STRING = struct.Struct("=HH")  # __data_loc: where in the sample a string lies, and its size
HEAD, TAIL = 128, 129  # data_head and data_tail, in 64-bit words of perf_event_mmap_page
RING = 64 * mmap.PAGESIZE  # follows that page

FIELD = re.compile(r"field:(__data_loc )?[^;]*?(\w+);\s*offset:(\d+);\s*size:(\d+);")

Sample = dict[str, str]  # by field, with numbers in decimal


class Member(NamedTuple):
    offset: int
    size: int
    is_string: bool

    def value(self, sample: bytes) -> str:
        data = sample[self.offset : self.offset + self.size]
        if not self.is_string:
            return str(int.from_bytes(data, "little"))
        start, size = STRING.unpack(data)
        return sample[start : start + size].rstrip(b"\0").decode("latin-1")


def parse_format(text: str) -> dict[str, Member]:
    """An event's `format` file.  The fields that come before ours differ between kernels."""
    return {
        name: Member(int(offset), int(size), bool(string))
        for string, name, offset, size in FIELD.findall(text)
    }


class Listener(NamedTuple):
    memory: mmap.mmap
    control: memoryview
    fields: dict[str, Member]

    def samples(self) -> list[Sample]:
        """One for each call of the function since the last time."""
        records, at, found = self._take(), 0, []
        while at < len(records):
            kind, size = RECORD.unpack_from(records, at)
            if kind == PERF_RECORD_SAMPLE:
                sample = records[at + RECORD.size : at + size]
                found.append({name: field.value(sample) for name, field in self.fields.items()})
            at += size
        return found

    def _take(self) -> bytes:
        head, tail = self.control[HEAD], self.control[TAIL]
        start, size = mmap.PAGESIZE + tail % RING, head - tail
        to_the_end = self.memory[start : start + size]
        wrapped_around = self.memory[mmap.PAGESIZE : mmap.PAGESIZE + size - len(to_the_end)]
        self.control[TAIL] = head
        return to_the_end + wrapped_around


@contextmanager
def listening(function: str, fetches: Mapping[str, str]) -> Iterator[Listener]:
    """`fetches` gives each field's name its expression, in the syntax of kprobe_events."""
    arguments = " ".join(f"{name}={fetch}" for name, fetch in fetches.items())
    with ExitStack() as stack:
        stack.enter_context(PROBE.finally_(delete))
        tracefs = stack.enter_context(_tracefs())
        delete()  # any of that name
        _define(tracefs, f"p:{EVENT} {function} {arguments}")  # idle until someone listens
        event = tracefs / "events" / EVENT
        number = int((event / "id").read_text())
        fields = parse_format((event / "format").read_text())
        request = ATTRIBUTES.pack(PERF_TYPE_TRACEPOINT, ATTRIBUTES.size, number, 1, PERF_SAMPLE_RAW)
        descriptor = syscall(Call.PERF_EVENT_OPEN, request, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)
        stack.callback(os.close, descriptor)
        memory = stack.enter_context(mmap.mmap(descriptor, mmap.PAGESIZE + RING))
        control = stack.enter_context(memoryview(memory).cast("Q"))
        yield Listener(memory, control, {name: fields[name] for name in fetches})


def delete() -> None:
    # The kernel takes a moment to let go of a killed listener.
    for _ in range(100):
        try:
            with _tracefs() as tracefs:
                return _define(tracefs, f"-:{EVENT}")
        except OSError as error:
            if error.errno != errno.EBUSY:
                return
        time.sleep(0.05)


def _define(tracefs: Path, line: str) -> None:
    # Never truncate this file: that deletes everybody's probes.
    with open(os.open(tracefs / "kprobe_events", os.O_WRONLY | os.O_APPEND), "wb", 0) as events:
        events.write(f"{line}\n".encode())


@contextmanager
def _tracefs() -> Iterator[Path]:
    """One that is attached nowhere: the machine need not have one, and gains none."""
    with ExitStack() as stack:
        context = syscall(Call.FSOPEN, b"tracefs", CLOEXEC)
        stack.callback(os.close, context)
        syscall(Call.FSCONFIG, context, FSCONFIG_CMD_CREATE, 0, 0, 0)
        mount = syscall(Call.FSMOUNT, context, CLOEXEC, 0)
        stack.callback(os.close, mount)
        yield Path(f"/proc/self/fd/{mount}")
