"""The question "where did this number get worse?"."""

import functools
import math
import statistics
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from runner.judging import intervals
from runner.judging.bisecting.question import Change, Finding
from runner.results.comparisons import Direction

Pairs = Sequence[tuple[float, float]]

_ALPHA = 0.02  # at each look, so 1% on the side that blames
# How far the machine's speed may wander from one cell to the next, as a variance beside that of the noise.
_WANDERINGS = (0.0, 0.03, 0.3, 3.0)


class WorseValue:
    # Even numbers, so that each commit has gone first equally often and a steady drift cancels.
    looks: Sequence[int] = (4, 6, 10, 14, 20, 30)
    patience = 10

    def __init__(self, better: Direction, tolerance: float) -> None:
        self._sign = 1 if better == "lower" else -1
        self._tolerance = tolerance
        self._ends: Pairs = ()

    def tells(self, reading: float) -> bool:
        return True

    def judge_ends(self, pairs: Pairs) -> Finding:
        self._ends = list(pairs)
        logs = _positive(pairs)
        found = self._worsening(pairs, logs)
        usual = abs(statistics.fmean(before for before, _ in pairs))
        margin = math.log1p(self._tolerance) if logs else self._tolerance * usual
        if found.low > 0 and found.centre > margin:
            return "worse"
        if found.high < 0 and found.centre < -margin:
            return "better"
        return "same" if -margin <= found.low and found.high <= margin else "unsure"

    def judge_span(self, pairs: Pairs, share: float) -> Finding:
        logs = _positive([*pairs, *self._ends])
        found, margin = self._worsening(pairs, logs), share * self._worsening(self._ends, logs).centre
        if found.low > max(margin, 0):
            return "worse"
        return "same" if found.centre <= margin else "unsure"

    def log_likelihoods(self, samples: Sequence[tuple[int, float]], firsts: Sequence[int]) -> list[float]:
        """Of a step up on a level that wanders, with the step's height, the level and the noise integrated out."""
        commits = np.array([commit for commit, _ in samples])
        values = np.array([value for _, value in samples], dtype=float)
        values = self._sign * (np.log(values) if values.min() > 0 else values)
        values = (values - values.mean()) / (values.std() or 1)
        steps = (commits >= np.array(firsts)[:, None]).astype(float)
        waves, rates = _waves(len(samples))
        values, steps = waves @ values, steps @ waves.T
        fits = []
        for wandering in _WANDERINGS:
            trust = rates / (rates + wandering)
            weight, rise = steps**2 @ trust, np.maximum(steps @ (trust * values), 0)
            left_over = np.maximum(values**2 @ trust - rise**2 / weight, 1e-9)
            fits.append((np.log(trust).sum() - np.log(weight) - (len(samples) - 2) * np.log(left_over)) / 2)
        return [float(each) for each in np.logaddexp.reduce(fits)]

    def change(self, pairs: Pairs) -> Change:
        logs = _positive(pairs)
        found = _interval(pairs, logs, 1)
        if not logs:
            return Change(len(pairs), difference=found.centre)
        low, ratio, high = (math.exp(min(each, 700)) for each in (found.low, found.centre, found.high))
        return Change(len(pairs), ratio, (low, high))

    def _worsening(self, pairs: Pairs, logs: bool) -> intervals.Interval:
        return _interval(pairs, logs, self._sign)


def _positive(pairs: Pairs) -> bool:
    return min(map(min, pairs)) > 0


def _interval(pairs: Pairs, logs: bool, sign: int) -> intervals.Interval:
    before, after = ([sign * (math.log(each) if logs else each) for each in side] for side in zip(*pairs, strict=True))
    return intervals.paired(before, after, _ALPHA)


@functools.lru_cache(maxsize=128)
def _waves(count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The cosine basis without its constant, in which noise plus a random walk from any level is uncorrelated.

    A wave's variance is then that of the noise, plus that of the walk's step over the wave's rate.
    """
    angles = np.pi * np.arange(1, count) / count
    return np.cos(np.outer(angles, np.arange(count) + 0.5)) * math.sqrt(2 / count), 2 - 2 * np.cos(angles)
