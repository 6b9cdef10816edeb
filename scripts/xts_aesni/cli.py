# SPDX-License-Identifier: GPL-2.0-only
"""Find the verb, run it, and turn whatever happens into an exit code."""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import sys
import traceback
from contextlib import nullcontext
from typing import Any, NoReturn

from . import memory, output, signals, verbs, version
from .errors import Error, Exit, explain
from .kernel import journal, waiting

DESCRIPTION = "Inspect, measure and validate xts_aesni, the XTS-AES driver for Linux on x86-64."
EPILOG = """\
`xts-aesni VERB --help` describes a verb.

exit codes: 0 fine, 1 a finding or a mismatch, 2 an error or bad usage,
            3 unknown, 130 interrupted"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}: see `{self.prog} --help`")

    def _print_message(self, message: str, file: object = None) -> None:
        """The help or the version.  argparse would not tell us if it was lost."""
        output.write(message)

    def parse_known_args(self, *args: Any, **more: Any) -> Any:
        """argparse would hand unknown options up to the top, whose help knows nothing of them."""
        known, unknown = super().parse_known_args(*args, **more)
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        return known, unknown


def build_parser(wanted: str | None = None) -> Parser:
    """The parser for the wanted verb alone, which spares importing the rest, or else for all."""
    layout = argparse.RawDescriptionHelpFormatter
    parser = Parser("xts-aesni", description=DESCRIPTION, epilog=EPILOG, formatter_class=layout)
    parser.add_argument("--version", action="version", version=version.text())
    choices = parser.add_subparsers(title="verbs", metavar="VERB", required=True)
    names = [module.name for module in pkgutil.iter_modules(verbs.__path__)]
    for name in [wanted] if wanted in names else names:
        verb = importlib.import_module(f"{verbs.__name__}.{name}")
        text = verb.__doc__ or ""
        subparser = choices.add_parser(
            str(name),
            help=text.partition("\n")[0],
            description=text,
            formatter_class=layout,
            allow_abbrev=False,  # or each new option could break somebody's script
        )
        subparser.set_defaults(verb_module=verb)
        verb.configure(subparser)
    return parser


def dispatch(argv: list[str]) -> int:
    if not argv:
        sys.stderr.write(build_parser().format_help())
        return Exit.ERROR
    args = build_parser(argv[0]).parse_args(argv)
    waiting.configure(args)
    journal.recover()
    verb = args.verb_module
    with memory.guarded() if getattr(verb, "HOLDS_KEYS", False) else nullcontext():
        return int(verb.run(args))


def main(argv: list[str]) -> int:
    signals.install()
    try:
        return dispatch(argv)
    except Error as error:
        output.note(str(error))
        return error.code
    except KeyboardInterrupt:
        output.note("interrupted")
        return Exit.INTERRUPTED
    except output.Lost:
        pass
    except Exception as error:  # Python would exit with 1, which monitoring reads as a finding
        if sys.flags.dev_mode:
            traceback.print_exc()
        output.note(_unexpected(error))
    return Exit.ERROR


def _unexpected(error: Exception) -> str:
    if isinstance(error, OSError):
        return explain(error)
    if isinstance(error, MemoryError):
        return "out of memory: free some, or raise this command's limit"
    if isinstance(error, ModuleNotFoundError):
        library = str(error.name).partition(".")[0]
        return f"Python's {library} is missing: install the package python3-{library}"
    # Not its text, which could quote a key.
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"internal error ({type(error).__name__} in {os.path.basename(place.filename)}, line "
        f"{place.lineno}): please report it; PYTHONDEVMODE=1 shows more"
    )
