# SPDX-License-Identifier: GPL-2.0-only
"""The xts-aesni command: one file per verb in verbs/, and what the verbs share."""
