# SPDX-License-Identifier: GPL-2.0-only
"""The parts of `xts-aesni report`.  Measuring fills in model.FIGURES, and showing reads it."""
