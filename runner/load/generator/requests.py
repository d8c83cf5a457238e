"""The samples of what an operation is made of: a flow's requests, a mix's entries, and what Python code notes.

A Python driver's threads add samples too, so each buffer is only ever appended to, and emptied from its front.
"""

import struct
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator

import numpy as np

from runner.load.generator.backlog import Slices
from runner.load.generator.periods import Periods, Picked, groups
from runner.load.histogram import Floats, Whole
from runner.load.names import MAX_NAMES, too_many_names
from runner.load.op import REQUEST, UNNAMED, UNSENT
from runner.load.plan import Work
from runner.load.tally import Outcomes, Tally
from runner.results.failures import Failure

DUE, ENDED, LATENCY, NAME, STATUS = range(5)  # the columns of REQUEST
_MEASURE = struct.Struct("3d")  # the operation's scheduled time, the number, and the index of its name


class RequestRecorder:
    """A sample is measured if its operation is: one that was due in the window, or that failed after it had opened."""

    def __init__(self, work: Work, periods: Periods) -> None:
        self.samples = bytearray()  # of REQUEST, for successes
        self._work, self._periods = work, periods
        self._failures: deque[tuple[str, bytes]] = deque()  # each a kind and a REQUEST
        self._measures = bytearray()
        self._names = list(work.names)
        self._timed: dict[str, int] = {}
        self._measured: dict[str, int] = {}
        self._naming = threading.Lock()

    def failed(self, due: float, ended: float, latency_s: float, name: int, status: int, kind: str) -> None:
        self._failures.append((kind, REQUEST.pack(due, ended, latency_s, name, status)))

    def timed_name(self, name: str) -> int:
        if name not in self._timed:
            if name in self._work.names:
                raise Failure(f"`op.timed` has the name '{name}', which is taken in this load: choose another")
            self._add_name(name, self._timed)
        return self._timed[name]

    def measure(self, due: float, name: str, number: float) -> None:
        if name not in self._measured:
            self._add_name(name, self._measured)
        self._measures.extend(_MEASURE.pack(due, number, self._measured[name]))

    @property
    def waiting(self) -> int:
        return len(self.samples) // REQUEST.size + len(self._failures) + len(self._measures) // _MEASURE.size

    def tally(self, tally_now: Callable[[], Tally]) -> None:
        if self.samples:
            self._count_successes(_taken(self.samples, REQUEST), tally_now)
        by_kind: defaultdict[str, bytearray] = defaultdict(bytearray)
        for _ in range(len(self._failures)):
            kind, sample = self._failures.popleft()
            by_kind[kind] += sample
        for kind, samples in by_kind.items():
            columns = _taken(samples, REQUEST)
            self._count(columns[:, columns[ENDED] >= self._periods.window.start], kind, tally_now)
        if self._measures:
            columns = _taken(self._measures, _MEASURE)
            _, numbers, names = columns[:, columns[DUE] >= self._periods.window.start]
            for name, picked in groups(names.astype(np.int64)):
                tally_now().measures[self._names[name]].record(numbers[picked])

    def unsent(self, slices: Slices, now: float, tally: Tally) -> None:
        """An operation that was never sent counts in its entry of a `mix`, and in its flow's first request."""
        if not self._work.entries:
            return
        for entry, picked in groups(slices.entries):
            due, counts = self._periods.window.start + slices.due_s[picked], slices.counts[picked]
            for name in self._work.entries[entry].names:
                for outcomes, some in self._by_stage_and_name(due, np.full(len(due), name), tally):
                    outcomes.record(now - due[some], UNSENT, counts[some])

    def _add_name(self, name: str, indexes: dict[str, int]) -> None:
        with self._naming:
            if name not in indexes:
                if len(self._names) >= MAX_NAMES:
                    raise Failure(too_many_names(name))
                self._names.append(name)
                indexes[name] = len(self._names) - 1

    def _count_successes(self, columns: Floats, tally_now: Callable[[], Tally]) -> None:
        window = self._periods.window
        self._count(columns[:, columns[DUE] >= window.start], None, tally_now)
        inside = (columns[ENDED] >= window.start) & (columns[ENDED] < window.end)
        if inside.any():
            ended, names = columns[ENDED, inside], columns[NAME, inside].astype(np.int64)
            for outcomes, picked in self._by_stage_and_name(ended, names, tally_now()):
                outcomes.succeeded += len(ended[picked])

    def _count(self, columns: Floats, error_kind: str | None, tally_now: Callable[[], Tally]) -> None:
        if columns.shape[1]:
            tally = tally_now()
            tally.count_statuses(columns[STATUS])
            for outcomes, picked in self._by_stage_and_name(columns[DUE], columns[NAME].astype(np.int64), tally):
                outcomes.record(columns[LATENCY, picked], error_kind)

    def _by_stage_and_name(self, moments: Floats, names: Whole, tally: Tally) -> Iterator[tuple[Outcomes, Picked]]:
        keys = np.where(names == UNNAMED, UNNAMED, self._periods.stages(moments) * MAX_NAMES + names)
        for key, picked in groups(keys):
            if key != UNNAMED:
                stage, name = divmod(key, MAX_NAMES)
                yield tally.by_stage_and_name[stage, self._names[name]], picked


def _taken(samples: bytearray, layout: struct.Struct) -> Floats:
    """As columns. The array is emptied in place, since every user holds this very one."""
    data = bytes(samples)
    del samples[: len(data)]
    return np.frombuffer(data).reshape(-1, layout.size // 8).T
