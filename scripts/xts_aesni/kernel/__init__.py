# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's interfaces: crypto drivers, netlink, AF_ALG, the device mapper, loop and BTF."""
