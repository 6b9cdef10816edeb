# SPDX-License-Identifier: GPL-2.0-only
"""What tests share."""

from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
LAUNCHER = TOP / "scripts/xts-aesni"
