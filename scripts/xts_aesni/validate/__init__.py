# SPDX-License-Identifier: GPL-2.0-only
"""NIST's validation files for XTS-AES: one module for each format, and one that runs cases."""
