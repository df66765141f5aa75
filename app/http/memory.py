"""Sets up the server's process so that a request does not wait for the allocator or the garbage collector."""

import atexit
import ctypes
import gc
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def tune_allocator() -> None:
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_ARENA_MAX, 1)  # a heap for each thread wastes a sixth of the memory
    # By default each block of weights is handed back to the system and faulted in again for the next.
    mallopt(M_MMAP_THRESHOLD, 32 << 20)
    mallopt(M_TRIM_THRESHOLD, 64 << 20)


@cache
def freeze_imports() -> None:
    """Call it before the first model is loaded. A full collection would spend 0.2 s on the modules' objects."""
    gc.freeze()
    atexit.register(gc.unfreeze)  # or some libraries would report their objects as leaked


def release_free_memory() -> None:
    """A long pass leaves holes in the heap that its next tensors do not fit, which would double its memory."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
