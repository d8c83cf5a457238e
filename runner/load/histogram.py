"""Latencies in HdrHistogram's buckets (nanoseconds, three digits), recorded and merged in bulk with numpy."""

import base64
import math
import struct
import zlib
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from runner.expr.summaries import KEPT, Summary, percent_of
from runner.results.load import Latency, Percentile

Floats = NDArray[np.float64]
Whole = NDArray[np.int64]
_Packed = tuple[bytes, bytes, int, int, float, float, float]  # a Histogram as it travels

DIGITS = 3
HIGHEST_NS = 2**56 - 1  # two years: the age of a backlog is a latency too
_HALF_BITS = 10  # each doubling of the value has 2**10 buckets
_HEAD = struct.Struct("<2q3d")  # of a Histogram as text: first, count, sum_s, min_s, max_s
_KEPT = {key: cast(Fraction, percent_of(key)) for key in KEPT}


def bucket_of(nanoseconds: Floats) -> NDArray[np.int64]:
    doublings = np.maximum(np.frexp(nanoseconds)[1] - (_HALF_BITS + 1), 0)
    index: NDArray[np.int64] = (doublings << _HALF_BITS) + np.ldexp(nanoseconds, -doublings).astype(np.int64)
    return index


def bounds_of(bucket: int) -> tuple[int, int]:
    """The nanoseconds that a bucket holds, as a half-open range."""
    doublings = max((bucket >> _HALF_BITS) - 1, 0)
    low = (bucket - (doublings << _HALF_BITS)) << doublings
    return low, low + (1 << doublings)


def rank_of(percent: float | Fraction, count: int) -> int:
    """The nearest rank, from 1."""
    return math.ceil((percent if isinstance(percent, Fraction) else Fraction(str(percent))) * count / 100)


def figures_of(percentile: Callable[[float | Fraction], float | None], mean: float | None) -> dict[str, float | None]:
    """What every summary lists."""
    kept = {key: percentile(percent) for key, percent in _KEPT.items()}
    return {"min": percentile(0), "mean": mean, **kept, "max": percentile(100)}


