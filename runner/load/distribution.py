"""Numbers of any sign and size, such as those of `op.measure`, counted in buckets that are three digits fine."""

import base64
import json
import math
import struct
import zlib
from collections import Counter
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from typing import Self, cast

import numpy as np

from runner.expr.summaries import Summary
from runner.load.histogram import Floats, figures_of, rank_of
from runner.results.load import Measure

_DROPPED_BITS = 42  # a bucket is a float's exponent and the first 10 bits after it, with the float's sign


class Distribution:
    """The count, sum, minimum and maximum are kept exactly."""

    def __init__(self) -> None:
        self.buckets: Counter[int] = Counter()
        self.count = 0
        self.sum, self.min, self.max = 0.0, math.inf, -math.inf

    def record(self, numbers: Floats) -> None:
        if len(numbers):
            buckets = (np.abs(numbers).view(np.int64) >> _DROPPED_BITS) * np.sign(numbers).astype(np.int64)
            self.buckets.update(buckets.tolist())
            self._note(len(numbers), float(numbers.sum()), float(numbers.min()), float(numbers.max()))

    def merge(self, other: "Distribution") -> None:
        self.buckets.update(other.buckets)
        self._note(other.count, other.sum, other.min, other.max)

    def percentile(self, percent: float | Fraction) -> float | None:
        """By nearest rank: the roundest number in the sample's bucket, and never outside the samples."""
        if not self.count:
            return None
        rank = rank_of(percent, self.count)
        if rank >= self.count:
            return self.max
        if rank <= 1:
            return self.min
        buckets = sorted(self.buckets)
        bucket = buckets[int(np.searchsorted(np.cumsum([self.buckets[each] for each in buckets]), rank))]
        return min(max(math.copysign(_roundest(abs(bucket)), bucket), self.min), self.max)

    def summary(self) -> Measure:
        mean = min(max(self.sum / self.count, self.min), self.max) if self.count else None
        figures = {"count": self.count, "sum": self.sum, **figures_of(self.percentile, mean)}
        return cast(Measure, Summary(figures, self.percentile, self.as_text))

    def as_text(self) -> str:
        state = [self.count, self.sum, self.min, self.max, sorted(self.buckets.items())]
        return base64.b64encode(zlib.compress(json.dumps(state).encode(), 1)).decode()

    @classmethod
    def from_text(cls, text: str) -> Self:
        self = cls()
        self.count, self.sum, self.min, self.max, buckets = json.loads(zlib.decompress(base64.b64decode(text)))
        self.buckets.update(dict(buckets))
        return self

    def _note(self, count: int, total: float, lowest: float, highest: float) -> None:
        self.count += count
        self.sum += total
        self.min, self.max = min(self.min, lowest), max(self.max, highest)


def _roundest(bucket: int) -> float:
    low, high = struct.unpack("2d", struct.pack("2q", bucket << _DROPPED_BITS, (bucket + 1) << _DROPPED_BITS))
    roundings = (float(Context(digits, ROUND_CEILING).plus(Decimal(low))) for digits in range(1, 6))
    return next(value for value in roundings if value < high)
