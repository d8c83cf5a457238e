"""Confidence intervals for a difference of means, on Student's t: for one look at the data, or for many."""

import functools
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# With two pairs, values that are rounded or counted agree by chance too often for any interval to be trusted.
MIN_REPETITIONS = 3
MAX_REPETITIONS = 1000


@dataclass(frozen=True)
class Interval:
    """`half_width_at` gives the half-width that n repetitions a side would have, at the spread that was seen."""

    centre: float
    half_width: float
    half_width_at: Callable[[int], float]

    @property
    def low(self) -> float:
        return self.centre - self.half_width

    @property
    def high(self) -> float:
        return self.centre + self.half_width


def paired(baseline: Sequence[float], candidate: Sequence[float], alpha: float) -> Interval:
    differences = [after - before for before, after in zip(baseline, candidate, strict=True)]
    spread = statistics.stdev(differences)

    def half_width(n: int) -> float:
        return critical_t(alpha, n - 1) * spread / math.sqrt(n)

    return Interval(statistics.fmean(differences), half_width(len(differences)), half_width)


def paired_at_any_time(baseline: Sequence[float], candidate: Sequence[float], alpha: float, first: int) -> Interval:
    """Lai's confidence sequence (1976): the intervals after `first` pairs and after each later one all hold together.

    So a run may stop as soon as one of them suits it.
    """
    differences = [after - before for before, after in zip(baseline, candidate, strict=True)]
    spread = statistics.stdev(differences)
    log_boundary = _log_boundary(alpha, first)

    def half_width(n: int) -> float:
        return spread * math.sqrt((n - 1) / n * math.expm1((log_boundary + math.log(n)) / n))

    return Interval(statistics.fmean(differences), half_width(len(differences)), half_width)


@functools.lru_cache(maxsize=256)
def _log_boundary(alpha: float, first: int) -> float:
    """The logarithm of Lai's constant, which follows from the t at which `risk` has fallen to `alpha`."""
    freedom = first - 1

    def risk(t: float) -> float:
        return _tails(t, freedom) + 2 * t * _density(t, freedom)

    low = high = critical_t(alpha, freedom)
    while risk(high) > alpha:
        low, high = high, 2 * high
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if risk(middle) > alpha else (low, middle)
    return first * math.log1p(high * high / freedom) - math.log(first)


def unpaired(baseline: Sequence[float], candidate: Sequence[float], alpha: float) -> Interval:
    """The wider of Welch's interval and Student's.

    Welch's alone cries wolf on skewed noise when one side has few repetitions; Student's alone, on unequal spreads.
    """
    n, m = len(baseline), len(candidate)
    u, v = statistics.variance(baseline), statistics.variance(candidate)
    pooled = ((n - 1) * u + (m - 1) * v) / (n + m - 2)
    width = critical_t(alpha, n + m - 2) * math.sqrt(pooled * (1 / n + 1 / m))
    if variance := u / n + v / m:
        freedom = 1 / ((u / n / variance) ** 2 / (n - 1) + (v / m / variance) ** 2 / (m - 1))
        width = max(width, critical_t(alpha, freedom) * math.sqrt(variance))
    centre = statistics.fmean(candidate) - statistics.fmean(baseline)
    return Interval(centre, width, lambda each: critical_t(alpha, 2 * each - 2) * math.sqrt((u + v) / each))


def repetitions_for(interval: Interval, half_width: float, have: int) -> int | None:
    """The fewest repetitions, above `have`, that narrow the interval to `half_width`; None beyond the limit."""
    low, high = have, MAX_REPETITIONS
    if low >= high or interval.half_width_at(high) > half_width:
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if interval.half_width_at(middle) > half_width else (low, middle)
    return high


@functools.lru_cache(maxsize=4096)
def critical_t(alpha: float, freedom: float) -> float:
    """The t beyond which, on both sides together, Student's distribution has the probability `alpha`."""
    # Newton's method on a convex tail, from the normal quantile below the root, climbs to it without overshooting.
    t = -statistics.NormalDist().inv_cdf(alpha / 2)
    for _ in range(200):
        step = (_tails(t, freedom) - alpha) / (2 * _density(t, freedom))
        t += step
        if abs(step) < 1e-10 * t:
            break
    return t


def _tails(t: float, freedom: float) -> float:
    return _incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5)


def _density(t: float, freedom: float) -> float:
    scale = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(freedom * math.pi)
    return scale * math.pow(1 + t * t / freedom, -(freedom + 1) / 2)


def _incomplete_beta(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by Lentz's evaluation of its continued fraction."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _incomplete_beta(1 - x, b, a)
    front = math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x)) / a
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    fraction = d
    for m in range(1, 1000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c, d = 1 + term / c, 1 / (1 + term * d)
            fraction *= c * d
        if abs(c * d - 1) < 1e-14:
            break
    return front * fraction
