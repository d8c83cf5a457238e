"""Stretches with no success, and what each fault had to do with them. Times are from the window's start."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.load.histogram import Floats
from runner.load.tally import union
from runner.results.records import Fault

TOGETHER_S = 0.05  # faults this close, such as those of one `kill` of a list, are one event


@dataclass
class _Aftermath:
    """From a fault until the next one."""

    faults: list[Fault]
    at_s: float
    until_s: float = math.inf
    errors: int = 0
    outage_s: float = 0.0

    def caused(self, start_s: float) -> bool:
        """Whether a gap that goes on past the next fault was this one's: by then it must be the longest so far."""
        return self.until_s - start_s > self.outage_s


class Gaps:
    """Takes each second's moments once, in order, and keeps only the maxima."""

    def __init__(self) -> None:
        self._last_s = 0.0  # of a success; the window's edge until there is one
        self._longest_s = 0.0
        self._aftermaths: list[_Aftermath] = []

    def fault(self, fault: Fault, at_s: float) -> None:
        """To be called before the second in which it happened is added."""
        latest = self._aftermaths[-1] if self._aftermaths else None
        if latest and at_s - latest.at_s < TOGETHER_S and (at_s < 0) == (latest.at_s < 0):
            latest.faults.append(fault)
            return
        if latest:
            latest.until_s = at_s
        self._aftermaths.append(_Aftermath([fault], at_s))

    def add(self, busy: list[Floats], failed_at: Counter[int]) -> None:
        current = [each for each in self._aftermaths if each.until_s > self._last_s]
        for each in current:
            each.errors += sum(n for ms, n in failed_at.items() if each.at_s < (ms + 1) / 1000 <= each.until_s)
        if not busy:
            return
        spans = np.concatenate(busy)
        spans = spans[np.argsort(spans[:, 0])]
        spans = union(spans[:, 0], spans[:, 1])
        starts, ends = np.concatenate([[self._last_s], spans[:-1, 1]]), spans[:, 0]
        self._longest_s = max(self._longest_s, float((ends - starts).max()))
        for each in current:
            inside = (ends - starts)[(ends > each.at_s) & (ends <= each.until_s)]
            each.outage_s = max(each.outage_s, float(inside.max(initial=0.0)))
            for start, end in np.column_stack([starts, ends])[(starts < each.until_s) & (ends > each.until_s)]:
                each.outage_s = float(end - start) if each.caused(start) else each.outage_s
        self._last_s = float(spans[-1, 1])

    def trailing_s(self, end_s: float) -> float:
        return max(end_s - self._last_s, 0.0)

    def longest_s(self, end_s: float) -> float:
        return max(self._longest_s, self.trailing_s(end_s))

    def faults(self, end_s: float, gap_open: bool) -> list[dict[str, Any]]:
        """The result's `faults`. An outage is the longest gap that begins before the next fault."""
        rows = []
        for each in self._aftermaths:
            inside, to_the_end = 0 <= each.at_s < end_s, each.caused(self._last_s)
            measured = {
                "errors": each.errors,
                "outage_s": round(max(each.outage_s, self.trailing_s(end_s) if to_the_end else 0.0), 6),
                "recovered": self._last_s > each.at_s and not (gap_open and to_the_end),
            }
            rows += [
                {"kind": fault.kind, "target": fault.target, "at_s": fault.at_s, "in_window": inside}
                | (measured if inside else dict.fromkeys(measured))
                for fault in each.faults
            ]
        return rows
