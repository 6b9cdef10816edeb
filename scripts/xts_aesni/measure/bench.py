# SPDX-License-Identifier: GPL-2.0-only
"""Time drivers inside the kernel, with the module that bench/module/ builds."""

import errno
import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from .. import system
from ..errors import Error, Exit, Unavailable
from ..kernel.journal import MACHINE

MODULE = "xts_aesni_bench"
DEVICE = Path("/dev") / MODULE
# `make -C bench/module` leaves a link here.  It comes before modprobe's, as it matches this code.
BUILT = Path(__file__).with_name(f"{MODULE}.ko")
MAX_ROUNDS = 1000

REMEDY = (
    "install this kernel's headers and reinstall xts-aesni-tools, "
    "or in a checkout run `make -C bench/module`; under Secure Boot, sign it too"
)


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

    def ask(self, words: Sequence[str]) -> str:
        """Run a job, and return its reply."""
        try:
            self._device.write(" ".join(words).encode())
        except OSError as error:
            raise _explain(error, self._device.readall().decode()) from error
        return self._device.readall().decode()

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
        return parse(self.ask(words))

    def has(self, cipher: Cipher) -> bool:
        try:
            self.time([cipher], "encrypt", rounds=0)
        except Unavailable:
            return False
        return True


def lines(reply: str, kind: str) -> list[list[str]]:
    """The fields of each line of that kind."""
    return [words[1:] for words in map(str.split, reply.splitlines()) if words[0] == kind]


def time_of_one(ns: int, count: int) -> float:
    if not ns:
        raise Error("the kernel's clock is too coarse: choose another clocksource")
    return ns / count


def parse(reply: str) -> list[Timing]:
    cpus = sum(int(count) for (count,) in lines(reply, "cpus"))  # none, if nothing was timed
    timings = [
        Timing(driver, int(context), cpus, [], [])
        for _, driver, _, context in lines(reply, "cipher")
    ]
    for index, count, ns, khz in lines(reply, "sample"):
        timings[int(index)].ns.append(time_of_one(int(ns), int(count)))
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
    with MACHINE.locked(), ExitStack() as stack:
        if not DEVICE.exists():
            stack.enter_context(MACHINE.finally_(system.unload, MODULE))
            _load()
        yield Bench(stack.enter_context(io.FileIO(DEVICE, "r+")))


def _load() -> None:
    commands = [("modprobe", MODULE)]
    if BUILT.exists():
        needs = system.run("modinfo", "--field=depends", str(BUILT), check=False).stdout.strip()
        system.run("modprobe", "--all", *needs.split(","), check=False)
        commands.insert(0, ("insmod", str(BUILT)))
    said = []
    for command in commands:
        if not (result := system.run(*command, check=False)).returncode:
            return
        said.append(system.complaint(result))
    raise Unavailable(f"{MODULE} does not load ({'; '.join(said)}): {REMEDY}")
