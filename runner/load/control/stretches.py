"""`between` and `windows` of a finished load, computed from its log of histograms."""

import functools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Self, cast

from runner.expr import NoData
from runner.expr.deadline import check_time
from runner.expr.library.stretches import Seconds
from runner.expr.summaries import Summary
from runner.load.control.histogram_log import Line, SecondsReader
from runner.load.histogram import Histogram
from runner.results.load import Latency, Stretch
from runner.results.secrets import Own

ROUNDING_S = 2e-6  # the times in a result have six decimals


@dataclass
class _Sum:
    ok: int = 0
    errors: int = 0
    succeeded: int = 0
    latency: Histogram = field(default_factory=Histogram)

    def add(self, lines: Iterable[Line]) -> tuple[float, float]:
        """Gives the lowest and highest latency among them."""
        lowest_s, highest_s = math.inf, 0.0
        for line in lines:
            check_time()
            self._count(line, 1)
            self.latency.merge(line.latency)
            lowest_s, highest_s = min(lowest_s, line.latency.min_s), max(highest_s, line.latency.max_s)
        return lowest_s, highest_s

    def remove(self, lines: Iterable[Line]) -> None:
        """The extremes of the latency are left to the caller."""
        for line in lines:
            self._count(line, -1)
            self.latency.remove(line.latency)

    def judged_latency(self) -> Histogram:
        """Failing fast is not being fast: with no success there is no latency to judge."""
        return self.latency if self.ok else Histogram()

    def _count(self, line: Line, sign: int) -> None:
        self.ok += sign * line.ok
        self.errors += sign * line.errors
        self.succeeded += sign * line.succeeded


class LoggedSeconds(Own, Seconds):
    """A result's `histograms`: as text the link to the log, and to the two filters the seconds in it."""

    _path: Path
    _start_s: float
    _length_s: float

    @classmethod
    def of(cls, link: str, path: Path, start_s: float, length_s: float) -> Self:
        self = cls(link)
        self._path, self._start_s, self._length_s = path, start_s, length_s
        return self

    def between(self, start_s: float, end_s: float) -> Stretch:
        first = math.ceil(min(max(start_s - self._start_s, 0), self._length_s) - ROUNDING_S)
        end = math.floor(min(max(end_s - self._start_s, 0), self._length_s) + ROUNDING_S)
        if first >= end:
            raise NoData(
                f"no whole second of the load's window ({self._start_s:.2f} to {self._start_s + self._length_s:.2f} s) "
                f"lies between {start_s:.2f} and {end_s:.2f} s"
            )
        # As in `windows`, the last second takes in the part of one with which the load may end.
        to_the_end = end_s - self._start_s + ROUNDING_S >= self._length_s
        total = _Sum()
        total.add(SecondsReader(self._path).lines(range(first, end + 1 if to_the_end else end)))
        return self._stretch(first, self._length_s if to_the_end else end, total, total.judged_latency().summary())

    def windows(self, length: int) -> list[Stretch]:
        if self._length_s + ROUNDING_S < length:
            raise NoData(f"the load's window of {self._length_s:.2f} s is shorter than one window of {length:,} s")

        @functools.cache
        def of_each(percent: Fraction) -> list[float | None]:
            return [total.judged_latency().percentile_ms(percent) for _, _, total in self._slide(length)]

        def percentile(index: int, percent: Fraction) -> float | None:
            return of_each(percent)[index]

        windows = []
        for first, end_s, total in self._slide(length):
            latency = Summary(total.judged_latency().summary(), functools.partial(percentile, first))
            windows.append(self._stretch(first, end_s, total, cast(Latency, latency)))
        return windows

    def _slide(self, length: int) -> Iterator[tuple[int, float, _Sum]]:
        """Each window's edges, and its sum, which lasts until the next is asked for.

        The last takes in the part of a second with which the load may end, so that no operation is in no window.
        """
        reader, total = SecondsReader(self._path), _Sum()
        whole = math.floor(self._length_s + ROUNDING_S)
        extremes: deque[tuple[float, float]] = deque(maxlen=length)
        for end in range(1, whole + 1):
            check_time()
            first, is_last = end - length, end == whole
            extremes.append(total.add(reader.lines(range(end - 1, end + 1 if is_last else end))))
            if first > 0:
                total.remove(reader.lines(range(first - 1, first)))
            if first >= 0:
                total.latency.min_s = min(lowest_s for lowest_s, _ in extremes)
                total.latency.max_s = max(highest_s for _, highest_s in extremes)
                yield first, self._length_s if is_last else end, total

    def _stretch(self, start_s: float, end_s: float, total: _Sum, latency: Latency) -> Stretch:
        return {
            "start_s": round(self._start_s + start_s, 6),
            "end_s": round(self._start_s + end_s, 6),
            "ops": total.ok + total.errors,
            "ok": total.ok,
            "errors": total.errors,
            "ops_per_s": round(total.succeeded / (end_s - start_s), 6),
            "latency_ms": latency,
        }
