"""How far another machine's clocks are from ours.

A reading taken there between our `sent` and `received` bounds the offset on both sides, however unequal the two ways
are. So the uncertainty is a bound and not an estimate, and each further exchange can only narrow it.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

EXCHANGES = 6


@dataclass(frozen=True)
class Clock:
    """Theirs minus ours. Schedules use the monotonic clock, whose zero is arbitrary; people know the wall clock."""

    offset_s: float
    wall_offset_s: float
    uncertainty_s: float

    @property
    def wall_correction_s(self) -> float:
        """Zero unless the clocks surely differ: NTP usually does better than an exchange through the scheduler."""
        return self.wall_offset_s if abs(self.wall_offset_s) > self.uncertainty_s else 0.0

    def until(self, later: "Clock") -> "Clock":
        """This offset, with an uncertainty that covers the drift up to a later measurement."""
        drifted = abs(later.offset_s - self.offset_s) + later.uncertainty_s
        return Clock(self.offset_s, self.wall_offset_s, max(self.uncertainty_s, drifted))


def read() -> tuple[float, float]:
    return time.monotonic(), time.time()


async def measure(remote: Callable[[], Awaitable[tuple[float, float]]]) -> Clock:
    """`remote` calls `read` on the other machine."""
    low, high, wall_lead = -float("inf"), float("inf"), 0.0
    for _ in range(EXCHANGES):
        sent = time.monotonic()
        theirs, their_wall = await remote()
        received, our_wall = read()
        low, high = max(low, theirs - received), min(high, theirs - sent)
        wall_lead = (their_wall - theirs) - (our_wall - received)
    offset = (low + high) / 2
    return Clock(offset, offset + wall_lead, abs(high - low) / 2)
