"""A generator's samples: appended as raw bytes on the hot path, and tallied by the second in bulk."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from runner.load.generator.requests import RequestRecorder
from runner.load.generator.schedule import Schedule
from runner.load.histogram import Floats
from runner.load.op import SAMPLE, UNSENT
from runner.load.protocol import SecondTally
from runner.load.tally import NO_TARGET, Tally, counted, newest_sent, union

BATCH = 2048  # samples: few enough that tallying them holds the loop for well under a millisecond
UNSENT_POINTS = 20_000  # the most latencies that are computed for one backlog
# The columns of SAMPLE. A failure has the first four, and its status.
SCHEDULED, SENT, ENDED, SLEPT, TARGET, SIZE, RECORDS, STATUS = range(8)


@dataclass
class ClockWindow:
    """On the monotonic clock, and half-open. `end` can come sooner than planned, but never before the present."""

    start: float = math.inf
    end: float = math.inf


class Recorder:
    """An operation goes into the second in which it ended."""

    def __init__(self, window: ClockWindow) -> None:
        self.samples = bytearray()  # of SAMPLE
        self.requests = RequestRecorder()
        self.lateness = array("d")
        self.waited = 0  # operations that found no worker free
        self.last_ended = -math.inf
        self._window = window
        self._lags = array("d")
        # Both are by second, kind and target.
        self._failures: defaultdict[tuple[int, str, int], list[tuple[float, ...]]] = defaultdict(list)
        self._examples: dict[tuple[int, str, int], str] = {}
        self._pushed = False
        self._seconds: defaultdict[int, Tally] = defaultdict(Tally)
        self._next_second = 0

    def begin(self, warmup_s: float) -> None:
        self._next_second = math.floor(-warmup_s)

    def failed(
        self,
        scheduled: float,
        sent: float,
        now: float,
        target: int,
        kind: str,
        detail: str,
        slept: float = 0.0,
        status: int = 0,
    ) -> None:
        key = (self._second(now), kind, target)
        self._failures[key].append((scheduled, sent, now, slept, status))
        self._examples.setdefault(key, detail)

    def delivered(self, now: float, size: int, lags_s: Sequence[float], target: int) -> None:
        """What is pushed counts by its arrival, so that is its scheduled time, and its latency is from `sent`."""
        self._pushed = True
        if now < self._window.end:
            self.samples += SAMPLE.pack(now, now - max(lags_s), now, 0.0, target, size, len(lags_s), 0)
            if now >= self._window.start:
                self._lags.extend(lags_s)

    def undelivered(self, now: float, waited_s: float, target: int, kind: str, detail: str) -> None:
        self._pushed = True
        if now < self._window.end:
            self.failed(now, now - waited_s, now, target, kind, detail)

    def unsent(self, schedule: Schedule, turns: range, now: float, why: str) -> None:
        """The backlog, with its latency so far. A long one is tallied by the middle of each of its equal slices."""
        if not turns:
            return
        tally, since = self._seconds[self._second(now)], now - self._window.start
        inner = turns[1:-1]
        step = len(inner) // UNSENT_POINTS + 1
        whole = len(inner) // step * step
        ends, middles, rest = {turns[0], turns[-1]}, inner[step // 2 : whole : step], inner[whole:]
        for some, times in ((ends, 1), (middles, step), (rest, 1)):
            tally.failed_latency.record(np.array([since - schedule.time(turn) for turn in some]), times)
        tally.count_errors(UNSENT, len(turns), why)
        tally.errors_by_target[NO_TARGET] += len(turns)
        tally.failed_at[math.floor(since * 1000)] += len(turns)

    def spent(self, cpu_s: float) -> None:
        """CPU time in the window, for the next interval."""
        self._seconds[max(self._next_second, 0)].cpu_s += cpu_s

    def tally_if_full(self) -> None:
        waiting = len(self.samples) // SAMPLE.size + len(self._lags) // 8 + sum(map(len, self._failures.values()))
        if waiting + self.requests.waiting >= BATCH:
            self._tally()

    def intervals(self, now: float, *, last: bool = False) -> Iterator[SecondTally]:
        """The seconds that are over, and with `last` the one that is under way."""
        self._tally()
        end = max([self._second(now), *self._seconds]) + 1 if last else self._second(now)
        while self._next_second < end:
            self._next_second += 1
            yield SecondTally(self._next_second - 1, self._seconds.pop(self._next_second - 1, Tally()))

    def _second(self, moment: float) -> int:
        return max(math.floor(moment - self._window.start), self._next_second)

    def _tally(self) -> None:
        self._tally_successes()
        self._tally_failures()
        self._tally_delays()
        self.requests.tally(self._window.start, lambda: self._seconds[max(self._next_second, 0)])

    def _tally_successes(self) -> None:
        if self.samples:
            columns = np.frombuffer(bytes(self.samples)).reshape(-1, 8).T
            del self.samples[:]  # in place: every Op holds this very array
            ended = columns[ENDED] - self._window.start
            self.last_ended = max(self.last_ended, float(columns[ENDED, -1]))
            start = 0
            while start < len(ended):
                second = self._second(columns[ENDED, start])
                end = int(np.searchsorted(ended, second + 1))
                self._successes(self._seconds[second], columns[:, start:end], warmup=second < 0)
                start = end

    def _tally_failures(self) -> None:
        for key, failures in self._failures.items():
            second, kind, target = key
            self.last_ended = max(self.last_ended, failures[-1][ENDED])
            self._errors(self._seconds[second], np.array(failures).T, kind, target, self._examples[key])
        self._failures.clear()
        self._examples.clear()

    def _tally_delays(self) -> None:
        if self.lateness or self._lags or self.waited:
            tally = self._seconds[max(self._next_second, 0)]
            tally.lateness.record(np.array(self.lateness))
            tally.lag.record(np.array(self._lags))
            tally.waited += self.waited
            self.waited = 0
            del self.lateness[:], self._lags[:]

    def _successes(self, tally: Tally, columns: Floats, *, warmup: bool) -> None:
        inside = int(np.searchsorted(columns[ENDED], self._window.end))
        tally.succeeded += inside
        if warmup:
            return
        if inside:
            tally.succeeded_records += int(columns[RECORDS, :inside].sum())
            tally.succeeded_bytes += int(columns[SIZE, :inside].sum())
            moments = columns[ENDED, :inside] - self._window.start
            tally.busy.append(union(moments, moments))
            # Nobody asked for what is pushed, so its arrival stands for its sending.
            began = columns[SCHEDULED if self._pushed else SENT, :inside] - self._window.start
            tally.newest.append(newest_sent(began, moments))
        scheduled, sent, ended, slept, targets, sizes, records, statuses = self._measured(columns)
        tally.ok_latency.record(ended - (sent if self._pushed else scheduled) - slept)
        tally.service_time.record(ended - sent - slept)
        tally.bytes += int(sizes.sum())
        tally.records += int(records.sum())
        tally.ok_by_target.update(counted(targets))
        tally.count_statuses(statuses)

    def _errors(self, tally: Tally, columns: Floats, kind: str, target: int, example: str) -> None:
        # A hung server holds every worker from the warmup on, so a failure counts by when it ends.
        scheduled, sent, ended, slept, statuses = columns[:, columns[ENDED] >= self._window.start]
        if len(ended):
            tally.from_warmup += int((scheduled < self._window.start).sum())
            tally.failed_latency.record(ended - (sent if self._pushed else scheduled) - slept)
            tally.service_time.record(ended - sent - slept)
            tally.count_statuses(statuses)
            tally.count_errors(kind, len(ended), example)
            tally.errors_by_target[target] += len(ended)
            tally.failed_at.update(Counter(((ended - self._window.start) * 1000).astype(np.int64).tolist()))

    def _measured(self, columns: Floats) -> Floats:
        measured = columns[SCHEDULED] >= self._window.start
        return columns if measured.all() else columns[:, measured]
