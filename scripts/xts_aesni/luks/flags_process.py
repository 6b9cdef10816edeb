# SPDX-License-Identifier: GPL-2.0-only
"""The process that writes a header's flags for flags.py, and is handed cryptsetup's lock.

It finishes both copies even if the command is killed, and can be left behind on a stalled disk.
"""

import ctypes
import os
import sys

if __name__ == "__main__":
    library, handle = ctypes.CDLL("libcryptsetup.so.12"), ctypes.c_void_p()
    library.crypt_metadata_locking(None, 0)
    sys.exit(
        library.crypt_init(ctypes.byref(handle), os.fsencode(sys.argv[1]))
        or library.crypt_load(handle, None, None)
        or library.crypt_persistent_flags_set(handle, 0, int(sys.argv[2]))
    )
