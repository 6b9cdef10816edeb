# SPDX-License-Identifier: GPL-2.0-only
"""The parts of scripts/build-modules, scripts/vm and scripts/run-tests."""
