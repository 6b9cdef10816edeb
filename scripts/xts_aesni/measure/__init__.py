# SPDX-License-Identifier: GPL-2.0-only
"""Timing drivers, and what the figures mean."""
