# SPDX-License-Identifier: GPL-2.0-only
"""The native benchmark's results as text."""

from cases import HEADLINE, LIBRARIES, SECTORS, Job, JobCost, JobCosts
from xts_aesni.output import print_table

# In either driver a request is one indirect call and five returns.
THUNKS_PER_REQUEST = 6


def label(case: Job) -> str:
    if case.operation == "setkey":
        return f"AES-{case.aes_bits} key setup"
    notes = " seq" if case.sectors == "consecutive" else ""
    notes += " DRAM" if case.memory == "dram" else ""
    return f"AES-{case.aes_bits} {case.operation[:3]} {case.bytes}{notes}"


def cost(result: JobCost, name: str) -> str:
    cycles = result.cycles[name]
    if not result.case.bytes:
        return f"{cycles:.0f}" if cycles else ""
    return f"{cycles / result.case.bytes:.3f}"


def print_everything(report: JobCosts) -> None:
    names = list(report.results[0].cycles)
    print("\nEvery contender, in cycles per byte (key setup: per key)\n")
    drivers = [[n for n in names if n.startswith(prefix)] for prefix in ("linux", "xts_aesni")]
    for family in (["limit", *LIBRARIES], *drivers):
        rows = [[label(r.case), *(cost(r, name) for name in family)] for r in report.results]
        print_table(["", *family], rows, right=family)
        print()


def mitigated_ratio(report: JobCosts, result: JobCost) -> float:
    added = THUNKS_PER_REQUEST * result.cycles["thunk"]
    return (result.cycles[report.stock] + added) / (result.cycles[report.ours] + added)


def print_summary(report: JobCosts) -> None:
    ratio = {result.case: result.ratio for result in report.results}
    print(
        f"Encrypting cached data with AES-256, {report.ours} has {ratio[SECTORS]:.2f} times the "
        f"speed of\n{report.stock} on consecutive 512-byte sectors, and {ratio[HEADLINE]:.2f} on "
        "4096-byte ones.\nThat is the cipher alone: `make bench-disk` shows what a disk gains.\n"
    )
    print("In cycles per byte\n")
    headers = ["ours", "stock", "ratio", "passes", "thunks", "libs", "limit"]
    rows = []
    for result in report.results:
        ours = result.cycles[report.ours]
        rows.append(
            [
                label(result.case),
                cost(result, report.ours),
                cost(result, report.stock),
                f"{result.ratio:.2f}x",
                "{:.2f}-{:.2f}".format(*result.ratio_range),
                f"{mitigated_ratio(report, result):.2f}x" if 0 < result.case.bytes <= 4096 else "",
                f"{min(result.cycles[name] for name in LIBRARIES) / ours:.2f}x",
                f"{result.cycles['limit'] / ours:.0%}" if result.case.bytes else "",
            ]
        )
    print_table(["", *headers], rows, right=headers)
    print(
        "\nOurs and stock are their assembly alone; libraries are called through their APIs.\n"
        "seq: a long run of consecutive sectors.  DRAM: out of place, on cold pages.\n"
        "ratio: our speed over stock's in the quietest pass.  passes: its range in all.\n"
        f"thunks: the ratio modelled for a mitigated kernel, {THUNKS_PER_REQUEST} thunks of "
        f"{report.results[0].cycles['thunk']:.0f} cycles a request.\n"
        "libs: our speed over the fastest of OpenSSL, libgcrypt and wolfCrypt.\n"
        "limit: our share of what the AES units can do with nothing else to do."
    )
