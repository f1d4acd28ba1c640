"""The command as a process of its own, with the memory settings that a library must not impose."""

import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h


def start() -> None:
    # Imports make objects that live to the end. Searching them for cycles took a fifth of a short command.
    gc.set_threshold(200_000)
    _keep_freed_memory()
    from gainsafe.cli import main

    try:
        main()
    finally:
        gc.freeze()


def _keep_freed_memory() -> None:
    """glibc returns a freed array's pages, and faulting them in again would take a tenth of a report."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


if __name__ == "__main__":
    start()
