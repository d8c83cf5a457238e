"""The second and the stage that each of many moments falls into."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.load.histogram import Floats, Whole
from runner.load.plan import Stage

Picked = slice | NDArray[np.intp]  # an index that picks some samples

# The sum of a clock reading and a time has lost digits, so what is due at 1 s can seem to be due just before.
_ROUNDING_S = 1e-7


@dataclass
class ClockWindow:
    """On the monotonic clock, and half-open. `end` can come sooner than planned, but never before the present."""

    start: float = math.inf
    end: float = math.inf


class Periods:
    """A moment before the window is in its first second and stage. A load without stages has the one stage 0."""

    def __init__(self, window: ClockWindow, stages: Sequence[Stage]) -> None:
        self.window = window
        self.has_stages = bool(stages)
        self._later_starts_s = np.array([stage.start_s for stage in stages[1:]])

    def seconds(self, moments: Floats) -> Whole:
        return self._since_start(moments).astype(np.int64)

    def stages(self, moments: Floats) -> Whole:
        return np.searchsorted(self._later_starts_s, self._since_start(moments), side="right")

    def edges(self, after_s: float, until_s: float) -> list[float]:
        """The times from the window's start, between two others, at which a second or a stage begins."""
        stages = [start_s for start_s in self._later_starts_s.tolist() if after_s < start_s <= until_s]
        return [*range(math.floor(after_s) + 1, math.floor(until_s) + 1), *stages]

    def _since_start(self, moments: Floats) -> Floats:
        start, end = self.window.start, self.window.end
        return np.maximum(np.minimum(moments - start + _ROUNDING_S, end - start - _ROUNDING_S), 0.0)


def groups(keys: Whole) -> Iterator[tuple[int, Picked]]:
    """Each key that occurs, and where."""
    if not len(keys):
        return
    if keys.min() == keys.max():
        yield int(keys[0]), slice(None)
        return
    order = np.argsort(keys, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield int(keys[places[0]]), places
