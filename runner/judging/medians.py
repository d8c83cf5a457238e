"""The median of repetitions, some of which may be infinite or only a bound."""

import math
import statistics
from collections.abc import Sequence

from runner.expr.bounds import Bound, Side, side_of


def median(numbers: Sequence[float]) -> float | None:
    """It is a bound itself if the true values of the bounds among `numbers` could move it."""
    if not numbers:
        return None
    middle = statistics.median(numbers)
    if middle in (math.inf, -math.inf):
        return float(middle)
    if math.isnan(middle):  # halfway between the two infinities
        return None
    lowest = statistics.median(each if side_of(each) in (None, Side.AT_LEAST) else -math.inf for each in numbers)
    highest = statistics.median(each if side_of(each) in (None, Side.AT_MOST) else math.inf for each in numbers)
    if lowest == highest:
        return float(middle) if side_of(middle) else middle
    if lowest == middle:
        return Bound(middle, Side.AT_LEAST)
    return Bound(middle, Side.AT_MOST if highest == middle else Side.UNKNOWN)
