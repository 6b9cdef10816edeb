# SPDX-License-Identifier: GPL-2.0-only
"""Each file here is a verb, named after the file.  It has:

- a docstring: the first line goes in the list of verbs, and the whole in the verb's --help;
- configure(parser), which adds its arguments;
- run(args), which returns an exit code or raises errors.Error;
- HOLDS_KEYS = True, if a key or a table passes through it: see memory.guarded().

`xts-aesni --help` imports every verb, so import anything slow or optional where it is used.
"""
