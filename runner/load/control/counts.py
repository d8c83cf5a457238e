"""What a load has added to its totals, in a form that is small enough to pass on each second."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:  # it needs numpy, and `validate` does not
    from runner.load.histogram import Histogram

BOUNDS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)


@dataclass(frozen=True)
class Latencies:
    """`up_to` has, for each of BOUNDS_S, how many took at most that long."""

    count: int = 0
    sum_s: float = 0.0
    up_to: tuple[int, ...] = (0,) * len(BOUNDS_S)

    @classmethod
    def of(cls, histogram: "Histogram") -> Self:
        return cls(histogram.count, histogram.sum_s, tuple(histogram.counts_up_to(BOUNDS_S)))

    def __add__(self, other: "Latencies") -> "Latencies":
        up_to = tuple(ours + theirs for ours, theirs in zip(self.up_to, other.up_to, strict=True))
        return Latencies(self.count + other.count, self.sum_s + other.sum_s, up_to)


@dataclass(frozen=True)
class LoadCounts:
    ok: Latencies = Latencies()
    failed: Latencies = Latencies()
    error_kinds: Counter[str] = field(default_factory=Counter)
    bytes: int = 0

    def __add__(self, other: "LoadCounts") -> "LoadCounts":
        kinds = self.error_kinds + other.error_kinds
        return LoadCounts(self.ok + other.ok, self.failed + other.failed, kinds, self.bytes + other.bytes)
