# SPDX-License-Identifier: GPL-2.0-only
"""The driver that a volume really uses.

No interface reports it.  But asking for a volume's table runs crypt_status() on each segment, and
a kprobe there can follow pointers from the target to the driver's name.  That causes no I/O and
reads no key.  We listen through a perf event, which sees this thread alone and dies with it.
"""

from __future__ import annotations

import fcntl
import functools
import mmap
import os
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .. import volumes
from ..kernel import btf, drivers
from ..libc import Call, syscall
from . import Volume

BTF = Path("/sys/kernel/btf")
EVENT = "xts_aesni/volume"
HANDLES = ("crypto_skcipher", "crypto_aead")  # what dm-crypt holds: the probe tries both

FSCONFIG_CMD_CREATE = 6
CLOEXEC = 1  # for fsopen() and fsmount()
PERF_FLAG_FD_CLOEXEC = 8
PERF_TYPE_TRACEPOINT = 2
PERF_SAMPLE_RAW = 1 << 10
PERF_RECORD_SAMPLE = 9
ATTRIBUTES = struct.Struct("=IIQQQ32x")  # perf_event_attr: type, size, config, period, sample_type
RECORD = struct.Struct("=I2xH4x")  # perf_event_header's type and size, then the sample's size
STRINGS = struct.Struct("=16x4H")  # after the fields of every kprobe: (offset, size) per string
HEAD, TAIL = 128, 129  # data_head and data_tail, in 64-bit words of perf_event_mmap_page
RING = 64 * mmap.PAGESIZE


class Sighting(NamedTuple):
    volume: Volume
    drivers: tuple[str, ...] = ()  # distinct, of its AES-XTS segments if any; empty if unknown
    why_unknown: str | None = None

    @property
    def driver(self) -> str | None:
        return " + ".join(self.drivers) or None

    @property
    def ours(self) -> bool | None:
        if self.drivers:
            return all(re.search(rf"\b{drivers.MODULE}_", name) for name in self.drivers)
        loaded = any(driver.ours for driver in drivers.registered())
        return None if loaded and self.volume.main.aes_xts else False

    @property
    def partly_ours(self) -> bool | None:
        """Like `ours`, but one segment is enough."""
        return any(f"{drivers.MODULE}_" in name for name in self.drivers) or self.ours

    def uses(self, driver: str) -> bool:
        """Whether it is known to run on that driver, bare or inside essiv() or authenc()."""
        inside = re.compile(rf"(^|[(,]){re.escape(driver)}($|[,)])")
        return bool(self.drivers) and all(map(inside.search, self.drivers))


def survey(wanted: Sequence[Volume]) -> list[Sighting]:
    """Each volume as it is now, with its driver.  Leaves out any that has been closed."""
    if not wanted:
        return []
    try:
        with _listening() as heard:
            found = []
            for name in (volume.name for volume in wanted):
                volume, samples = volumes.read(name), heard()
                if volume:
                    found.append(interpret(volume, samples))
            return found
    except PermissionError:
        why = "the kernel forbids kprobes, as in a container or under lockdown=confidentiality"
    except OSError as error:
        why = f"the kernel offers no kprobe events ({error.strerror})"
    except ValueError as error:
        why = f"the kernel's type information, {BTF}, will not do: {error}"
    return [Sighting(volume, why_unknown=why) for volume in wanted]


def interpret(volume: Volume, samples: Sequence[tuple[str, str]]) -> Sighting:
    segments = volume.segments
    # A long table is asked for more than once, and the last answer is the whole one.
    names = [
        aead if (segment.option("integrity") or "").endswith(":aead") else skcipher
        for segment, (skcipher, aead) in zip(segments, samples[-len(segments) :])
        if segment.aes_xts == volume.main.aes_xts
    ]
    if len(samples) < len(segments) or not all(re.fullmatch(r"[!-~]+", name) for name in names):
        return Sighting(volume, why_unknown="the kprobe gave no answer: are kprobes switched off?")
    return Sighting(volume, tuple(dict.fromkeys(names)))


