# SPDX-License-Identifier: GPL-2.0-only
"""The cipher level: AES's modes against each other, through the kernel's crypto API."""

import itertools

from ..errors import Error
from ..measure.bench import Bench, Cipher
from ..measure.stats import mb_s, undisturbed
from ..output import Advance
from .model import AES_BITS, MODES, OPS, SIZES, CipherRow, Figures, KeyRow

SAMPLES_PER_ROUND = 5
JOB_SECONDS = 0.05  # a round of one job, roughly


def seconds(rounds: int) -> float:
    return len(AES_BITS) * len(OPS) * len(SIZES) * JOB_SECONDS * rounds


def _cipher(mode: str, aes_bits: int, drivers: dict[str, str]) -> Cipher:
    if mode.startswith("xts-"):
        return Cipher(drivers[mode.removeprefix("xts-")], 2 * aes_bits)
    return Cipher(f"{mode}(aes)", aes_bits, aead=mode in ("gcm", "ccm"))


def measure(module: Bench, report: Figures, advance: Advance) -> None:
    modes = [mode for mode in MODES if module.has(_cipher(mode, 128, report["drivers"]))]
    if "ecb" not in modes:
        raise Error("the kernel has no ecb(aes) to serve as the baseline: use --only disk")
    report["skipped"] |= {m: f"the kernel has no {m}(aes)" for m in MODES if m not in modes}
    samples = report["rounds"] * SAMPLES_PER_ROUND

    for bits in AES_BITS:
        ciphers = [_cipher(mode, bits, report["drivers"]) for mode in modes]
        for mode, timing in zip(modes, module.time(ciphers, "setkey", samples)):
            report["keys"].append(
                KeyRow(
                    mode=mode,
                    aes_bits=bits,
                    driver=timing.driver,
                    setup_ns=round(undisturbed(timing.ns), 1),
                    context_bytes=timing.context_bytes,
                )
            )

        for op, size in itertools.product(OPS, SIZES):
            advance(0, f"AES-{bits}, {op}ing {size} bytes")
            timings = dict(zip(modes, module.time(ciphers, op, samples, size)))
            for mode, timing in timings.items():
                ns = undisturbed(timing.ns)
                cycle_ns = undisturbed([1e9 / hz for hz in timing.hz])
                report["ciphers"].append(
                    CipherRow(
                        mode=mode,
                        aes_bits=bits,
                        direction=op,
                        bytes=size,
                        mb_s=round(mb_s(size, ns), 2),
                        cycles_per_byte=round(ns / cycle_ns / size, 3),
                        share_of_ecb=round(undisturbed(timings["ecb"].ns) / ns, 3),
                    )
                )
            advance(JOB_SECONDS * report["rounds"])
