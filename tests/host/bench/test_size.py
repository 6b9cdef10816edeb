# SPDX-License-Identifier: GPL-2.0-only
# tier: test
"""The module stays small."""

import subprocess


def test_code_and_tables_are_under_96_kib():
    subprocess.run(["scripts/build-modules", "7.3"], check=True)
    sizes = subprocess.check_output(["size", "build/7.3/xts_aesni.ko"], text=True)
    assert 0 < int(sizes.splitlines()[1].split()[0]) < 96 * 1024
