"""One generator's share of a load, from the start of the warmup to the end of the drain."""

import asyncio
import math
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from time import monotonic, process_time
from typing import cast

from runner.expr import ExprError
from runner.load.drivers.base import Driver, import_driver
from runner.load.drivers.parts import timeout_detail
from runner.load.generator.alarm import Alarm
from runner.load.generator.lanes import Lane, LaneContext, Pacer, lane_for
from runner.load.generator.lookout import Lookout
from runner.load.generator.recorder import ClockWindow, Recorder
from runner.load.generator.schedule import Schedule
from runner.load.op import ABANDONED, IDLE, NO_MESSAGES, UNSENT, Op
from runner.load.plan import LoadPlan
from runner.load.protocol import HistoryEvent, SecondTally, StartOrder, StopOrder
from runner.results.failures import Failure

TALLY_EVERY_S = 0.02
MAX_WARNINGS = 10


class LoadShare:
    """It is the `Generator` that a driver sees. `report` takes each interval as it ends."""

    def __init__(self, plan: LoadPlan, index: int, report: Callable[[SecondTally], None]) -> None:
        self.plan, self.index = plan, index
        self.lanes = plan.lanes_of(index)
        self.workers = [worker for lane in self.lanes for worker in plan.workers_of(lane)]
        if plan.work.is_watch:
            self.workers = list(self.lanes)
        self.wall_offset_s = 0.0
        self.warnings: list[str] = []
        self.history: list[HistoryEvent] = []
        self.failure: asyncio.Future[Failure] = asyncio.Future()
        self._report = report
        self._window = ClockWindow()
        self._recorder = Recorder(plan, self._window)
        self.requests = self._recorder.requests
        self.first_message_came = self._recorder.first_message_came
        self.later_message_came = self._recorder.later_message_came
        self._changed = asyncio.Event()
        self._alarm = Alarm(self._ring)
        self._stop = StopOrder(math.inf, plan.drain_s)
        self._deadline = math.inf  # of the drain
        self._cpu_s: float | None = None  # the last reading, while the window is open
        self._lanes: dict[int, Lane] = {}
        self._lookout: Lookout | None = None
        self._broken_in_warmup: dict[int, str] = {}  # why, by lane
        make_driver = (
            import_driver(plan.driver, plan.driver_reference) if self.lanes else Driver
        )  # the base class does nothing
        self.driver = make_driver(plan.work.settings, self)
        context = LaneContext(plan, self._window, self._recorder, self.driver.send, self._changed.set, self.crashed)
        pacer = Pacer()
        for lane in self.lanes:
            if plan.workers_of(lane):
                self._lanes[lane] = lane_for(lane, context, pacer)

    async def run(self, start: StartOrder) -> tuple[float, float]:
        """Gives the times, from the window's start, at which the window closed and the drain ended."""
        window, plan = self._window, self.plan
        self.wall_offset_s = start.wall_offset_s
        window.start, window.end = start.at, start.at + (plan.duration_s or math.inf)
        self._recorder.begin(plan.warmup_s)
        if requests := self._requests_to_watch():
            self._lookout = Lookout(requests, start.at)
        self.stop(self._stop)
        while monotonic() < (warmup_start := start.at - plan.warmup_s):
            await self._sleep_until(warmup_start)
        self.driver.begin()
        for lane in self._lanes.values():
            lane.begin()
        timers = [asyncio.create_task(each) for each in (self._report_seconds(), self._time_out_operations())]
        for timer in timers:
            timer.add_done_callback(self._timer_ended)
        try:
            await self._await_end()
        finally:
            for timer in timers:
                timer.cancel()
        return self._conclude()

    def stop(self, stop: StopOrder) -> None:
        """What has been issued is already counted, so an order that comes late closes the window now."""
        self._stop = StopOrder(min(stop.at_s, self._stop.at_s), min(stop.drain_s, self._stop.drain_s))
        window = self._window
        if window.start != math.inf:
            window.end = min(window.end, max(window.start + self._stop.at_s, monotonic()))
            self._deadline = min(self._deadline, window.end + self._stop.drain_s)
            for lane in self._lanes.values():
                lane.limit()
            self._changed.set()

    def halt(self) -> None:
        """Issue nothing more, and give up what is in flight."""
        for lane in self._lanes.values():
            lane.broken = "the load is over"
            lane.limit()
        for op in [op for lane in self._lanes.values() for op in lane.ops]:
            if op.sent != IDLE:
                held_back = None
                with suppress(Exception):  # its `send` may be what failed
                    held_back = self.driver.abort(op)
                _fail_aborted(op, held_back, ABANDONED, "still in flight when the drain ended")

    def break_lane(self, lane: int, reason: str) -> None:
        self.warn(f"One part of the load stopped early: {reason}")
        if monotonic() < self._window.start and not self.plan.rate:  # an open lane counts its own backlog
            self._broken_in_warmup.setdefault(lane, reason)
        if lane in self._lanes:
            self._lanes[lane].broken = reason
            self._lanes[lane].limit()
            self._changed.set()

    def delivered(self, size: int, lags_s: Sequence[float], target: int = 0, waited_s: float = 0.0) -> None:
        self._recorder.delivered(monotonic(), size, lags_s, target, waited_s)

    def undelivered(self, kind: str, detail: str = "", target: int = 0, waited_s: float = 0.0) -> None:
        self._recorder.undelivered(monotonic(), waited_s, target, kind, detail)

    def warn(self, text: str) -> None:
        if text not in self.warnings and len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(text)

    def give_up(self, failure: Failure) -> None:
        if not self.failure.done():
            self.failure.set_result(failure)

    def crashed(self, error: BaseException) -> None:
        if isinstance(error, Failure):
            self.give_up(error)
        elif isinstance(error, ExprError):
            self.give_up(Failure(f"cannot make the load's request: {error}"))
        else:
            traceback.print_exception(error)  # into the generator's log
            self.give_up(Failure(f"the {self.plan.driver} driver failed: {type(error).__name__}: {error}"))

    def _requests_to_watch(self) -> Sequence[Op]:
        """None unless the load pauses by design."""
        ops = [op for lane in self._lanes.values() for op in lane.ops]
        return self.driver.requests_between_pauses() or (ops if self.plan.stages or self.plan.poisson else ())

    def _report_intervals(self, now: float, *, last: bool = False) -> None:
        for interval in self._recorder.intervals(now, last=last):
            waits = self._lookout.take() if self._lookout else None
            history = [(at - self._window.start, *rest) for at, *rest in self.history]
            self.history.clear()
            self._report(replace(interval, waits=waits, history=cast(list[HistoryEvent], history)))

    async def _await_end(self) -> None:
        """Until all is done or the drain is over. A closed loop of `count` has no end to wait for."""
        window, lanes = self._window, self._lanes.values()
        counted = self.plan.count is not None and not self.plan.rate
        while (now := monotonic()) < self._deadline:
            self._read_cpu(now, flush=False)
            may_end = counted or now >= window.end
            if may_end and all(lane.finished for lane in lanes):
                return
            if counted and all(lane.exhausted for lane in lanes):
                self._deadline = min(self._deadline, now + self._stop.drain_s)
            await self._sleep_until(min(edge for edge in (window.start, window.end, self._deadline) if edge > now))

    def _conclude(self) -> tuple[float, float]:
        """Count what was never sent or answered, and report the last seconds."""
        window, now = self._window, monotonic()
        if self._lookout:
            self._lookout.look(now)
        for lane in self._lanes.values():
            lane.give_up(now)
        # Such a lane's error came too early to count, and it was missing from the whole window.
        for reason in self._broken_in_warmup.values():
            self._recorder.unsent(Schedule(rate=1), range(1), max(now, window.start), reason)
        self._count_silent_streams(now)
        self.halt()
        now = monotonic()
        self._read_cpu(now, flush=True)
        self._report_intervals(now, last=True)
        closed = window.end if now >= window.end else self._recorder.last_ended
        return max(closed - window.start, 0.0), max(now - window.start, 0.0)

    def _count_silent_streams(self, now: float) -> None:
        """A window may be too short for one to time out, and the others' messages would then hide it."""
        window = self._window
        last_moment = math.nextafter(min(now, window.end), 0)
        if window.start < last_moment:
            self._recorder.gaps_left_open([last_moment - since for since in self.driver.last_messages()])
        for heard_at, target in self.driver.last_heard():
            if heard_at < window.start < last_moment:
                why = "a worker's stream gave nothing in the whole window"
                self._recorder.undelivered(last_moment, last_moment - window.start, target, NO_MESSAGES, why)

    async def _report_seconds(self) -> None:
        """Report each second as it ends, and tally in between so that samples do not pile up."""
        second = math.floor(-self.plan.warmup_s) + 1
        while True:
            left_s = self._window.start + second - monotonic()
            await asyncio.sleep(max(min(TALLY_EVERY_S, left_s), 0.001))
            now = monotonic()
            if self._lookout:
                self._lookout.look(now)
            if now < self._window.start + second:
                self._recorder.tally_if_full()
                continue
            second = math.floor(now - self._window.start) + 1
            self._read_cpu(now, flush=True)
            self._report_intervals(now)

    async def _time_out_operations(self) -> None:
        """One timer serves every operation: it sleeps until the oldest could time out."""
        ops = [op for lane in self._lanes.values() for op in lane.ops]
        limit_s = self.plan.request_timeout_s
        shortest_s = max(0.001, len(ops) * 2e-6)  # bounds the share of the core that looking takes
        while ops and not self.driver.times_itself:
            now = monotonic()
            overdue = [op for op in ops if op.sent <= now - limit_s]
            for op in overdue:
                if op.sent <= now - limit_s:  # aborting one may have ended another
                    _fail_aborted(op, self.driver.abort(op), "timeout", timeout_detail(op, limit_s))
            oldest = min(now, *[op.sent for op in ops])
            await asyncio.sleep(max(oldest + limit_s - monotonic(), shortest_s))

    def _read_cpu(self, now: float, *, flush: bool) -> None:
        """Count the CPU time spent in the window. The recorder gets it on `flush`, and when the window closes."""
        is_open = self._window.start <= now < self._window.end
        if self._cpu_s is None:
            self._cpu_s = process_time() if is_open else None
        elif flush or not is_open:
            reading = process_time()
            self._recorder.spent(reading - self._cpu_s)
            self._cpu_s = reading if is_open else None

    async def _sleep_until(self, moment: float) -> None:
        """Sleep until `moment`, or until a lane or the window has changed."""
        self._changed.clear()
        self._alarm.set(moment)
        await self._changed.wait()

    def _ring(self) -> None:
        self._alarm.set(math.inf)
        self._changed.set()

    def _timer_ended(self, timer: "asyncio.Task[None]") -> None:
        with suppress(asyncio.CancelledError):
            if error := timer.exception():
                self.crashed(error)


def _fail_aborted(op: Op, held_back: str | None, kind: str, detail: str) -> None:
    """An operation that the driver held back says nothing of the system, so it has a kind of its own."""
    if held_back:
        op.fail(UNSENT, held_back)
    else:
        op.fail(kind, detail)
