"""When each operation of the open loop is due: pure functions of the plan.

The whole load has one schedule, in which operation n is due when `position` reaches n. Time and position are both
zero at the window's start, and negative in the warmup. A lane takes every `stride`-th operation. With Poisson
arrivals, operation n has a random position near n.
"""

import itertools
import math
import random
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from runner.load.generator import poisson
from runner.load.plan import LoadPlan, Rate, Stage
from runner.load.stages import is_rest


class Timetable(Protocol):
    """A lane's schedule of any kind. `Schedule.of` gives the one for a plan."""

    def time(self, turn: int) -> float:
        """When the lane's operation number `turn` is due. Turn 0 is its first in the window."""

    def turn(self, time: float) -> int:
        """The lane's first turn that is due at `time` or later."""


@dataclass(frozen=True)
class Schedule:
    """Even arrivals at one rate, or on one ramp."""

    rate: float  # at the window's start, and before it
    slope: float = 0.0  # per second
    stride: int = 1
    phase: float = 0.0

    @classmethod
    def of(cls, plan: LoadPlan, lane: int) -> Timetable:
        assert plan.rate
        lanes, phase = plan.work.lanes, float(lane)
        if lanes and lanes.spread:
            phase = random.Random(f"{plan.seed}/{lane}").random() * lanes.count
        elif lanes and lanes.rate:
            phase = 0.0
        if not (plan.stages or plan.poisson):
            return cls(plan.rate.start, _slope(plan.rate, plan.duration_s), plan.lane_count, phase)
        profile = Profile(plan.stages or [Stage("", 0.0, plan.duration_s or math.inf, plan.rate)])
        if plan.poisson:
            return PoissonSchedule(profile, plan.seed, plan.lane_count, lane)
        return StagedSchedule(profile, plan.lane_count, phase)

    def time(self, turn: int) -> float:
        position = turn * self.stride + self.phase
        if position == 0:
            return 0.0
        if position < 0 or not self.slope:
            return position / self.rate
        return 2 * position / (self.rate + math.sqrt(max(self.rate**2 + 2 * self.slope * position, 0.0)))

    def turn(self, time: float) -> int:
        position = self.rate * time + (self.slope * time**2 / 2 if time > 0 else 0.0)
        # 0.1 s at 30 a second is 3 operations, though the product is 3.0000000000000004.
        return math.ceil((round(position, 6) - self.phase) / self.stride)


class Profile:
    """The position over stages with rates. It stands still in a stage that sends nothing, and after the last."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        assert stages[0].rate
        self._warmup_rate = stages[0].rate.start
        self._stages = [stage for stage in stages if not is_rest(stage)]
        self._starts_s = [stage.start_s for stage in self._stages]
        self._lines: list[tuple[float, float]] = []  # each stage's first rate, and its slope
        self._edges = [0.0]  # the position at each stage's start, and at the last one's end
        for stage in self._stages:
            assert stage.rate
            self._lines.append((stage.rate.start, _slope(stage.rate, stage.duration_s)))
            self._edges.append(round(self._edges[-1] + (stage.rate.start + stage.rate.end) / 2 * stage.duration_s, 6))

    def position(self, time: float) -> float:
        if time < 0:
            return self._warmup_rate * time
        index = bisect_right(self._starts_s, time) - 1
        if index < 0 or time >= self._stages[index].end_s:
            return self._edges[index + 1]
        (rate, slope), since = self._lines[index], time - self._starts_s[index]
        return min(self._edges[index] + rate * since + slope * since**2 / 2, self._edges[index + 1])

    def time(self, position: float) -> float:
        """A position on the edge between two stages is the later one's."""
        if position < 0:
            return position / self._warmup_rate
        index = bisect_right(self._edges, position) - 1
        if index == len(self._stages):
            return math.inf
        (rate, slope), way = self._lines[index], position - self._edges[index]
        since = 2 * way / (rate + math.sqrt(max(rate**2 + 2 * slope * way, 0.0))) if way else 0.0
        return self._starts_s[index] + since


@dataclass(frozen=True)
class StagedSchedule:
    """Even arrivals through stages. The part of an operation that one stage leaves over goes to the next."""

    profile: Profile
    stride: int
    phase: float

    def time(self, turn: int) -> float:
        return self.profile.time(turn * self.stride + self.phase)

    def turn(self, time: float) -> int:
        return math.ceil((round(self.profile.position(time), 6) - self.phase) / self.stride)


@dataclass(frozen=True)
class PoissonSchedule:
    """One Poisson process for the whole load, whose arrivals are dealt to the lanes in turn."""

    profile: Profile
    seed: int
    stride: int
    lane: int

    def time(self, turn: int) -> float:
        return self.profile.time(poisson.position_of(self.seed, turn * self.stride + self.lane))

    def turn(self, time: float) -> int:
        arrival = poisson.first_from(self.seed, self.profile.position(time))
        return -((self.lane - arrival) // self.stride)


def _slope(rate: Rate, duration_s: float | None) -> float:
    return (rate.end - rate.start) / duration_s if duration_s else 0.0


def numbers_used(plan: LoadPlan) -> int:
    """At least as many values of `op.seq` as an open loop with a duration uses, in its warmup too."""
    whole = Schedule.of(replace(plan, work=replace(plan.work, lanes=None), generators=1), 0)
    return whole.turn(plan.duration_s or 0) - whole.turn(-plan.warmup_s) + 3 * plan.lane_count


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