@functools.cache
def _definition() -> str:
    module = Path("/sys/module/dm_crypt/initstate").exists()  # or else it is built in
    wanted = ("dm_target", "crypt_config", "crypto_tfm", "crypto_alg", *HANDLES)
    try:
        files = [(BTF / name).read_bytes() for name in ("vmlinux", "dm_crypt")[: 1 + module]]
        at = btf.layouts(wanted, *files)
        config = f"+{at['dm_target']['private']}(%di)"
        handle = f"+0(+{at['crypt_config']['cipher_tfm']}({config}))"
        algorithms = [at[kind]["base"] + at["crypto_tfm"]["__crt_alg"] for kind in HANDLES]
        name = at["crypto_alg"]["cra_driver_name"]
    except FileNotFoundError as error:
        raise ValueError("it is missing; use a kernel with CONFIG_DEBUG_INFO_BTF") from error
    except KeyError as error:
        raise ValueError(f"it lacks the member {error}") from error
    fetches = " ".join(f"+{name}(+{algorithm}({handle})):string" for algorithm in algorithms)
    return f"p:{EVENT} {'dm_crypt:' if module else ''}crypt_status {fetches}"


@contextmanager
def _kprobe() -> Iterator[int]:
    """Define the probe, which does nothing until someone listens.  Yields its event's number."""
    definition = _definition()
    drivers.STATE.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        fcntl.flock(stack.enter_context((drivers.STATE / "probe.lock").open("w")), fcntl.LOCK_EX)

        # A tracefs that is attached nowhere: the machine need not have one, and gains none.
        context = syscall(Call.FSOPEN, b"tracefs", CLOEXEC)
        stack.callback(os.close, context)
        syscall(Call.FSCONFIG, context, FSCONFIG_CMD_CREATE, 0, 0, 0)
        mount = syscall(Call.FSMOUNT, context, CLOEXEC, 0)
        stack.callback(os.close, mount)

        # Not open(): truncating this file would delete everybody's probes.
        events = os.open("kprobe_events", os.O_WRONLY | os.O_APPEND, dir_fd=mount)
        stack.callback(os.close, events)

        def delete() -> None:
            with suppress(OSError):
                os.write(events, f"-:{EVENT}\n".encode())

        delete()  # one that a killed command left
        stack.callback(delete)
        os.write(events, f"{definition}\n".encode())
        yield int(Path(f"/proc/self/fd/{mount}/events/{EVENT}/id").read_text())


@contextmanager
def _listening() -> Iterator[Callable[[], list[tuple[str, str]]]]:
    """Yields a function that returns the names that the probe has fetched since its last call."""
    with ExitStack() as stack:
        event = stack.enter_context(_kprobe())
        request = ATTRIBUTES.pack(PERF_TYPE_TRACEPOINT, ATTRIBUTES.size, event, 1, PERF_SAMPLE_RAW)
        listener = syscall(Call.PERF_EVENT_OPEN, request, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)
        stack.callback(os.close, listener)
        ring = stack.enter_context(mmap.mmap(listener, mmap.PAGESIZE + RING))
        control = stack.enter_context(memoryview(ring).cast("Q"))

        def heard() -> list[tuple[str, str]]:
            head, tail = control[HEAD], control[TAIL]
            records = (ring[mmap.PAGESIZE :] * 2)[tail % RING :][: head - tail]
            control[TAIL] = head
            return list(_samples(records))

        yield heard


def _samples(records: bytes) -> Iterator[tuple[str, str]]:
    while records:
        kind, size = RECORD.unpack_from(records)
        raw, records = records[RECORD.size : size], records[size:]
        if kind == PERF_RECORD_SAMPLE:
            first, first_size, second, second_size = STRINGS.unpack_from(raw)
            skcipher, aead = raw[first:][:first_size], raw[second:][:second_size]
            yield skcipher.rstrip(b"\0").decode("latin-1"), aead.rstrip(b"\0").decode("latin-1")
