"""One run of a plan: start the generators together, merge what they report, and stop them."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.load.control.counts import Latencies, LoadCounts
from runner.load.control.histogram_log import SecondsWriter
from runner.load.control.history import HistorySpool, RecordedHistory
from runner.load.control.hlog import IntervalLog
from runner.load.control.ledger import Ledger
from runner.load.control.recent import RecentSeconds
from runner.load.control.result import add_offered, describe, timeline_row
from runner.load.control.transport import Transport
from runner.load.plan import LoadPlan
from runner.load.protocol import Failed, Finished, Ready, SecondTally, StartOrder, StopOrder
from runner.load.tally import Tally
from runner.results.failures import Invalid, SetupFailure
from runner.results.load import LoadResult, RecentFigures
from runner.results.records import Fault
from runner.results.rows import Rows

READY_S = 120.0  # beyond the request timeout, for a generator to start and connect
SILENCE_S = 60.0
LAST_WORDS_S = 2.0
ABORTED_DRAIN_S = 1.0  # a backlog must not go on pressing a system that is in trouble


@dataclass(frozen=True)
class Second:
    """The second that has just passed, for the live display. It ends at `elapsed_s`, negative in the warmup."""

    elapsed_s: float
    ops_per_s: float
    p99_ms: float | None
    errors: int  # so far


@dataclass(frozen=True)
class Abort:
    """`is_due(figures, elapsed_s)` is asked after each whole second of the window, until it says yes."""

    over_s: int
    is_due: Callable[[RecentFigures, int], bool]


@dataclass(frozen=True)
class LoadSetting:
    """Where a load's findings go, and what it needs to know of its cell. `epoch` is zero on the cell's clock."""

    epoch: float
    faults: Callable[[], Sequence[Fault]]
    stopping: asyncio.Event
    opened: Callable[[], None]
    progress: Callable[[Second], None]
    timeline: Rows
    histograms: Rows
    hlog: Path
    hlog_link: str  # how the result names that file
    abort: Abort | None = None
    history: RecordedHistory | None = None
    counted: Callable[[LoadCounts], None] = lambda counts: None


class Coordinator:
    """However `run` ends, `result` then has what was measured. It is None if the load never started."""

    def __init__(self, plan: LoadPlan, transport: Transport, around: LoadSetting) -> None:
        self.result: LoadResult | None = None
        self._plan, self._transport, self._around = plan, transport, around
        self._ledger = Ledger(plan, self._passed, self._row)
        self._seconds = SecondsWriter(around.histograms)
        self._recent = RecentSeconds(plan, around.abort.over_s) if around.abort else None  # None when it is over
        self._spool = HistorySpool(around.history) if around.history else None
        self._start = math.inf
        self._stop_s: float | None = None
        self._log: IntervalLog | None = None
        self._faults_seen = 0
        self._kinds_told: Counter[str] = Counter()

    @property
    def summaries(self) -> list[object]:
        """From the drivers. A generator that has no lane has no driver."""
        states = self._ledger.generators[: self._plan.lane_count]
        return [state.finished.summary for state in states if state.finished]

    async def run(self) -> LoadResult:
        try:
            await self._transport.launch(self._plan)
            await self._await_ready()
            await self._measure()
        finally:
            try:
                await self._transport.close()
            finally:
                self._conclude()
                await self._write_history()
        assert self.result
        return self.result

    async def _await_ready(self) -> None:
        waiting = set(range(self._plan.generators))
        limit_s = READY_S + self._plan.request_timeout_s
        try:
            async with asyncio.timeout(limit_s):
                while waiting:
                    generator, report = await self._transport.receive()
                    if isinstance(report, Failed):
                        raise SetupFailure(str(report.failure), report.failure.log_tail)
                    assert isinstance(report, Ready)
                    waiting.discard(generator)
        except TimeoutError:
            raise SetupFailure(f"generator {min(waiting) + 1} was not ready within {limit_s:g} s") from None

    async def _measure(self) -> None:
        wait_s = self._transport.lead_s + self._plan.warmup_s
        self._start = time.monotonic() + wait_s
        self._transport.send(StartOrder(self._start))
        self._log = IntervalLog(self._around.hlog, time.time() + wait_s)
        self._around.counted(LoadCounts())
        opening = asyncio.get_running_loop().call_later(wait_s, self._around.opened)
        stopper = asyncio.create_task(self._stop_when_asked())
        try:
            await self._gather()
            self._around.opened()
        except asyncio.CancelledError:
            self._recent = None
            self._stop(0.0, 0.0)
            with suppress(Exception):  # a failure now must not hide the cancellation
                await asyncio.wait_for(self._gather(), LAST_WORDS_S + self._transport.lead_s)
            raise
        finally:
            self._recent = None
            opening.cancel()
            stopper.cancel()

    async def _gather(self) -> None:
        states = self._ledger.generators
        # Silence is measured in this loop's own waiting, so that a runner that was suspended blames nobody.
        waited_s = 0.0
        # When each running generator last reported, the longest silent first.
        heard = {n: waited_s for n, state in enumerate(states) if not (state.finished or state.lost)}
        while heard:
            quietest = next(iter(heard))
            if waited_s - heard[quietest] > SILENCE_S:
                self._ledger.finish(quietest, None)
                raise _silent(quietest)
            since = time.monotonic()
            try:
                async with asyncio.timeout(1.0):
                    generator, report = await self._transport.receive()
            except TimeoutError:
                continue
            finally:
                waited_s += min(time.monotonic() - since, 1.0)
            heard.pop(generator, None)
            match report:
                case SecondTally():
                    heard[generator] = waited_s
                    if self._spool:
                        self._spool.add(generator, report.second, report.history)
                    self._ledger.add(generator, report)
                case Finished():
                    self._ledger.finish(generator, report)
                case Failed():
                    self._ledger.finish(generator, None)
                    raise report.failure

    async def _stop_when_asked(self) -> None:
        await self._around.stopping.wait()
        self._stop(self._transport.lead_s, self._plan.drain_s)

    def _stop(self, lead_s: float, drain_s: float) -> None:
        at_s = time.monotonic() + lead_s - self._start
        self._stop_s = at_s if self._stop_s is None else min(at_s, self._stop_s)
        self._transport.send(StopOrder(at_s, drain_s))

    def _note_faults(self) -> None:
        faults = self._around.faults()
        for fault in faults[self._faults_seen :]:
            if not fault.repair:
                self._ledger.gaps.fault(fault, fault.at_s + self._around.epoch - self._start)
        self._faults_seen = len(faults)

    def _passed(self, second: int, tally: Tally) -> None:
        self._note_faults()
        if second >= 0:
            self._seconds.add(second, tally)
            self._tell_counts(tally)
            self._abort_if_due(second + 1, tally)
        if time.monotonic() >= self._start + second + 1:  # else it is the last, and was cut short
            rate = tally.ok if second >= 0 else tally.succeeded / min(second + 1 + self._plan.warmup_s, 1.0)
            p99_ms = tally.latency().percentile_ms(99)
            self._around.progress(Second(second + 1, rate, p99_ms, self._ledger.total.errors))

    def _tell_counts(self, tally: Tally) -> None:
        """The kinds come from the total, which has its own limit to their number."""
        kinds = self._ledger.total.kinds - self._kinds_told
        self._kinds_told += kinds
        ok, failed = Latencies.of(tally.ok_latency), Latencies.of(tally.failed_latency)
        self._around.counted(LoadCounts(ok, failed, kinds, tally.bytes))

    def _abort_if_due(self, elapsed_s: int, tally: Tally) -> None:
        abort = self._around.abort
        if not (abort and self._recent and self._was_whole(elapsed_s)):
            return
        if (figures := self._recent.add(tally)) and abort.is_due(figures, elapsed_s):
            self._recent = None
            self._stop(self._transport.lead_s, min(self._plan.drain_s, ABORTED_DRAIN_S))

    def _was_whole(self, elapsed_s: int) -> bool:
        """Whether the window lasted to the end of that second. The rest of the load would read as a slump."""
        if self._stop_s is not None and elapsed_s > self._stop_s:
            return False
        if self._plan.duration_s:
            return elapsed_s <= self._plan.duration_s
        return self._plan.count is None or time.monotonic() >= self._start + elapsed_s

    def _row(self, start_s: float, span_s: float, tally: Tally) -> None:
        assert self._log
        self._log.write(start_s, span_s, tally.latency())
        self._around.timeline.append(timeline_row(self._start - self._around.epoch + start_s, span_s, tally))

    async def _write_history(self) -> None:
        if not self._spool:
            return
        uncertainties_s = [0.0] * self._plan.generators
        for machine in self._transport.machines:
            for generator in machine.generators:
                uncertainties_s[generator] = machine.facts["clock_uncertainty_ms"] / 1000
        complete = all(state.finished for state in self._ledger.generators)
        await asyncio.to_thread(self._spool.write, self._start - self._around.epoch, uncertainties_s, complete=complete)

    def _conclude(self) -> None:
        if self._log:
            self._note_faults()
            window_s = self._ledger.close(self._stop_s)
            self._seconds.close()
            around, machines = self._around, self._transport.machines
            if self._plan.rate:
                add_offered(around.timeline, self._seconds.due, self._ledger.total.from_warmup)
            start_s = self._start - around.epoch
            self.result = describe(
                self._ledger, start_s, window_s, machines, around.timeline, around.hlog_link, around.histograms
            )


def _silent(generator: int) -> Invalid:
    advice = "if the driver is your own, make sure that an `async def` never blocks"
    return Invalid(f"generator {generator + 1} was lost: it said nothing for {SILENCE_S:g} s; {advice}")
