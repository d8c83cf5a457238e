"""Where a series of numbers steps from one level to another.

A stretch is split when its order is more telling than that of nearly all its shuffles. That assumes nothing of the
noise's shape. Each order is first passed through a median of three, so that a lone outlier weighs nothing.
"""

import statistics
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from runner.judging.compare import TOLERANCE

Numbers = NDArray[np.float64]
Score = Callable[[Numbers], Numbers]

MIN_LEVEL = 3  # a level that fewer points hold cannot be told from outliers
# The false alarms allowed to a step in the whole series, a further step in a part, and a level that came and went.
_FIRST, _FURTHER, _EXCURSION = 0.02, 0.01, 0.005
_BATCHES, _SHUFFLES = 20, 50
_REACH = 4  # in median distances from the median


def find_steps(values: Sequence[float], tolerance: float = TOLERANCE) -> list[int]:
    """The index of the first point of each new level. Neighbouring levels' medians differ by over `tolerance`."""
    if len(values) < 2 * MIN_LEVEL or min(values) == max(values):
        return []
    raw = np.array(values, dtype=float)
    scaled = np.log(raw) if raw.min() > 0 else raw / np.abs(raw).max()
    cuts = _cuts(scaled, _FIRST)
    while True:
        cuts = _placed(scaled, cuts)
        weak = _unfounded(values, scaled, cuts, tolerance)
        if weak is None:
            return cuts
        cuts.remove(weak)


def _cuts(series: Numbers, alpha: float) -> list[int]:
    """Candidates, by splitting in two or three, and then each part again."""
    if len(series) < 2 * MIN_LEVEL:
        return []
    if _has_step(series, alpha):
        found = [MIN_LEVEL + int(_step_scores(_clipped(series)[None]).argmax())]
    elif len(series) >= 3 * MIN_LEVEL and _beats_shuffles(series, _excursion_scores, _EXCURSION):
        found = _excursion(series)
    else:
        return []
    parts = pairwise([0, *found, len(series)])
    return sorted(found + [start + cut for start, end in parts for cut in _cuts(series[start:end], _FURTHER)])


def _has_step(series: Numbers, alpha: float) -> bool:
    """A few points have too few orders for shuffles to show anything, so a gap that dwarfs the noise also counts."""
    cut = MIN_LEVEL + int(_step_scores(_clipped(series)[None]).argmax())
    before, after = series[:cut], series[cut:]
    gap = max(after.min() - before.max(), before.min() - after.max())
    return bool(gap > 2 * max(np.ptp(before), np.ptp(after))) or _beats_shuffles(series, _step_scores, alpha)


def _beats_shuffles(series: Numbers, score: Score, alpha: float) -> bool:
    """The generator is seeded, so that the same runs always give the same page."""
    seen = score(_clipped(series)[None]).max() * (1 - 1e-9)
    generator = np.random.default_rng(0)
    copies = np.tile(_clipped(series), (_SHUFFLES, 1))
    as_high = 1  # the true order is one of the orders
    for _ in range(_BATCHES):
        as_high += int((score(generator.permuted(copies, axis=1)).max(axis=1) >= seen).sum())
        if as_high > alpha * _BATCHES * _SHUFFLES:
            return False
    return True


def _clipped(series: Numbers) -> Numbers:
    """Two wild points side by side survive the median of three, and would drown a modest step."""
    middle = np.median(series)
    reach = _REACH * np.median(np.abs(series - middle))
    return np.clip(series, middle - reach, middle + reach) if reach else series


def _sums(orders: Numbers) -> Numbers:
    """For each order, the running sum from zero of its smoothed points' distances from their mean."""
    a, b, c = orders[:, :-2], orders[:, 1:-1], orders[:, 2:]
    medians = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    smooth = np.hstack([medians[:, :1], medians, medians[:, -1:]])
    sums = np.zeros((len(orders), orders.shape[1] + 1))
    np.cumsum(smooth - smooth.mean(axis=1, keepdims=True), axis=1, out=sums[:, 1:])
    return sums


def _step_scores(orders: Numbers) -> Numbers:
    """For each order and each cut from MIN_LEVEL on, how far apart the means of the two sides are for their sizes."""
    n = orders.shape[1]
    cuts = np.arange(MIN_LEVEL, n - MIN_LEVEL + 1)
    scores: Numbers = np.abs(_sums(orders)[:, cuts]) / np.sqrt(cuts * (n - cuts))
    return scores


def _widths(n: int) -> list[int]:
    widths = [MIN_LEVEL]
    while (wider := widths[-1] * 3 // 2) <= n // 2:
        widths.append(wider)
    return widths


def _window_scores(sums: Numbers, width: int) -> Numbers:
    n = sums.shape[1] - 1
    scores: Numbers = np.abs(sums[:, width:] - sums[:, :-width]) / np.sqrt(width * (n - width))
    return scores


def _excursion_scores(orders: Numbers) -> Numbers:
    """For each order and each width, how far the most unusual window stands from the rest."""
    sums = _sums(orders)
    return np.column_stack([_window_scores(sums, width).max(axis=1) for width in _widths(orders.shape[1])])


def _excursion(series: Numbers) -> list[int]:
    width = _widths(len(series))[int(_excursion_scores(_clipped(series)[None]).argmax())]
    start = int(_window_scores(_sums(_clipped(series)[None]), width).argmax())
    return [cut for cut in (start, start + width) if 0 < cut < len(series)]


def _placed(series: Numbers, cuts: Sequence[int]) -> list[int]:
    """Each cut moved to where the points lie nearest to their own side's median. Smoothing blurs that place."""
    edges = [0, *cuts, len(series)]
    for n in range(1, len(edges) - 1):
        start, cut, end = edges[n - 1 : n + 2]
        before, after = np.median(series[start:cut]), np.median(series[cut:end])
        part = series[start:end]
        edges[n] = start + 1 + int(np.cumsum(np.abs(part - before) - np.abs(part - after))[:-1].argmin())
    return edges[1:-1]


def _unfounded(values: Sequence[float], series: Numbers, cuts: Sequence[int], tolerance: float) -> int | None:
    """The smallest of the cuts that do not hold up between their neighbours."""
    edges = [0, *cuts, len(series)]
    weak = []
    for start, cut, end in zip(edges, edges[1:], edges[2:], strict=False):
        before, after = statistics.median(values[start:cut]), statistics.median(values[cut:end])
        if (
            min(cut - start, end - cut) < MIN_LEVEL
            or abs(after - before) <= tolerance * abs(before)
            or not _has_step(series[start:end], _FIRST)
        ):
            weak.append((abs(np.median(series[cut:end]) - np.median(series[start:cut])), cut))
    return min(weak)[1] if weak else None
