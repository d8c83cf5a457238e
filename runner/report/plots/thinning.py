"""A series of any length as a bounded number of points, which keep its peaks, its dips and its gaps."""

from dataclasses import dataclass

BUCKETS = 300

Point = tuple[float, float]
_Sample = tuple[float, int, float]  # value, place in the series, time


@dataclass
class _Bucket:
    lowest: _Sample | None
    highest: _Sample | None
    broken: bool

    def absorb(self, other: "_Bucket") -> "_Bucket":
        self.lowest = min(filter(None, (self.lowest, other.lowest)), default=None)
        self.highest = max(filter(None, (self.highest, other.highest)), default=None)
        self.broken |= other.broken
        return self


class Track:
    """Buckets of equally many samples. When there are too many, neighbours merge."""

    def __init__(self) -> None:
        self._buckets: list[_Bucket] = []
        self._count, self._each = 0, 1

    def add(self, time: float, value: float | None) -> None:
        """None is a gap."""
        sample = None if value is None else (value, self._count, time)
        bucket = _Bucket(sample, sample, value is None)
        if self._count % self._each:
            self._buckets[-1].absorb(bucket)
        else:
            if len(self._buckets) == 2 * BUCKETS:
                self._buckets = [a.absorb(b) for a, b in zip(self._buckets[::2], self._buckets[1::2], strict=True)]
                self._each *= 2
            self._buckets.append(bucket)
        self._count += 1

    def points(self) -> list[Point | None]:
        found: list[Point | None] = []
        for bucket in self._buckets:
            samples = sorted({each for each in (bucket.lowest, bucket.highest) if each}, key=lambda each: each[1])
            found += [(time, value) for value, _, time in samples]
            if bucket.broken:
                found.append(None)
        return found
