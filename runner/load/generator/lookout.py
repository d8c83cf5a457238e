"""Notes when requests were kept waiting, in a load that pauses by design. control/waits.py says what for.

It looks many times a second, and so costs an operation nothing.
"""

import math
from collections.abc import Sequence

from runner.load.op import IDLE, Op

OFTENEST_S, RAREST_S = 0.02, 0.1
_S_PER_REQUEST = 1e-5  # bounds the share of the core that looking takes


class Lookout:
    """Times are from the window's start, which is `start` on the monotonic clock."""

    def __init__(self, requests: Sequence[Op], start: float) -> None:
        self._requests, self._start = requests, start
        self._every_s = min(max(len(requests) * _S_PER_REQUEST, OFTENEST_S), RAREST_S)
        self._next_look = -math.inf
        self._oldest = IDLE  # when the oldest request in flight was sent, at the last look
        self._until: dict[float, float] = {}  # by when a request was sent: how long it may have been in flight

    def look(self, now: float) -> None:
        if now >= self._next_look:
            self._until[self._oldest] = now  # this look may be late
            self._oldest = min([request.sent for request in self._requests], default=IDLE)
            self._until[self._oldest] = self._next_look = now + self._every_s

    def take(self) -> tuple[tuple[float, float], ...]:
        """The waits since the last call, each from a request's sending to the first look that may have missed it."""
        seen, self._until = self._until, {}
        return tuple((sent - self._start, until - self._start) for sent, until in seen.items() if sent != IDLE)
