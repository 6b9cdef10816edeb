# SPDX-License-Identifier: GPL-2.0-only
"""What `run` and `mutate` share: the toolbox, the module, and worker processes."""

import gc
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
KERNELS = "6.1", "6.12", "7.3"


def add_arguments(parser):
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--kernel", choices=KERNELS, default="6.12", help="build for this (6.12)")
    source.add_argument(
        "--module", type=Path, metavar="FILE", help="take this xts_aesni.ko instead"
    )


def enter_toolbox(args, *sets):
    """Start again in the toolbox, unless this is it.  Return the module's file."""
    if args.module and not args.module.is_file():
        sys.exit(f"{args.module} is not a file")
    if not os.environ.get("XTS_AESNI_TOOLBOX"):
        module = []
        if args.module:
            # The toolbox sees little but the checkout.
            copy = TOP / "build/proof/given.ko"
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(args.module.read_bytes())
            module = ["--module", copy]
        toolbox, sets = TOP / "scripts/toolbox", ",".join(["proof", f"linux-{args.kernel}", *sets])
        os.execv(toolbox, [toolbox, sets, Path(sys.argv[0]).resolve(), *sys.argv[1:], *module])
    if not args.module and subprocess.run([TOP / "scripts/build-modules", args.kernel]).returncode:
        sys.exit(2)
    return args.module or TOP / "build" / args.kernel / "xts_aesni.ko"


_jobs = []


def _do(index):
    # Nearly all that a job makes is remembered, so collecting would only cost time.
    gc.disable()
    return _jobs[index]()


def in_parallel(jobs):
    """Yield each function's result, in order.  A process apiece gives their memory back."""
    _jobs[:] = jobs
    sys.stdout.flush()
    with multiprocessing.get_context("fork").Pool(
        os.process_cpu_count(), maxtasksperchild=1
    ) as pool:
        yield from pool.imap(_do, range(len(_jobs)))
