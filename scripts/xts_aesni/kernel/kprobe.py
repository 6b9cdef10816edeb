# SPDX-License-Identifier: GPL-2.0-only
"""Fetch values from inside a kernel function, each time that this thread calls it.

We listen through a perf event, which sees this thread alone and dies with it.
"""

import errno
import mmap
import os
import re
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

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


def decode(records: bytes, layout: str) -> Iterator[Sample]:
    """`layout` is the event's `format` file.  The fields before ours differ between kernels."""
    while records:
        kind, size = RECORD.unpack_from(records)
        data, records, sample = records[RECORD.size : size], records[size:], {}
        if kind == PERF_RECORD_SAMPLE:
            for is_string, name, offset, width in FIELD.findall(layout):
                field = data[int(offset) :][: int(width)]
                sample[name] = str(int.from_bytes(field, "little"))
                if is_string:
                    start, length = STRING.unpack(field)
                    sample[name] = data[start:][:length].rstrip(b"\0").decode("latin-1")
            yield sample


def take(memory: mmap.mmap, layout: str) -> list[Sample]:
    """One for each call of the function since the last time."""
    with memoryview(memory).cast("Q") as control:
        head, tail = control[HEAD], control[TAIL]
        ring = memory[mmap.PAGESIZE :] * 2  # a record may wrap around its end
        control[TAIL] = head
    return list(decode(ring[tail % RING :][: head - tail], layout))


@contextmanager
def listening(function: str, fetches: dict[str, str]) -> Iterator[Callable[[], list[Sample]]]:
    """`fetches` gives each field's name its expression, in the syntax of kprobe_events."""
    arguments = " ".join(f"{name}={fetch}" for name, fetch in fetches.items())
    with ExitStack() as stack:
        stack.enter_context(PROBE.finally_(delete))
        tracefs = stack.enter_context(_tracefs())
        delete()  # any of that name
        _define(tracefs, f"p:{EVENT} {function} {arguments}")  # idle until someone listens
        event = tracefs / "events" / EVENT
        number = int((event / "id").read_text())
        layout = (event / "format").read_text()
        request = ATTRIBUTES.pack(PERF_TYPE_TRACEPOINT, ATTRIBUTES.size, number, 1, PERF_SAMPLE_RAW)
        descriptor = syscall(Call.PERF_EVENT_OPEN, request, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)
        stack.callback(os.close, descriptor)
        memory = stack.enter_context(mmap.mmap(descriptor, mmap.PAGESIZE + RING))
        yield lambda: take(memory, layout)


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
