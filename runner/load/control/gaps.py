"""Stretches with no success, and what each fault had to do with them. Times are from the window's start."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runner.load.control.waits import Span, Waits
from runner.load.histogram import Floats
from runner.load.tally import union
from runner.results.load import FaultRow
from runner.results.records import Fault


@dataclass
class _Aftermath:
    """From a fault until the next one."""

    fault: Fault
    at_s: float
    waits: Waits
    served_s: float  # the last success before the fault
    answered_s: float = math.inf  # the first success of an operation that was sent after the fault
    first_error_s: float = math.inf
    until_s: float = math.inf
    errors: int = 0
    gap_s: float = 0.0  # the longest that has ended
    unanswered_s: float = 0.0  # the gap from the fault to `answered_s`, once there is that
    unserved_s: float = 0.0  # and from `served_s`

    def owns(self, start_s: float) -> bool:
        """Whether a gap that began at `start_s`, and is still open at the next fault, counts as this fault's outage.

        It does if, when the next fault comes, it has already lasted longer than any gap that ended since this fault.
        """
        return self.until_s == math.inf or self.waits.gap_s(start_s, self.until_s) > self.gap_s

    def add_errors(self, failed_at: Counter[int]) -> None:
        own = [ms for ms in failed_at if self.at_s < (ms + 1) / 1000 <= self.until_s]
        self.errors += sum(failed_at[ms] for ms in own)
        self.first_error_s = min(self.first_error_s, min(own, default=math.inf) / 1000)

    def add_answers(self, spans: Floats, newest: Floats) -> None:
        if len(earlier := spans[spans[:, 0] <= self.at_s]):
            self.served_s = min(float(earlier[-1, 1]), self.at_s)
        self.answered_s = float(newest[newest[:, 0] > self.at_s, 1].min(initial=self.answered_s))
        if self.answered_s != math.inf:
            self.unanswered_s = self.waits.ended_gap_s(self.at_s, self.answered_s, newest)
            self.unserved_s = self.waits.ended_gap_s(self.served_s, self.answered_s, newest)

    def add_gaps(self, starts: Floats, ends: Floats, lengths: Floats) -> None:
        inside = lengths[(ends > self.at_s) & (ends <= self.until_s)]
        self.gap_s = float(inside.max(initial=self.gap_s))
        spans_next_fault = (starts < self.until_s) & (ends > self.until_s)
        for start, length in zip(starts[spans_next_fault], lengths[spans_next_fault], strict=True):
            if self.owns(start):
                self.gap_s = max(self.gap_s, float(length))


class Gaps:
    """Takes each second's moments once, in order, and keeps only the maxima. `waits` says how long a gap counts."""

    def __init__(self, rests: Sequence[Span] = ()) -> None:
        self.waits = Waits(rests)
        self._last_s = 0.0  # of a success; the window's edge until there is one
        self._last_error_s = -math.inf
        self._longest_s = 0.0
        self._aftermaths: list[_Aftermath] = []

    def fault(self, fault: Fault, at_s: float) -> None:
        """To be called before the second in which it happened is added."""
        if self._aftermaths:
            self._aftermaths[-1].until_s = at_s
        self._aftermaths.append(_Aftermath(fault, at_s, self.waits, served_s=min(self._last_s, at_s)))

    def add(self, busy: list[Floats], newest: list[Floats], failed_at: Counter[int]) -> None:
        """The arguments are those of one second's Tally."""
        current = [each for each in self._aftermaths if each.until_s > self._last_s]
        if failed_at:
            self._last_error_s = (max(failed_at) + 1) / 1000
            for each in current:
                each.add_errors(failed_at)
        self.waits.add_failures(failed_at)
        if busy:
            self._add_successes(busy, np.concatenate(newest), current)
        unanswered = [each for each in self._aftermaths if each.answered_s == math.inf]
        self.waits.keep_for([self._last_s, *(each.served_s for each in unanswered)])

    def _add_successes(self, busy: list[Floats], newest: Floats, current: list[_Aftermath]) -> None:
        spans = np.concatenate(busy)
        spans = spans[np.argsort(spans[:, 0])]
        spans = union(spans[:, 0], spans[:, 1])
        starts, ends = np.concatenate([[self._last_s], spans[:-1, 1]]), spans[:, 0]
        lengths = self.waits.gaps_s(starts, ends, newest)
        self._longest_s = max(self._longest_s, float(lengths.max()))
        for each in current:
            each.add_gaps(starts, ends, lengths)
        for each in self._aftermaths:
            if each.answered_s == math.inf:
                each.add_answers(spans, newest)
        self._last_s = float(spans[-1, 1])

    def trailing_s(self, end_s: float) -> float:
        return max(self.waits.gap_s(self._last_s, end_s), 0.0)

    def longest_s(self, end_s: float) -> float:
        return max(self._longest_s, self.trailing_s(end_s))

    def faults(self, end_s: float, usual_s: float, gap_open: bool) -> list[FaultRow]:
        """The result's `faults`. A healthy system may take `usual_s` to give its next success."""
        rows: list[FaultRow] = []
        for each in self._aftermaths:
            fault, inside = each.fault, 0 <= each.at_s < end_s
            rows.append(
                {
                    "kind": fault.kind,
                    "target": fault.target,
                    "targets": list(fault.targets),
                    "at_s": fault.at_s,
                    "in_window": inside,
                    "errors": each.errors if inside else None,
                    "outage_s": round(self._outage_s(each, end_s, usual_s), 6) if inside else None,
                    "recovered": self._recovered(each, end_s, usual_s, gap_open) if inside else None,
                }
            )
        return rows

    def _outage_s(self, aftermath: _Aftermath, end_s: float, usual_s: float) -> float:
        """The longest gap that begins before the next fault. Replies that were in flight at the fault end none."""
        outage_s = aftermath.gap_s
        if aftermath.owns(self._last_s):
            outage_s = max(outage_s, self.trailing_s(end_s))
        unanswered_s, unserved_s = aftermath.unanswered_s, aftermath.unserved_s
        if aftermath.answered_s > end_s:
            unanswered_s, unserved_s = (self.waits.gap_s(at, end_s) for at in (aftermath.at_s, aftermath.served_s))
        # After a harmless fault, too, the first new answer takes as long as any operation does. That is no outage.
        harmed = aftermath.first_error_s < aftermath.answered_s or unanswered_s > usual_s
        return max(outage_s, unserved_s) if harmed else outage_s

    def _recovered(self, aftermath: _Aftermath, end_s: float, usual_s: float, gap_open: bool) -> bool:
        if aftermath.answered_s == math.inf:
            return False
        if not aftermath.owns(self._last_s):
            return True
        # New operations may still succeed for a moment after a fault, so the end of the window decides.
        trailing_s = self.trailing_s(end_s)
        failing = self._last_error_s > self._last_s and trailing_s > aftermath.gap_s
        silent = trailing_s > max(usual_s, self._last_s - aftermath.at_s)
        return not (gap_open or failing or silent)
