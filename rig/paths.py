# SPDX-License-Identifier: GPL-2.0-only
"""Each path, and the flags in /proc/cpuinfo that it takes.

Tests ask this what to expect: asking the driver would repeat its mistakes.
"""

PATHS = {
    "sse": {"aes", "ssse3"},
    "avx": {"aes", "avx"},
    "vaes256": {"vaes", "avx2"},
    "vaes512": {"vaes", "avx512f", "avx512bw", "avx512_vbmi2", "vpclmulqdq"},
}
