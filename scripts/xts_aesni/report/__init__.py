# SPDX-License-Identifier: GPL-2.0-only
"""The parts of `xts-aesni report`.  Measuring fills in a model.Report, and showing reads it."""
