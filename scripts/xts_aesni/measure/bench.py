# SPDX-License-Identifier: GPL-2.0-only
"""Time drivers inside the kernel, with the module that bench/module/ builds."""

import errno
import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from .. import signals, system
from ..errors import Error, Exit, Unavailable
from ..kernel import drivers

MODULE = "xts_aesni_bench"
DEVICE = Path("/dev") / MODULE
SOURCE = Path(__file__).resolve().parents[3] / "bench" / "module"
MAX_ROUNDS = 1000


class Cipher(NamedTuple):
    name: str  # of a driver, or of an algorithm
    key_bits: int
    aead: bool = False


class Timing(NamedTuple):
    """What the kernel measured for one cipher.  The lists have an entry for each round."""

    driver: str
    context_bytes: int
    cpus: int
    ns: list[float]  # for one request or key; on several CPUs, the time between completions
    hz: list[float]  # the core's clock


class Bench:
    def __init__(self, device: io.FileIO) -> None:
        self._device = device

    def time(
        self,
        ciphers: Sequence[Cipher],
        op: str,
        rounds: int,
        size: int = 4096,
        shape: str = "consecutive",
        in_place: bool = False,
        all_cpus: bool = False,
    ) -> list[Timing]:
        """Check the ciphers' output, then time `op` on each in turn, `rounds` times over."""
        words = [f"{'aead' if c.aead else 'skcipher'}={c.key_bits // 8}:{c.name}" for c in ciphers]
        words += [f"op={op}", f"rounds={rounds}", f"size={size}", f"shape={shape}"]
        words += [f"in_place={in_place:d}", f"all_cpus={all_cpus:d}"]
        try:
            self._device.write(" ".join(words).encode())
        except OSError as error:
            raise _explain(error, self._device.readall().decode()) from error
        return parse(self._device.readall().decode())

    def has(self, cipher: Cipher) -> bool:
        try:
            self.time([cipher], "encrypt", rounds=0)
        except Unavailable:
            return False
        return True


def parse(reply: str) -> list[Timing]:
    timings: list[Timing] = []
    for line in reply.splitlines():
        match line.split():
            case ["cipher", _, driver, _, context]:
                timings.append(Timing(driver, int(context), 0, [], []))
            case ["cpus", cpus]:
                timings = [timing._replace(cpus=int(cpus)) for timing in timings]
            case ["sample", index, count, ns, khz]:
                if int(ns) == 0:
                    raise Error("the kernel's clock is too coarse: choose another clocksource")
                timings[int(index)].ns.append(int(ns) / int(count))
                timings[int(index)].hz.append(int(khz) * 1e3)
    return timings


def _explain(error: OSError, reply: str) -> Error:
    reason = reply.partition("error ")[2].strip()
    if error.errno == errno.EBADMSG:
        return Error(f"{reason}: trust it with no data, and report this as a bug", Exit.FINDING)
    if error.errno == errno.ENOENT:
        return Unavailable(reason)
    return Error(f"{reason or 'the benchmark failed'} ({error.strerror})")


@contextmanager
def loaded() -> Iterator[Bench]:
    """Open the module.  If that takes loading it, unload it afterwards."""
    with drivers.exclusive(), ExitStack() as stack:
        with signals.uninterrupted():
            if not DEVICE.exists():
                _load()
                stack.callback(system.unload, MODULE)
        yield Bench(stack.enter_context(io.FileIO(DEVICE, "r+")))


def _load() -> None:
    # A checkout's own build comes first, as it matches this code.
    built = SOURCE / f"{MODULE}.ko"
    complaint = None
    if built.exists():
        needs = system.run("modinfo", "--field=depends", str(built), check=False).stdout.strip()
        if needs:
            system.run("modprobe", "--all", *needs.split(","), check=False)
        result = system.run("insmod", str(built), check=False)
        if result.returncode == 0:
            return
        complaint = system.complaint(result)

    result = system.run("modprobe", MODULE, check=False)
    if result.returncode == 0:
        return
    if "not found" not in result.stderr:
        complaint = system.complaint(result)

    if SOURCE.is_dir():
        remedy = f"build it for this kernel with `make -C {SOURCE}`"
    else:
        remedy = "install this kernel's headers, and reinstall xts-aesni-tools"
    if complaint:
        raise Unavailable(
            f"{MODULE} does not load ({complaint}): {remedy}; under Secure Boot, sign it too"
        )
    raise Unavailable(f"the module {MODULE} is missing: {remedy}")
