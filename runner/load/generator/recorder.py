"""A generator's samples: appended as raw bytes on the hot path, and tallied by the second in bulk."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from runner.load.generator.backlog import UNSENT_POINTS, Slices, slices_of
from runner.load.generator.periods import ClockWindow as ClockWindow
from runner.load.generator.periods import Periods, groups
from runner.load.generator.requests import RequestRecorder
from runner.load.generator.schedule import Timetable
from runner.load.histogram import Floats, Histogram, Whole
from runner.load.op import SAMPLE, UNSENT
from runner.load.plan import LoadPlan
from runner.load.protocol import SecondTally
from runner.load.tally import NO_TARGET, Tally, counted, newest_sent, union

BATCH = 2048  # samples: few enough that tallying them holds the loop for well under a millisecond
# The columns of SAMPLE. A failure has the first four, and its status.
SCHEDULED, SENT, ENDED, SLEPT, TARGET, SIZE, RECORDS, STATUS = range(8)


class Recorder:
    """An operation goes into the second in which it ended, and within that to the second and stage it was due in."""

    def __init__(self, plan: LoadPlan, window: ClockWindow) -> None:
        self._plan, self._periods = plan, Periods(window, plan.stages)
        self.samples = bytearray()  # of SAMPLE
        self.requests = RequestRecorder(plan.work, self._periods)
        self.lateness = array("d")
        self.waited = 0  # operations that found no worker free
        self.last_ended = -math.inf
        self._window = window
        self._lags, self._first_messages, self._message_gaps = array("d"), array("d"), array("d")
        self._longest_message_gap_s = 0.0  # of those that have been tallied
        # Both are by second, kind and target.
        self._failures: defaultdict[tuple[int, str, int], list[tuple[float, ...]]] = defaultdict(list)
        self._examples: dict[tuple[int, str, int], str] = {}
        self._backlogs: list[Slices] = []  # of lanes that gave up at `_gave_up_at`
        self._gave_up_at = math.inf
        self._backlog_slices = 0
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

    def delivered(self, now: float, size: int, lags_s: Sequence[float], target: int, waited_s: float = 0.0) -> None:
        """What is pushed counts by its arrival, so that is its scheduled time, and its latency is from `sent`."""
        self._pushed = True
        if now < self._window.end:
            sent = now - max(lags_s, default=waited_s)
            self.samples += SAMPLE.pack(now, sent, now, 0.0, target, size, len(lags_s) or 1, 0)
            if now >= self._window.start:
                self._lags.extend(lags_s)

    def first_message_came(self, due: float, waited_s: float) -> None:
        if due >= self._window.start and (due < self._window.end or not self._plan.work.pushed):
            self._first_messages.append(waited_s)

    def later_message_came(self, due: float, waited_s: float) -> None:
        if due >= self._window.start and (due < self._window.end or not self._plan.work.pushed):
            self._message_gaps.append(waited_s)

    def gaps_left_open(self, gaps_s: Sequence[float]) -> None:
        """Each is only the start of a gap, so it is a sample only if it is longer than all those that ended."""
        self._tally_messages()
        self._message_gaps.extend(gap_s for gap_s in gaps_s if gap_s > self._longest_message_gap_s)

    def undelivered(self, now: float, waited_s: float, target: int, kind: str, detail: str) -> None:
        self._pushed = True
        if now < self._window.end:
            self.failed(now, now - waited_s, now, target, kind, detail)

    def unsent(self, schedule: Timetable, turns: range, now: float, why: str, first_seq: int = 0) -> None:
        """A lane's backlog, with its latency so far. `first_seq` is the `op.seq` of its first operation."""
        if not turns:
            return
        if now != self._gave_up_at or self._backlog_slices > UNSENT_POINTS:
            self._tally_backlogs()
        self._gave_up_at = now
        self._backlogs.append(slices_of(self._plan, self._periods, schedule, turns, first_seq))
        self._backlog_slices += len(self._backlogs[-1].counts)
        tally, since = self._seconds[self._second(now)], now - self._window.start
        tally.count_errors(UNSENT, len(turns), why)
        tally.errors_by_target[NO_TARGET] += len(turns)
        tally.failed_at[math.floor(since * 1000)] += len(turns)

    def spent(self, cpu_s: float) -> None:
        """CPU time in the window, for the next interval."""
        self._seconds[max(self._next_second, 0)].cpu_s += cpu_s

    def tally_if_full(self) -> None:
        waiting = len(self.samples) // SAMPLE.size + len(self._lags) // 8 + sum(map(len, self._failures.values()))
        if waiting + self.requests.waiting + len(self._message_gaps) // 8 >= BATCH:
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
        self._tally_messages()
        self._tally_backlogs()
        self.requests.tally(lambda: self._seconds[max(self._next_second, 0)])

    def _tally_backlogs(self) -> None:
        """Those of many lanes together, since each may have only an operation or two in a second."""
        if not self._backlogs:
            return
        slices = Slices(
            np.concatenate([each.due_s for each in self._backlogs]),
            np.concatenate([each.counts for each in self._backlogs]),
            np.concatenate([each.entries for each in self._backlogs]),
        )
        self._backlogs, self._backlog_slices = [], 0
        now, due = self._gave_up_at, self._window.start + slices.due_s
        tally = self._seconds[self._second(now)]
        tally.failed_latency.record(now - due, slices.counts)
        self._failed_by_due(tally, due, now - due, UNSENT, slices.counts)
        self.requests.unsent(slices, now, tally)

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

    def _tally_messages(self) -> None:
        if self._first_messages or self._message_gaps:
            tally = self._seconds[max(self._next_second, 0)]
            tally.first_message.record(np.array(self._first_messages))
            tally.message_gap.record(gaps_s := np.array(self._message_gaps))
            self._longest_message_gap_s = float(gaps_s.max(initial=self._longest_message_gap_s))
            del self._first_messages[:], self._message_gaps[:]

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
            if self._periods.has_stages:
                for stage, count in counted(self._periods.stages(columns[ENDED, :inside])).items():
                    tally.by_stage[stage].succeeded += count
        scheduled, sent, ended, slept, targets, sizes, records, statuses = self._measured(columns)
        latencies = ended - (sent if self._pushed else scheduled) - slept
        for second, picked in groups(self._periods.seconds(scheduled)):
            (batch := Histogram()).record(latencies[picked])  # once for both, since every success pays for it
            tally.ok_latency.merge(batch)
            tally.by_due_second[second].ok_latency.merge(batch)
        if self._periods.has_stages:
            for stage, picked in groups(self._periods.stages(scheduled)):
                tally.by_stage[stage].record(latencies[picked], None)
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
            latencies = ended - (sent if self._pushed else scheduled) - slept
            tally.failed_latency.record(latencies)
            self._failed_by_due(tally, scheduled, latencies, kind, None)
            tally.service_time.record(ended - sent - slept)
            tally.count_statuses(statuses)
            tally.count_errors(kind, len(ended), example)
            tally.errors_by_target[target] += len(ended)
            tally.failed_at.update(Counter(((ended - self._window.start) * 1000).astype(np.int64).tolist()))

    def _failed_by_due(self, tally: Tally, due: Floats, latencies: Floats, kind: str, times: Whole | None) -> None:
        splits = [(tally.by_due_second, self._periods.seconds(due))]
        if self._periods.has_stages:
            splits.append((tally.by_stage, self._periods.stages(due)))
        for outcomes, keys in splits:
            for key, picked in groups(keys):
                outcomes[key].record(latencies[picked], kind, None if times is None else times[picked])

    def _measured(self, columns: Floats) -> Floats:
        measured = columns[SCHEDULED] >= self._window.start
        return columns if measured.all() else columns[:, measured]
