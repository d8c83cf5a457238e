"""The operations of an open lane that were never sent, as a bounded number of slices."""

from dataclasses import dataclass

import numpy as np

from runner.load.generator.periods import Periods
from runner.load.generator.schedule import Timetable
from runner.load.histogram import Floats, Whole
from runner.load.mixing import choose_entries
from runner.load.plan import LoadPlan

UNSENT_POINTS = 20_000  # the most latencies that are computed for one backlog, beside one for each second and stage
MOST_DRAWN = 50_000_000  # in a longer backlog of a mix, only a sample of the operations is drawn
DRAWN_AT_ONCE = 100_000


@dataclass(frozen=True)
class Slices:
    """Each has `counts` operations of one of `entries`, all in one second and stage, and due at about `due_s`."""

    due_s: Floats
    counts: Whole
    entries: Whole


def slices_of(plan: LoadPlan, periods: Periods, schedule: Timetable, turns: range, first_seq: int) -> Slices:
    """`first_seq` is the `op.seq` that the first of the `turns` would have had."""
    starts = _starts(periods, schedule, turns)
    sizes = np.diff(starts, append=len(turns))
    due_s = np.array([schedule.time(turns[middle]) for middle in (starts + sizes // 2).tolist()])
    if len(plan.work.entries) < 2:
        return Slices(due_s, sizes, np.zeros_like(sizes))
    if len(turns) > MOST_DRAWN:
        return Slices(due_s, sizes, choose_entries(plan, first_seq + starts * plan.lane_count))
    counts = np.zeros((len(starts), len(plan.work.entries)), np.int64)
    for first in range(0, len(turns), DRAWN_AT_ONCE):
        places = np.arange(first, min(first + DRAWN_AT_ONCE, len(turns)))
        chosen = choose_entries(plan, first_seq + places * plan.lane_count)
        np.add.at(counts, (np.searchsorted(starts, places, side="right") - 1, chosen), 1)
    slices, entries = np.nonzero(counts)
    return Slices(due_s[slices], counts[slices, entries], entries)


def _starts(periods: Periods, schedule: Timetable, turns: range) -> Whole:
    """Places in `turns`. The first and the last are slices by themselves, so that the extremes are exact."""
    if len(turns) <= UNSENT_POINTS:
        return np.arange(len(turns))
    edges = periods.edges(schedule.time(turns[0]), schedule.time(turns[-1]))
    even = range(1, len(turns), len(turns) // UNSENT_POINTS + 1)
    starts = np.unique([0, *even, *(schedule.turn(edge) - turns.start for edge in edges), len(turns) - 1])
    return starts[(starts >= 0) & (starts < len(turns))]
