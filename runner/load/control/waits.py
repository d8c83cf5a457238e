"""How much of a time without a success is the system's doing. Times are from the window's start.

In a plain load all of it is. One with stages, Poisson arrivals or think time also pauses by design, so its generators
report when requests were kept waiting. A gap is then the longest such wait, or the time for which operations failed.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from runner.load.histogram import Floats
from runner.load.tally import GAP_RESOLUTION_S

RESOLUTION_S = 0.05  # a wait that is shorter may have fallen between two looks

Span = tuple[float, float]


class Waits:
    """`rests` are the stages that send nothing."""

    def __init__(self, rests: Sequence[Span] = ()) -> None:
        self.are_reported = False
        self._rests = rests
        self._waits: list[Span] = []
        self._failures: list[float] = []  # in order

    def add(self, waits: Iterable[Span]) -> None:
        self.are_reported = True
        self._waits += waits

    def add_failures(self, failed_at: Counter[int]) -> None:
        if self.are_reported:
            self._failures += [ms / 1000 for ms in sorted(failed_at)]

    def gaps_s(self, starts: Floats, ends: Floats, newest: Floats) -> Floats:
        """Of gaps that each ended in a success. `newest` is of that second's Tally."""
        lengths = ends - starts
        if self.are_reported:
            for index in np.flatnonzero(lengths > RESOLUTION_S):
                lengths[index] = self.ended_gap_s(float(starts[index]), float(ends[index]), newest)
        return lengths

    def ended_gap_s(self, start: float, end: float, newest: Floats) -> float:
        sent = float(newest[newest[:, 1] <= end, 0].max(initial=start))
        return self.gap_s(start, end, sent)

    def gap_s(self, start: float, end: float, served_from: float | None = None) -> float:
        """`served_from` is when the operation began that ended the gap. Until then, a system that failed still does."""
        if not self.are_reported or end - start <= RESOLUTION_S:
            return end - start
        longest_s = max(self._longest_wait_s(start, end), RESOLUTION_S)
        failures = [at for at in self._failures if start - GAP_RESOLUTION_S < at <= end]
        if not failures:
            return longest_s
        first = failures[0]
        began = max(min((sent for sent, until in self._waits if sent <= first <= until), default=first), start)
        ended = end if served_from is None else max(served_from, failures[-1])
        failing_s = ended - began - sum(_overlap_s(rest, first, ended) for rest in self._rests)
        return max(longest_s, failing_s + self._longest_wait_s(ended, end))

    def keep_for(self, starts: Collection[float]) -> None:
        """Forget all that no gap from one of these times on needs, so that a long outage takes no memory."""
        failures = self._failures
        firsts = {start: next((at for at in failures if at > start - GAP_RESOLUTION_S), None) for start in starts}
        self._failures = sorted({at for at in firsts.values() if at is not None} | set(failures[-1:]))
        earliest, failing_from = min(starts), firsts[max(starts)]
        self._waits = [
            (sent, until)
            for sent, until in dict(sorted(self._waits)).items()
            if until > earliest and not (failing_from is not None and failing_from < sent and until < failures[-1])
        ]

    def _longest_wait_s(self, start: float, end: float) -> float:
        return max((_overlap_s(wait, start, end) for wait in self._waits), default=0.0)


def _overlap_s(span: Span, start: float, end: float) -> float:
    return max(min(span[1], end) - max(span[0], start), 0.0)
