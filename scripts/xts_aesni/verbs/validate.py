# SPDX-License-Identifier: GPL-2.0-only
"""Run NIST's XTSVS and ACVP files through the loaded driver.

  an XTSVS request, NAME.req     is answered in NAME.rsp
  an XTSVS response, NAME.rsp    is checked
  an ACVP prompt, NAME.json      is answered in NAME.response.json, or checked with --expected

Every case runs on every path, and a response is written only if all paths agree.
Cases that are not whole bytes count as unsupported, never as passed.

exit codes: 0 no mismatch, 1 a mismatch, 2 an error, 3 a file had no case that could run
"""

from __future__ import annotations

import argparse
import re
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from .. import files, output
from ..errors import Error, Exit
from ..kernel import afalg, drivers
from ..validate import acvp, runner, xtsvs
from ..validate.case import VectorFile

# NIST's largest set has 800 cases of at most 8 KiB: 26 MiB of hex, answers included.
MAX_FILE = 32 * files.MIB
MISMATCHES_SHOWN = 20  # for each file and driver; --json has them all


class FileResult(NamedTuple):
    path: Path
    vectors: VectorFile
    tallies: list[runner.DriverTally]
    response: Path | None

    @property
    def unsupported(self) -> Counter[str]:
        return Counter(case.unsupported for case in self.vectors.cases if case.unsupported)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="*", type=Path, help="up to 32 MiB each")
    parser.add_argument(
        "--registration",
        action="store_true",
        help="print the capabilities to register with NIST's ACVP server, as JSON",
    )
    parser.add_argument(
        "--driver", metavar="NAME", help="use this xts(aes) driver alone, such as xts_aesni_avx"
    )
    parser.add_argument(
        "--expected", metavar="FILE", type=Path, help="check one ACVP prompt against these results"
    )
    parser.add_argument(
        "--output-dir", metavar="DIR", type=Path, help="write responses here, not beside FILE"
    )
    output.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.registration == bool(args.files):
        raise Error("give either FILE or --registration: see `xts-aesni validate --help`")
    if args.registration:
        output.print_json(acvp.CAPABILITIES, versions=False)
        return Exit.OK
    if args.expected and len(args.files) > 1:
        raise Error("--expected goes with one prompt: give a single FILE")
    # Find every fault in the input before writing anything.
    inputs = {path: load(path, args.expected) for path in args.files}
    targets = response_paths(inputs, args.output_dir)

    results, unsaved = [], []
    with ExitStack() as stack:
        ciphers = [stack.enter_context(afalg.Xts(name)) for name in chosen_drivers(args.driver)]
        total = sum(not case.unsupported for vectors in inputs.values() for case in vectors.cases)
        advance = stack.enter_context(output.progress("validating", total * len(ciphers)))
        for path, vectors in inputs.items():
            tallies, answers = runner.run(vectors.cases, ciphers, advance)
            response = None
            if vectors.respond and answers and not any(tally.mismatches for tally in tallies):
                try:
                    save(targets[path], vectors.respond(answers))
                    response = targets[path]
                except Error as error:  # must not hide a mismatch in another file
                    unsaved.append(str(error))
            results.append(FileResult(path, vectors, tallies, response))

    (print_json if args.json else print_text)(results)
    for reason in unsaved:
        output.note(reason)
    if any(tally.mismatches for result in results for tally in result.tallies):
        return Exit.FINDING
    if unsaved:
        return Exit.ERROR
    for result in results:
        if sum(result.unsupported.values()) == len(result.vectors.cases):
            raise Error(f"{result.path}: every case is unsupported, so none ran", Exit.UNKNOWN)
    return Exit.OK


def load(path: Path, expected: Path | None = None) -> VectorFile:
    def text_of(source: Path) -> str:
        return files.decode(files.read(source, MAX_FILE, "a vector file"))

    text = text_of(path)
    if path.suffix.lower() == ".json" or re.match(r"\s*(\[\s*)?\{", text):
        return acvp.parse(path, text, (expected, text_of(expected)) if expected else None)
    if expected:
        raise Error(f"{path}: --expected is for ACVP prompts; an XTSVS .rsp is checked by itself")
    return xtsvs.parse(path, text)


def chosen_drivers(name: str | None) -> list[str]:
    if name:
        return [name]
    drivers.ours()  # says what to do if the module is not loaded
    return [driver.name for driver in drivers.registered() if driver.ours]


def response_paths(inputs: dict[Path, VectorFile], folder: Path | None) -> dict[Path, Path]:
    sources: dict[Path, Path] = {}
    for path, vectors in inputs.items():
        if not vectors.respond:
            continue
        if not folder and path.is_relative_to("/dev") and not path.suffix:
            raise Error(f"{path} is in no folder that could take its response: use --output-dir")
        target = (folder or path.parent) / (path.stem + vectors.response_suffix)
        if target in sources:
            raise Error(
                f"{sources[target]} and {path} would both be answered in {target}: "
                "run them one at a time, each with its own --output-dir"
            )
        sources[target] = path
    return {path: target for target, path in sources.items()}


def save(path: Path, response: bytes) -> None:
    """A second run finds its own response.  Any other file may be NIST's, and must stay."""
    try:
        same_size = path.is_file() and path.stat().st_size == len(response)
        if same_size and path.read_bytes() == response:
            return
        with suppress(FileExistsError):  # if it is no folder, the next step says so
            path.parent.mkdir(parents=True)
        files.write(path, response)
    except FileExistsError:
        raise Error(f"{path} exists and differs: move it, or use --output-dir") from None
    except OSError as error:
        raise Error(f"cannot write {path} ({error.strerror}): use --output-dir") from error


def print_json(results: list[FileResult]) -> None:
    def of_tally(tally: runner.DriverTally) -> object:
        mismatches = [mismatch._asdict() for mismatch in tally.mismatches]
        return {**tally._asdict(), "failed": len(mismatches), "mismatches": mismatches}

    def of_result(result: FileResult) -> object:
        return {
            "file": str(result.path),
            "format": result.vectors.format,
            "cases": len(result.vectors.cases),
            "response": str(result.response) if result.response else None,
            "drivers": [of_tally(tally) for tally in result.tallies],
        }

    output.print_json({"files": [of_result(result) for result in results]})


def print_text(results: list[FileResult]) -> None:
    counts = ("Passed", "Answered", "Failed", "Unsupported")
    rows = [
        (result.path, t.driver, t.passed, t.answered, len(t.mismatches), t.unsupported)
        for result in results
        for t in result.tallies
    ]
    output.print_table(("File", "Driver", *counts), rows, right=counts)

    for result in results:
        lines = []
        for tally in result.tallies:
            for case, problem in tally.mismatches[:MISMATCHES_SHOWN]:
                lines.append(f"MISMATCH in {case} on {tally.driver}: {problem}")
            if (more := len(tally.mismatches) - MISMATCHES_SHOWN) > 0:
                lines.append(f"{more} more on {tally.driver}, which --json lists")
        lines += [f"{count} unsupported: {why}" for why, count in result.unsupported.items()]
        if result.response:
            gaps = ", without the unsupported cases' answers" if result.unsupported else ""
            lines.append(f"response in {result.response}{gaps}")
        elif result.vectors.respond:
            lines.append("no response written")
        for line in lines:
            print(output.printable(f"{result.path}: {line}"))
