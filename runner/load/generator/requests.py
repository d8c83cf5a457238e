"""The samples of what an operation is made of: the requests of a flow, and the entries of a mix."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from runner.load.histogram import Floats
from runner.load.op import REQUEST, UNNAMED
from runner.load.tally import Tally, counted

DUE, ENDED, LATENCY, NAME, STATUS = range(5)  # the columns of REQUEST


class RequestRecorder:
    """A sample is measured if its operation is: one that was due in the window, or that failed after it had opened."""

    def __init__(self) -> None:
        self.samples = bytearray()  # of REQUEST, for successes
        self._failures: defaultdict[str, bytearray] = defaultdict(bytearray)  # by kind

    def failed(self, due: float, ended: float, latency_s: float, name: int, status: int, kind: str) -> None:
        self._failures[kind] += REQUEST.pack(due, ended, latency_s, name, status)

    @property
    def waiting(self) -> int:
        return (len(self.samples) + sum(map(len, self._failures.values()))) // REQUEST.size

    def tally(self, window_start: float, tally_now: Callable[[], Tally]) -> None:
        if self.samples:
            columns = _columns(self.samples)
            del self.samples[:]  # in place: every user holds this very array
            _count(columns[:, columns[DUE] >= window_start], None, tally_now)
        for kind, failures in self._failures.items():
            columns = _columns(failures)
            _count(columns[:, columns[ENDED] >= window_start], kind, tally_now)
        self._failures.clear()


def _columns(samples: bytearray) -> Floats:
    return np.frombuffer(bytes(samples)).reshape(-1, 5).T


def _count(columns: Floats, error_kind: str | None, tally_now: Callable[[], Tally]) -> None:
    if not columns.shape[1]:
        return
    tally = tally_now()
    tally.count_statuses(columns[STATUS])
    for name in counted(columns[NAME] - UNNAMED):
        if (name := name + UNNAMED) != UNNAMED:
            tally.by_name[name].record(columns[LATENCY, columns[NAME] == name], error_kind)
