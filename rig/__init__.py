# SPDX-License-Identifier: GPL-2.0-only
"""What builds, boots, lints and tests the project.  scripts/ has the doors to it."""
