"""When each operation of the open loop is due: pure functions of the plan.

The whole load has one schedule, in which operation n is due when `position` reaches n. Time and position are both
zero at the window's start, and negative in the warmup. A lane takes every `stride`-th position.
"""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from runner.load.plan import LoadPlan


@dataclass(frozen=True)
class Schedule:
    rate: float  # at the window's start, and before it
    slope: float = 0.0  # per second
    stride: int = 1
    phase: float = 0.0

    @classmethod
    def of(cls, plan: LoadPlan, lane: int) -> "Schedule":
        assert plan.rate
        slope = (plan.rate.end - plan.rate.start) / plan.duration_s if plan.duration_s else 0.0
        lanes, phase = plan.work.lanes, float(lane)
        if lanes and lanes.spread:
            phase = random.Random(f"{plan.seed}/{lane}").random() * lanes.count
        elif lanes and lanes.rate:
            phase = 0.0
        return cls(plan.rate.start, slope, plan.lane_count, phase)

    def time(self, turn: int) -> float:
        """When the lane's operation number `turn` is due. Turn 0 is its first in the window."""
        position = turn * self.stride + self.phase
        if position == 0:
            return 0.0
        if position < 0 or not self.slope:
            return position / self.rate
        return 2 * position / (self.rate + math.sqrt(max(self.rate**2 + 2 * self.slope * position, 0.0)))

    def turn(self, time: float) -> int:
        """The lane's first turn that is due at `time` or later."""
        position = self.rate * time + (self.slope * time**2 / 2 if time > 0 else 0.0)
        # 0.1 s at 30 a second is 3 operations, though the product is 3.0000000000000004.
        return math.ceil((round(position, 6) - self.phase) / self.stride)


def quota(plan: LoadPlan, lane: int) -> float:
    """How many of the plan's `count` operations fall to a lane."""
    if plan.count is None:
        return math.inf
    places, length = plan.places_of(lane)
    return sum(len(range(place, plan.count, length)) for place in places)


def sequence(plan: LoadPlan, lane: int) -> Iterator[int]:
    """A lane's values of `op.seq`, without end."""
    places, length = plan.places_of(lane)
    steps = [after - before for before, after in itertools.pairwise([*places, places[0] + length])]
    if len(set(steps)) == 1:
        return itertools.count(plan.first_seq + places[0], steps[0])
    return itertools.accumulate(itertools.cycle(steps), initial=plan.first_seq + places[0])
