"""Keeps the bridge's size steady through a long day."""

import ctypes
import sys

_M_MXFAST, _M_ARENA_MAX = 1, -8


def share_one_heap() -> None:
    """glibc gives each thread a heap, and what our helper threads free there piles up unused.

    Call it before any of them starts.
    """
    if sys.platform == "linux":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        # Or their small freed blocks would be merged later, all at once, on the notes' thread.
        mallopt(_M_MXFAST, 0)
