# SPDX-License-Identifier: GPL-2.0-only
"""What scripts/vm makes of a console."""

import pytest

from rig.common import RigError
from rig.console import judge

GOOD = """\
[    4.1] xts_aesni: loading out-of-tree module taints kernel.\r
[    5.0] vm-report: paths avx sse\r
[    5.1] vm-report: tainted 12288\r
[    5.2] vm-report: status 0\r
"""


def test_the_status_is_the_commands():
    assert judge(GOOD, ["sse", "avx"], timed_out=False) == 0
    assert judge(GOOD.replace("status 0", "status 4"), [], timed_out=False) == 4


@pytest.mark.parametrize(
    "line",
    [
        "WARNING: CPU: 0 PID: 1 at arch/x86/kernel/fpu/core.c:425",
        "BUG: KASAN: slab-out-of-bounds in xts_aesni_crypt",
        "BUG: sleeping function called from invalid context",
        "alg: skcipher: xts_aesni_sse encryption test failed (wrong result) on test vector 0",
    ],
)
def test_a_warning_fails_the_run(line):
    with pytest.raises(RigError, match="logged a warning") as error:
        judge(f"[    4.0] {line}\n{GOOD}", [], timed_out=False)
    assert line in str(error.value)


@pytest.mark.parametrize(
    "console, expected, timed_out, reason",
    [
        ("", [], False, "did not run"),
        (GOOD.replace("status", "other"), [], False, "did not run"),
        (GOOD, [], True, "timed out"),
        (GOOD, ["sse", "vaes256"], False, "did not register: vaes256"),
        (GOOD.replace("12288", "12800"), [], False, "tainted"),
    ],
)
def test_other_guards(console, expected, timed_out, reason):
    with pytest.raises(RigError, match=reason):
        judge(console, expected, timed_out)
