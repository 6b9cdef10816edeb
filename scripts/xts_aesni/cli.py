# SPDX-License-Identifier: GPL-2.0-only
"""Find the verb, run it, and turn whatever happens into an exit code."""

import argparse
import importlib
import os
import pkgutil
import sys
from contextlib import nullcontext
from typing import NoReturn

from . import memory, output, signals, verbs
from .errors import Error, Exit
from .kernel import drivers

DESCRIPTION = "Inspect, measure and validate xts_aesni, the XTS-AES driver for Linux on x86-64."
EPILOG = """\
`xts-aesni VERB --help` describes a verb.

exit codes: 0 fine, 1 a finding or a mismatch, 2 an error or bad usage,
            3 unknown, 130 interrupted"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}: see `{self.prog} --help`")


def build_parser(wanted: str | None = None) -> Parser:
    """The parser for the wanted verb alone, which spares importing the rest, or else for all."""
    layout = argparse.RawDescriptionHelpFormatter
    parser = Parser("xts-aesni", description=DESCRIPTION, epilog=EPILOG, formatter_class=layout)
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
        build_parser().print_help(sys.stderr)
        return Exit.ERROR
    args = build_parser(argv[0]).parse_args(argv)
    drivers.restore_after_kill()
    verb = args.verb_module
    with memory.guarded() if getattr(verb, "HOLDS_KEYS", False) else nullcontext():
        code = int(verb.run(args))
    sys.stdout.flush()  # a full disk is an error too
    return code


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
    except BrokenPipeError:
        # The reader has left.  Keep Python from complaining as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        output.note(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0]
        output.note(f"Python's {library} is missing: install the package python3-{library}")
    except Exception:
        # A bug.  Python would exit with 1, which monitoring reads as a finding.
        sys.excepthook(*sys.exc_info())
    return Exit.ERROR
