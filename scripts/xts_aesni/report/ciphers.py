# SPDX-License-Identifier: GPL-2.0-only
"""The cipher level: AES's modes against each other, through the kernel's crypto API."""

from itertools import product

from .. import output
from ..errors import Error
from ..measure.bench import Bench, Cipher
from ..measure.stats import mb_s, undisturbed
from .model import AES_BITS, MODES, OPS, SIZES, Fields

SAMPLES_PER_ROUND = 5


def measure(module: Bench, report: Fields) -> None:
    def cipher(mode: str, aes_bits: int) -> Cipher:
        if mode.startswith("xts-"):
            return Cipher(report["drivers"][mode.removeprefix("xts-")], 2 * aes_bits)
        return Cipher(f"{mode}(aes)", aes_bits, aead=mode in ("gcm", "ccm"))

    modes = [mode for mode in MODES if module.has(cipher(mode, 128))]
    if "ecb" not in modes:
        raise Error("the kernel has no ecb(aes) to serve as the baseline: use --only disk")
    report["skipped"] |= {m: f"the kernel has no {m}(aes)" for m in MODES if m not in modes}
    ciphers = {bits: [cipher(mode, bits) for mode in modes] for bits in AES_BITS}
    samples = report["rounds"] * SAMPLES_PER_ROUND

    report["keys"] = [
        {"mode": mode, "aes_bits": bits, "driver": timing.driver}
        | {"setup_ns": round(undisturbed(timing.ns), 1), "context_bytes": timing.context_bytes}
        for bits in AES_BITS
        for mode, timing in zip(modes, module.time(ciphers[bits], "setkey", samples))
    ]
    for bits, op, size in output.track("timing AES's modes", product(AES_BITS, OPS, SIZES)):
        timings = dict(zip(modes, module.time(ciphers[bits], op, samples, size)))
        for mode, timing in timings.items():
            ns, cycle_ns = undisturbed(timing.ns), undisturbed([1e9 / hz for hz in timing.hz])
            row = {"mode": mode, "aes_bits": bits, "direction": op, "bytes": size}
            row["mb_s"] = round(mb_s(size, ns), 2)
            row["cycles_per_byte"] = round(ns / cycle_ns / size, 3)
            row["share_of_ecb"] = round(undisturbed(timings["ecb"].ns) / ns, 3)
            report["ciphers"].append(row)
