"""Keeps the bridge's size steady through a long day."""

import ctypes
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc gives each thread a heap, and what our helper threads free there piles up unused.

    Call it before any of them starts.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
