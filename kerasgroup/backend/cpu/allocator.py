"""Keeps glibc from handing each step's memory back to the system."""

import ctypes
import os
import platform

import keras

_MALLOPT = {
    "M_TRIM_THRESHOLD": (-1, 1 << 30),
    "M_MMAP_THRESHOLD": (-3, 1 << 30),
    # A thread's own arena can't hold a block of over 64 MB.
    "M_ARENA_MAX": (-8, 1),
}


def keep_freed_memory() -> None:
    """Asks glibc to keep up to a gigabyte for reuse, unless the user has tuned it.

    JAX and PyTorch allocate each step's activations afresh. Handed back to the system every
    time, that memory costs a quarter of the step in page faults.
    """
    is_tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    has_own_allocator = keras.backend.backend() == "tensorflow"
    if platform.libc_ver()[0] == "glibc" and not is_tuned and not has_own_allocator:
        for parameter, value in _MALLOPT.values():
            ctypes.CDLL(None).mallopt(parameter, value)
