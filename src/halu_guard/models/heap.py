"""Hand freed memory back to the system.

Tensors of every size leave gaps in glibc's heap, which it keeps. A process that checks replies in
several threads would so grow for as long as it runs.
"""

import ctypes
import platform

from cachetools.func import ttl_cache

# What is handed back must be fetched again, so this is not done after every check.
_PAUSE_SECONDS = 5


@ttl_cache(ttl=_PAUSE_SECONDS)
def trim_now_and_then() -> None:
    """Other C libraries need no telling."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
