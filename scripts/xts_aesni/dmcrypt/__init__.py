# SPDX-License-Identifier: GPL-2.0-only
"""Open dm-crypt volumes: list them, learn their drivers, move them and check them."""
