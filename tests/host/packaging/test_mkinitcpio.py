# SPDX-License-Identifier: GPL-2.0-only
"""Our drop-in adds to the owner's settings, however those were written."""

import subprocess

import pytest

from support import TOP

# mkinitcpio splits a setting into words only if it is no array.
SHOW = """
set -f
for name in MODULES BINARIES HOOKS; do
    declare -n value=$name
    [[ ${value@a} = *a* ]] || value=($value)
    (IFS=,; echo "${value[*]}")
done
"""


@pytest.mark.parametrize("end", ["\n", "", " # a comment"])
@pytest.mark.parametrize("form", ["({})", '"{}"', '"\n\t{}\n"'])
@pytest.mark.parametrize(
    "modules, binaries, hooks, expected",
    [
        ("vmd nvme", "btrfs zfs", "systemd", "vmd,nvme,xts_aesni? btrfs,zfs,sh systemd"),
        ("", "btrfs", "base encrypt", "xts_aesni? btrfs base,encrypt"),
    ],
)
def test_the_owners_settings_stay(end, form, modules, binaries, hooks, expected):
    values = {"MODULES": modules, "BINARIES": binaries, "HOOKS": hooks}
    owners = "\n".join(f"{name}={form.format(words)}" for name, words in values.items()) + end
    script = "set -e\n" + owners + (TOP / "packaging/mkinitcpio.conf").read_text() + SHOW
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == expected.split()
