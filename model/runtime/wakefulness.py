"""Sets up the interpreter and the operating system to wake this process on time."""

import sys

_GIL_TURN_S = 0.0005  # the longest that a helper thread may hold up the music


def enable_precise_timing() -> None:
    """Make this process's timing precise: short GIL turns, no App Nap, 1 ms Windows timers."""
    sys.setswitchinterval(_GIL_TURN_S)
    if sys.platform == "darwin":
        import appnope

        appnope.nope()  # App Nap stretches a hidden program's sleeps to seconds
    elif sys.platform == "win32":
        import ctypes

        ctypes.windll.winmm.timeBeginPeriod(1)  # or waits are rounded up to 15.6 ms
        # Windows 11 ignores that in a program with no window in view, unless it opts out.
        version, timer_throttling, is_on = 1, 4, 0
        state = (ctypes.c_ulong * 3)(version, timer_throttling, is_on)
        this_process, power_throttling = ctypes.c_void_p(-1), 4
        ctypes.windll.kernel32.SetProcessInformation(
            this_process, power_throttling, ctypes.byref(state), ctypes.sizeof(state)
        )
