# SPDX-License-Identifier: GPL-2.0-only
"""Build the driver, and the modules of each DIR that has a Kbuild, into build/KERNEL/."""

import argparse
from pathlib import Path

from . import kernels, modules
from .common import enter_toolbox, launch


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", choices=kernels.SETS)
    parser.add_argument("folders", nargs="*", type=Path, metavar="DIR")
    args = parser.parse_args()
    enter_toolbox([kernels.SETS[args.kernel]])
    modules.build(kernels.find(args.kernel), args.folders)
    return 0


if __name__ == "__main__":
    launch(main, "scripts/build-modules")
