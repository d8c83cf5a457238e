"""Which rate a search tries next. judging/load.py says what its trials mean."""

import math
import random
from dataclasses import dataclass, field


def _split() -> float:
    """Off centre at random. On one grid, repetitions would agree exactly, which a comparison takes for proof."""
    return random.uniform(0.35, 0.65)


@dataclass
class Bracket:
    """Doubles the rate until it fails, bisects, and tries the answer once more.

    An answer that fails its second trial counts as a failure like any other, and the search goes on below it.
    """

    lowest: float
    highest: float
    precision: float
    held: list[float] = field(default_factory=list)  # ascending
    failed: float = math.inf  # the lowest that has
    confirmed: bool = False
    split: float = field(default_factory=_split)

    def next(self) -> float | None:
        """None when the search is over."""
        if self.confirmed or self.failed <= self.lowest:
            return None
        if not self.held:
            return self.lowest
        best = self.held[-1]
        if best >= self.highest or self.failed <= best * (1 + self.precision):
            return best
        if self.failed == math.inf:
            return min(best * 2, self.highest)
        middle = best * (self.failed / best) ** self.split
        roundest_first = (float(f"{middle:.{digits}g}") for digits in range(3, 17))
        return next(rate for rate in roundest_first if best < rate < self.failed)

    def note(self, rate: float, held: bool) -> None:
        again, self.split = rate in self.held, _split()
        if not held:
            self.failed = rate
            self.held = [each for each in self.held if each < rate]
        elif again:
            self.confirmed = True
        else:
            self.held.append(rate)
