# SPDX-License-Identifier: GPL-2.0-only
"""LUKS headers, and the one way to unlock them."""
