# SPDX-License-Identifier: GPL-2.0-only
"""IEEE 1619's XML key backup, and the way from a LUKS volume to one and back to the data."""
