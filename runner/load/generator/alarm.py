"""A timer that is exact to some tens of microseconds. The event loop's own are up to a millisecond off."""

import asyncio
import ctypes
import math
import os
import sys
from collections.abc import Callable
from time import monotonic

_CLOCK_MONOTONIC = _TFD_TIMER_ABSTIME = 1


class Alarm:
    """Calls `ring` once, at or after the time that was set last. It is a timerfd on Linux, else a timer of the loop."""

    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._fd = -1
        if sys.platform == "linux":
            libc = ctypes.PyDLL(None)  # keeps the GIL, which a driver's threads would be slow to hand back
            self._fd = libc.timerfd_create(_CLOCK_MONOTONIC, os.O_NONBLOCK | os.O_CLOEXEC)
            self._settime = libc.timerfd_settime
            self._spec = (ctypes.c_long * 4)()  # struct itimerspec: the interval, which stays zero, and the time
        if self._fd >= 0:
            self._loop.add_reader(self._fd, ring)

    def set(self, at: float) -> None:
        """`ring` must call this, with infinity if there is nothing more: setting a timerfd is what clears it."""
        if self._fd >= 0:
            nanoseconds = 0 if at == math.inf else int(at * 1e9) + 1  # zero disarms it
            self._spec[2], self._spec[3] = divmod(nanoseconds, 10**9)
            self._settime(self._fd, _TFD_TIMER_ABSTIME, self._spec, None)
            return
        if self._timer:
            self._timer.cancel()
        self._timer = None if at == math.inf else self._loop.call_later(max(at - monotonic(), 0.001), self._ring)
