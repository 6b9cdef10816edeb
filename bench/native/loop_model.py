# SPDX-License-Identifier: GPL-2.0-only
"""Model our main loops and stock's with llvm-mca, for CPUs that are not at hand."""

import argparse
import re
import subprocess

import cases
from xts_aesni.output import print_table

ITERATIONS = 200
# llvm-mca's name for a CPU, our path there, stock's, and the blocks in a vector.
# On Intel, avx runs its second loop, which main_loop() does not find.
MODELS = (
    ("znver1", "avx", "aesni_avx", 1),
    ("znver2", "avx", "aesni_avx", 1),
    ("znver3", "vaes256", "vaes_avx2", 2),
    ("alderlake", "vaes256", "vaes_avx2", 2),
    ("znver4", "vaes512", "vaes_avx512", 4),
    ("sapphirerapids", "vaes512", "vaes_avx512", 4),
)


def main_loop(function: str) -> list[str]:
    """The first loop that has more than one vector in flight, as AES-256 runs it."""
    listing = subprocess.check_output(
        ["objdump", f"--disassemble={function}", "--no-show-raw-insn", cases.MEASURE],
        text=True,
    )
    code = [(int(at, 16), text) for at, text in re.findall(r"^ +(\w+):\t([^#\n]*)", listing, re.M)]
    for end, text in code:
        if jump := re.match(r"j\w+ +(\w+) ", text):
            start = int(jump[1], 16)
            body = [line for at, line in code if start <= at <= end and not line.startswith("j")]
            if sum("aesenclast" in line for line in body) > 1:
                return body
    raise LookupError(f"{function} has no main loop")


def cycles_per_block(function: str, cpu: str, lanes: int) -> float:
    loop = main_loop(function)
    summary = subprocess.check_output(
        ["llvm-mca-19", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"],
        input="\n".join(loop),
        text=True,
    )
    blocks = ITERATIONS * lanes * sum("aesenclast" in line for line in loop)
    return int(re.findall(r"Total Cycles: +(\d+)", summary)[0]) / blocks


def main() -> None:
    argparse.ArgumentParser("model", description=__doc__).parse_args()
    cases.build()

    rows = []
    for cpu, path, stock_path, lanes in MODELS:
        ours = cycles_per_block(f"xts_aesni_encrypt_{path}", cpu, lanes)
        stock = cycles_per_block(f"new_aes_xts_encrypt_{stock_path}", cpu, lanes)
        rows.append([cpu, path, f"{ours:.2f}", f"{stock:.2f}", f"{stock / ours:.2f}x"])
    print("Modelled, not measured: AES-256 main loop, cycles per block\n")
    print_table(["model", "path", "ours", "stock", "ratio"], rows, ["ours", "stock", "ratio"])


cases.launch(main)
