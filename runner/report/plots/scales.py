"""From a range of values to an axis with round ticks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from runner.report.units import denoised, shown

_WIDE = 30  # a range of more than this factor is easier to read in logarithms
_LARGEST, _SMALLEST = 1e100, 1e-100  # so that no arithmetic on a stray value overflows
_CLOCK_STEPS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400)


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: list[tuple[float, str]]
    log: bool = False

    def share(self, value: float) -> float:
        """Where `value` lies, from 0 to 1."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def _bounds(values: Iterable[float]) -> tuple[float, float]:
    found = [0 if abs(value) < _SMALLEST else min(max(value, -_LARGEST), _LARGEST) for value in values] or [0]
    return min(found), max(found)


def linear(values: Iterable[float], unit: str, count: int, *, zero: bool = True, snug: bool = False) -> Scale:
    """About `count` ticks. It ends at ticks, unless `snug`. `unit` is a name with the values' suffix."""
    values = list(values)
    low, high = _bounds([*values, 0] if zero else values)
    # Never so narrow that neighbouring ticks would read the same.
    if not snug and (lack := count * 0.01 * max(abs(low), abs(high)) - (high - low)) > 0:
        low, high = low - lack / 2, high + lack / 2
    high = high if high > low else low + 1
    step = _step((high - low) / count, unit)
    if not snug:
        step = max(step, 1) if all(isinstance(value, int) for value in values) else step
        low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
    places = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return Scale(low, high, [(n * step, _label(n * step, unit)) for n in places])


def fitting(values: Iterable[float], unit: str, count: int, *, zero: bool = True) -> Scale:
    """Logarithmic when the values are positive and far apart, and else linear."""
    values = list(values)
    low, high = _bounds(values)
    if low <= 0 or high <= _WIDE * low:
        return linear(values, unit, count, zero=zero)
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    stride = math.ceil((last - first) / (count + 1))
    ticks = [10.0**power for power in range(first, last + stride, stride)]
    return Scale(ticks[0], ticks[-1], [(tick, _label(tick, unit)) for tick in ticks], log=True)


def _step(least: float, unit: str) -> float:
    suffixed = f"_{unit.lower()}"
    if suffixed.endswith(("_bytes", "_bytes_per_s")) and least > 512:
        return float(2 ** math.ceil(math.log2(least)))
    if suffixed.endswith("_s") and not suffixed.endswith("_per_s") and 10 < least <= _CLOCK_STEPS[-1]:
        return next(step for step in _CLOCK_STEPS if step >= least)
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - 1e-9))


def _label(value: float, unit: str) -> str:
    """Without the zeros that a round tick ends in: 2 MiB, 5m, 1h."""
    text = shown(denoised(value), unit).replace(".00 ", " ")
    if text.endswith("h0m0s"):
        return text.removesuffix("0m0s")
    return text.removesuffix("0s") if text.endswith("m0s") else text
