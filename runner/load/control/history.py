"""A load's history file, from the events that its generators report.

How far a machine's clock may be off is known only when the load is over. So the events go to a spool as they come, and
are put in order afterwards. Neither step holds more than a few seconds of them.
"""

import heapq
import itertools
import math
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.load.protocol import HistoryEvent

_processes = itertools.count()  # so that no two loads of a run have the same one

_Timed = tuple[int, int, int, HistoryEvent]  # nanoseconds on the cell's clock, arrival, operation, event


@dataclass
class RecordedHistory:
    """What `audit` gets of a load. `epoch` is zero on its clock. It is not `complete` if a generator was lost."""

    path: Path
    epoch: float
    complete: bool = True


class HistorySpool:
    """For one run of generators."""

    def __init__(self, history: RecordedHistory) -> None:
        self._history = history
        self._file = tempfile.TemporaryFile(dir=history.path.parent)  # noqa: SIM115

    def add(self, generator: int, second: int, events: Sequence[HistoryEvent]) -> None:
        """That generator has now reported all that happened up to the end of that second."""
        pickle.dump((generator, second, events), self._file)

    def write(self, start_s: float, uncertainties_s: Sequence[float], *, complete: bool) -> None:
        """Add to the file. `start_s` is when the window opened, and there is an uncertainty for each generator."""
        was_complete, self._history.complete = self._history.complete, False
        with self._file, self._history.path.open("a", encoding="utf-8") as lines:
            lines.writelines(_lines(self._in_order(start_s, uncertainties_s)))
        self._history.complete = was_complete and complete

    def _reports(self) -> Iterator[tuple[int, int, Sequence[HistoryEvent]]]:
        end = self._file.tell()
        self._file.seek(0)
        while self._file.tell() < end:
            yield pickle.load(self._file)

    def _in_order(self, start_s: float, uncertainties_s: Sequence[float]) -> Iterator[_Timed]:
        """An invocation moves earlier and a completion later, so that the true times lie between them."""
        waiting: list[_Timed] = []
        reported_to = [-math.inf] * len(uncertainties_s)
        arrivals, open_operations, widest_s = itertools.count(), {}, max(uncertainties_s)
        for generator, second, events in self._reports():
            margin_s = uncertainties_s[generator]
            for event in events:
                at_s, worker, kind = event[:3]
                arrival = next(arrivals)
                if kind == "invoke":
                    open_operations[worker] = operation = arrival
                    at_ns = math.floor((start_s + at_s - margin_s) * 1e9)
                else:
                    operation = open_operations.pop(worker)
                    at_ns = math.ceil((start_s + at_s + margin_s) * 1e9)
                heapq.heappush(waiting, (at_ns, arrival, operation, event))
            reported_to[generator] = second + 1
            settled_ns = (start_s + min(reported_to) - widest_s - 0.001) * 1e9
            while waiting and waiting[0][0] < settled_ns:
                yield heapq.heappop(waiting)
        yield from sorted(waiting)


def _lines(events: Iterator[_Timed]) -> Iterator[str]:
    """A worker needs a new process after an `info`, and a second one where its operations seem to overlap."""
    free: defaultdict[int, list[int]] = defaultdict(list)  # by worker
    busy: dict[int, int] = {}  # by operation
    for at_ns, _, operation, (_, worker, kind, f, key, value) in events:
        if kind == "invoke":
            process = busy[operation] = free[worker].pop() if free[worker] else next(_processes)
        else:
            process = busy.pop(operation)
            if kind != "info":
                free[worker].append(process)
        meaning = f'"f": "{f}", "key": {key}, "value": {value}'
        yield f'{{"process": {process}, "type": "{kind}", {meaning}, "time": {at_ns}}}\n'
