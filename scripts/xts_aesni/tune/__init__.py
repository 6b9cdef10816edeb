# SPDX-License-Identifier: GPL-2.0-only
"""The parts of `xts-aesni tune`: measure some setups, choose one, make the change, make it last."""
