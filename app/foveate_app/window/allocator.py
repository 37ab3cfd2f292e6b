"""Limits the freed memory that stays resident, where the C library is glibc."""

import ctypes
import mmap
import platform
from pathlib import Path

from PyQt5.QtCore import QObject, QTimer

_IS_GLIBC = platform.libc_ver()[0] == "glibc"
# Parameter numbers of `mallopt`, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
# An image of the screen is smaller, so it comes from the heap and reuses the previous one's pages.
_MMAP_THRESHOLD_BYTES = 32 * 2**20
# The free memory that stays at the end of the heap: enough for the images of a few frames.
_MAX_FREE_TOP_BYTES = 32 * 2**20
# After a trim, the next frames fault their buffers in again. So there is none below a resident
# size, nor until the process has grown by more than those buffers since the last one.
_TRIM_THRESHOLD_BYTES = 580_000_000
_MIN_GROWTH_BYTES = 30_000_000
_POLL_INTERVAL_MS = 200


def configure_allocator() -> None:
    """Make all threads share one arena, which keeps the pages of one frame's images for the next.

    By default each thread has its own arena, which retains the memory that the thread frees.
    Sources, recordings and jobs start new threads, so every arena would grow to the peak size.

    Call this before a second thread allocates, as those of a QApplication do: an arena is never
    removed, and later threads would use it.
    """
    if _IS_GLIBC:
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _MAX_FREE_TOP_BYTES)


def start_heap_trimming(owner: QObject) -> None:
    """Return the free pages of a large heap to the system, for the lifetime of `owner`.

    An arena shrinks only at its end. Frames and results of many sizes and lifetimes leave free
    blocks inside it. Mapping each image outside the arena would avoid those, but halves the frame
    rate.
    """
    threshold_bytes = _TRIM_THRESHOLD_BYTES

    def trim_if_large() -> None:
        nonlocal threshold_bytes
        if measure_resident_bytes() > threshold_bytes:
            ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))
            grown_bytes = measure_resident_bytes() + _MIN_GROWTH_BYTES
            threshold_bytes = max(grown_bytes, _TRIM_THRESHOLD_BYTES)

    if _IS_GLIBC:
        trim_timer = QTimer(owner)
        trim_timer.timeout.connect(trim_if_large)
        trim_timer.start(_POLL_INTERVAL_MS)


def measure_resident_bytes() -> int:
    """Return the resident memory of this process, on Linux."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
