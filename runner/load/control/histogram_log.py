"""A load's histograms in a JSON Lines file: those of the seconds in which operations were due, and of its summaries.

A line of a second has `second` (from the window's start), `ok`, `errors`, `succeeded` and `latency`. Operations end
in any order, so one second may have several lines, which add up.
"""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.load.histogram import Histogram
from runner.load.tally import Outcomes, Tally
from runner.results.rows import Rows
from runner.results.secrets import Own

HELD_S = 2  # a second waits this long for its operations to end, so that most have one line


class SecondsWriter:
    """`due` counts the operations of each second."""

    def __init__(self, rows: Rows) -> None:
        self.due = array("q")
        self._rows = rows
        self._held: defaultdict[int, Outcomes] = defaultdict(Outcomes)

    def add(self, second: int, tally: Tally) -> None:
        """`tally` is of what ended in `second`."""
        self._held[second].succeeded += tally.succeeded
        for due_second, outcomes in tally.by_due_second.items():
            self._held[due_second].add(outcomes)
        self._write([each for each in self._held if each <= second - HELD_S])

    def close(self) -> None:
        self._write(list(self._held))

    def _write(self, seconds: list[int]) -> None:
        lines = []
        for second in sorted(seconds):
            outcomes = self._held.pop(second)
            self.due.extend([0] * (second + 1 - len(self.due)))
            self.due[second] += outcomes.ok + outcomes.errors
            counts = {"ok": outcomes.ok, "errors": outcomes.errors, "succeeded": outcomes.succeeded}
            if any(counts.values()):
                lines.append({"second": second, **counts, "latency": Own(outcomes.latency().as_text())})
        if lines:
            self._rows.extend(lines)


@dataclass(frozen=True)
class Line:
    ok: int
    errors: int
    succeeded: int
    latency: Histogram


class SecondsReader:
    """It keeps only where each second's lines are."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: defaultdict[int, list[int]] = defaultdict(list)
        with path.open("rb") as file:
            offset = 0
            for text in file:
                if (second := json.loads(text).get("second")) is not None:
                    self._offsets[second].append(offset)
                offset += len(text)

    def lines(self, seconds: range) -> Iterator[Line]:
        with self._path.open("rb") as file:
            for second in seconds:
                for offset in self._offsets.get(second, ()):
                    file.seek(offset)
                    line = json.loads(file.readline())
                    yield Line(line["ok"], line["errors"], line["succeeded"], Histogram.from_text(line["latency"]))
