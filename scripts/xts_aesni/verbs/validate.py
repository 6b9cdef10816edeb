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
from typing import Any

from .. import files, output
from ..errors import Error, Exit
from ..kernel import afalg, drivers
from ..output import say
from ..validate import acvp, runner, xtsvs
from ..validate.case import VectorFile

# NIST's largest set has 800 cases of at most 8 KiB: 26 MiB of hex, answers included.
MAX_FILE = 32 * files.MIB
MISMATCHES_SHOWN = 20  # for each file and driver; --json has them all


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

    results: list[dict[str, Any]] = []
    unsaved = []
    with ExitStack() as stack:
        links = {name: stack.enter_context(afalg.transform(name)) for name in chosen(args.driver)}
        for path, vectors in inputs.items():
            tallies, answers = runner.run(vectors.cases, links)
            response = None
            if vectors.respond and answers and not any(tally["failed"] for tally in tallies):
                try:
                    save(targets[path], vectors.respond(answers))
                    response = str(targets[path])
                except Error as error:  # must not hide a mismatch in another file
                    unsaved.append(str(error))
            about = {"file": str(path), "format": vectors.format, "cases": len(vectors.cases)}
            results.append({**about, "response": response, "drivers": tallies})

    if args.json:
        output.print_json({"files": results})
    else:
        show(results, inputs)
    for reason in unsaved:
        output.note(reason)
    if any(tally["failed"] for result in results for tally in result["drivers"]):
        return Exit.FINDING
    for path, vectors in inputs.items():
        if not unsaved and all(case.unsupported for case in vectors.cases):
            raise Error(f"{path}: every case is unsupported, so none ran", Exit.UNKNOWN)
    return Exit.ERROR if unsaved else Exit.OK


def load(path: Path, expected: Path | None = None) -> VectorFile:
    def text_of(source: Path) -> str:
        return files.decode(files.read(source, MAX_FILE, "a vector file"))

    text = text_of(path)
    if path.suffix.lower() == ".json" or re.match(r"\s*(\[\s*)?\{", text):
        return acvp.parse(path, text, (expected, text_of(expected)) if expected else None)
    if expected:
        raise Error(f"{path}: --expected is for ACVP prompts; an XTSVS .rsp is checked by itself")
    return xtsvs.parse(path, text)


def chosen(name: str | None) -> list[str]:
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


def show(results: list[dict[str, Any]], inputs: dict[Path, VectorFile]) -> None:
    headers = ("File", "Driver", "Passed", "Answered", "Failed", "Unsupported")
    rows = [{**result, **tally} for result in results for tally in result["drivers"]]
    output.print_table(headers, ([row[h.lower()] for h in headers] for row in rows), headers[2:])

    for result, (path, vectors) in zip(results, inputs.items()):
        for tally in result["drivers"]:
            for one in tally["mismatches"][:MISMATCHES_SHOWN]:
                say(f"{path}: MISMATCH in {one['case']} on {tally['driver']}: {one['problem']}")
            if (more := tally["failed"] - MISMATCHES_SHOWN) > 0:
                say(f"{path}: {more} more on {tally['driver']}, which --json lists")
        unsupported = Counter(case.unsupported for case in vectors.cases if case.unsupported)
        say(*(f"{path}: {count} unsupported: {why}" for why, count in unsupported.items()))
        if result["response"]:
            gaps = ", without the unsupported cases' answers" if unsupported else ""
            say(f"{path}: response in {result['response']}{gaps}")
        elif vectors.respond:
            say(f"{path}: no response written")