class Histogram:
    """`counts` covers only the buckets from `first` to the highest in use, so a second's worth is small.

    The count, sum, minimum and maximum are kept exactly, also of a value beyond the last bucket.
    """

    def __init__(self) -> None:
        self.first = 0
        self.counts: NDArray[np.int64] = np.zeros(0, np.int64)
        self.count = 0
        self.sum_s, self.min_s, self.max_s = 0.0, math.inf, 0.0

    def record(self, seconds: Floats, times: Whole | None = None) -> None:
        """Each once, or as many `times` as is given for it, which is at least once."""
        if not len(seconds):
            return
        seconds = np.maximum(seconds, 0.0)
        buckets = bucket_of(np.minimum(np.rint(seconds * 1e9), HIGHEST_NS - 2**10))
        first = int(buckets.min())
        self._add(first, np.bincount(buckets - first, times).astype(np.int64, copy=False))
        count, sum_s = (len(seconds), seconds.sum()) if times is None else (times.sum(), (seconds * times).sum())
        self._note(int(count), float(sum_s), float(seconds.min()), float(seconds.max()))

    def merge(self, other: "Histogram") -> None:
        if other.count:
            self._add(other.first, other.counts)
            self._note(other.count, other.sum_s, other.min_s, other.max_s)

    def remove(self, other: "Histogram") -> None:
        """Take out what was merged. The minimum and maximum stay, for the caller to set."""
        if other.count:
            self._add(other.first, -other.counts)
            self.count -= other.count
            self.sum_s -= other.sum_s

    def percentile_ms(self, percent: float | Fraction) -> float | None:
        """By nearest rank: the roundest number in the sample's bucket, and never outside the samples."""
        if not self.count:
            return None
        rank = rank_of(percent, self.count)
        if rank >= self.count:
            return _ms(self.max_s)
        if rank <= 1:
            return _ms(self.min_s)
        low, high = bounds_of(self.first + int(np.searchsorted(np.cumsum(self.counts), rank)))
        roundings = (float(f"{(low + high - 1) / 2:.{digits}g}") for digits in range(DIGITS, DIGITS + 3))
        nanoseconds = next((value for value in roundings if low <= value < high), low)
        return _ms(min(max(nanoseconds / 1e9, self.min_s), self.max_s))

    def counts_up_to(self, bounds_s: Sequence[float]) -> list[int]:
        """How many samples are at most each bound, to three digits."""
        reached = np.concatenate([[0], np.cumsum(self.counts)])
        buckets = bucket_of(np.rint(np.array(bounds_s, np.float64) * 1e9))
        return [int(count) for count in reached[np.clip(buckets - self.first + 1, 0, len(self.counts))]]

    def summary(self) -> Latency:
        """In milliseconds, and all null when there is no sample."""
        mean_s = min(max(self.sum_s / self.count, self.min_s), self.max_s) if self.count else 0.0
        figures = figures_of(self.percentile_ms, _ms(mean_s) if self.count else None)
        return cast(Latency, Summary(figures, self.percentile_ms, self.as_text))

    def curve(self) -> list[Percentile]:
        """Percentiles that get denser towards the tail, as far as the samples reach."""
        tails = (share / 10**nines for nines in range(9) for share in (10, 7.5, 5, 3, 2, 1.5))
        percents = [0, 10, 25, 50, 60, 70, 80, 85, *(round(100 - t, 9) for t in tails if t * self.count >= 100), 100]
        return [{"percentile": percent, "ms": self.percentile_ms(percent)} for percent in percents if self.count]

    def as_text(self) -> str:
        head = _HEAD.pack(self.first, self.count, self.sum_s, self.min_s, self.max_s)
        counts = self.counts.astype(np.min_scalar_type(self.count).newbyteorder("<"))
        return base64.b64encode(zlib.compress(head + counts.tobytes(), 1)).decode()

    @classmethod
    def from_text(cls, text: str) -> Self:
        self, data = cls(), zlib.decompress(base64.b64decode(text))
        self.first, self.count, self.sum_s, self.min_s, self.max_s = _HEAD.unpack_from(data)
        counts = np.frombuffer(data[_HEAD.size :], np.min_scalar_type(self.count).newbyteorder("<"))
        self.counts = counts.astype(np.int64)
        return self

    def _note(self, count: int, sum_s: float, min_s: float, max_s: float) -> None:
        self.count += count
        self.sum_s += sum_s
        self.min_s, self.max_s = min(self.min_s, min_s), max(self.max_s, max_s)

    def _add(self, first: int, counts: NDArray[np.int64]) -> None:
        if not len(self.counts):
            self.first, self.counts = first, counts.copy()
            return
        low, high = min(first, self.first), max(first + len(counts), self.first + len(self.counts))
        if high - low > len(self.counts):
            wider = np.zeros(high - low, np.int64)
            wider[self.first - low : self.first - low + len(self.counts)] = self.counts
            self.first, self.counts = low, wider
        self.counts[first - low : first - low + len(counts)] += counts

    def __getstate__(self) -> _Packed:
        """Only the buckets in use travel, each count in as few bytes as will do."""
        used = np.flatnonzero(self.counts)
        counts = self.counts[used].astype(np.min_scalar_type(self.count))
        numbers = (self.first, self.count, self.sum_s, self.min_s, self.max_s)
        return used.astype(np.uint16).tobytes(), counts.tobytes(), *numbers

    def __setstate__(self, state: _Packed) -> None:
        buckets, counts, self.first, self.count, self.sum_s, self.min_s, self.max_s = state
        used = np.frombuffer(buckets, np.uint16)
        self.counts = np.zeros(int(used[-1]) + 1 if len(used) else 0, np.int64)
        self.counts[used] = np.frombuffer(counts, np.min_scalar_type(self.count))


def _ms(seconds: float) -> float:
    return round(seconds * 1000, 6)
