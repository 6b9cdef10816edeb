# SPDX-License-Identifier: GPL-2.0-only
"""Lockdown lasts until the next boot."""

from pathlib import Path

import pytest

from support.guest import sh
from support.lab import ours

pytestmark = pytest.mark.own_boot

LOCKDOWN = Path("/sys/kernel/security/lockdown")


def test_secure_boots_lockdown_tells_and_confidentiality_does_not(lab, command):
    lab.plain("data")
    sh(f"mount -t securityfs none {LOCKDOWN.parent}")

    LOCKDOWN.write_text("integrity")
    result = command("status --json")
    assert (result.code, result.volume("data")["driver"]) == (0, ours())

    LOCKDOWN.write_text("confidentiality")
    result = command("status --json")
    assert (result.code, result.volume("data")["driver"]) == (3, "unknown")
    assert "lockdown" in result.err
