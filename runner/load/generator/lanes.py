"""Who issues the next operation, and when: the closed loop and the open loop.

Every operation passes through `next`, so it is written for speed. The backlog of the open loop is the distance
between a lane's `turn` and the clock, and takes no memory.
"""

import asyncio
import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, time

from runner.load.generator.alarm import Alarm
from runner.load.generator.recorder import ClockWindow, Recorder
from runner.load.generator.schedule import Schedule, quota, sequence
from runner.load.op import IDLE, OUT_OF_SOCKETS, Op
from runner.load.plan import LoadPlan
from runner.load.stages import worker_changes
from runner.results.failures import Invalid

RECONNECT_WAIT_S = 0.01
MIN_TICK_S = 100e-6  # waking more often than this would spend the core on waking


@dataclass(frozen=True)
class LaneContext:
    """What all the lanes of a generator share. `changed` is called when one may have finished."""

    plan: LoadPlan
    window: ClockWindow
    recorder: Recorder
    send: Callable[[Op], None]
    changed: Callable[[], None]
    crashed: Callable[[Exception], None]


class Lane:
    """Workers that take their operations from one sequence. Each worker is one Op, which is used again and again."""

    def __init__(self, index: int, context: LaneContext) -> None:
        plan = context.plan
        self.index, self.rows, self.seed, self.nonce = index, plan.rows, plan.seed, plan.nonce
        self.samples = context.recorder.samples
        self.ops = [Op(worker, self) for worker in plan.workers_of(index)]
        self.idle = self.ops[::-1]
        self.broken: str | None = None
        self._context, self._window, self._recorder = context, context.window, context.recorder
        self._send = context.send
        self._sequence, self._quota = sequence(plan, index), quota(plan, index)
        self._unix_offset_s = time() - monotonic()
        self._loop = asyncio.get_running_loop()

    @property
    def exhausted(self) -> bool:
        """Whether it will issue nothing more."""
        raise NotImplementedError

    @property
    def finished(self) -> bool:
        return self.exhausted and len(self.idle) == len(self.ops)

    def begin(self) -> None:
        raise NotImplementedError

    def limit(self) -> None:
        """Work out again when to stop issuing, after the window's end has moved or the lane has broken."""
        raise NotImplementedError

    def next(self, op: Op, now: float) -> None:
        """Give a free worker its next operation, or let it rest."""
        raise NotImplementedError

    def give_up(self, now: float) -> None:
        """The drain is over: count what was never sent."""

    def started(self, op: Op) -> float:
        return op.sent + self._unix_offset_s

    def failed(self, op: Op, kind: str, detail: str, unreachable: bool, status: int) -> None:
        if kind == OUT_OF_SOCKETS:
            advice = "lower `concurrency`, raise `ulimit -n`, or let the server keep connections alive"
            self._context.crashed(Invalid(f"a generator ran out of sockets ({detail}): {advice}"))
        self._recorder.failed(op.scheduled, op.sent, monotonic(), op.target, kind, detail, op.slept, status)
        op.sent = IDLE
        if unreachable and not self._context.plan.rate:
            self._loop.call_later(RECONNECT_WAIT_S, self._resume, op)
        else:  # not at once: a `send` that fails straight away would recurse
            self._loop.call_soon(self._resume, op)

    def _resume(self, op: Op) -> None:
        self.next(op, monotonic())


class ClosedLane(Lane):
    """Each worker issues its next operation as the last one ends."""

    def __init__(self, index: int, context: LaneContext) -> None:
        super().__init__(index, context)
        self._until = math.inf
        self._counting = self._quota != math.inf

    @property
    def exhausted(self) -> bool:
        return monotonic() >= self._until

    def begin(self) -> None:
        self.limit()
        while self.idle and not self.exhausted:
            self.next(self.idle.pop(), monotonic())

    def limit(self) -> None:
        self._until = -math.inf if self.broken or not self._quota else self._window.end

    def next(self, op: Op, now: float) -> None:
        if now >= self._until:
            op.sent = IDLE
            self.idle.append(op)
            if len(self.idle) == len(self.ops):
                self._context.changed()
            return
        if self._counting and now >= self._window.start:
            self._quota -= 1
            if not self._quota:
                self.limit()
                self._context.changed()
        op.seq = next(self._sequence)
        op.scheduled = op.sent = now
        send = self._send  # Python 3.11 calls a local faster than an attribute
        try:
            send(op)
        except Exception as error:
            self._context.crashed(error)


class StagedClosedLane(ClosedLane):
    """A closed loop of the workers whose number is below that of the moment. Another one finishes, and then rests."""

    def __init__(self, index: int, context: LaneContext, pacer: "Pacer") -> None:
        super().__init__(index, context)
        self._pacer = pacer
        self._resting = {op.worker: op for op in self.idle}  # in place of `idle`
        self._changes = worker_changes(context.plan.stages)
        _, self._workers = next(self._changes)  # also those of the warmup
        self._coming = next(self._changes, (math.inf, 0))
        self._woken = 0  # no worker below this number rests

    @property
    def finished(self) -> bool:
        return self.exhausted and len(self._resting) == len(self.ops)

    def begin(self) -> None:
        self.limit()
        self._pacer.expect(self.tick(monotonic()), self)

    def tick(self, now: float) -> float:
        """Wake the workers that have been added, and give the time of the next call."""
        self._follow_stages(now)
        added, self._woken = range(self._woken, self._workers), self._workers
        for worker in added:
            if op := self._resting.pop(worker, None):
                self.next(op, monotonic())
        added_meanwhile = self._woken < self._workers
        return monotonic() if added_meanwhile else self._window.start + self._coming[0]

    def next(self, op: Op, now: float) -> None:
        self._follow_stages(now)  # the pacer may be late, and a worker that was removed must issue nothing more
        if op.worker < self._workers and now < self._until:
            super().next(op, now)
            return
        op.sent = IDLE
        self._resting[op.worker] = op
        if self.finished:
            self._context.changed()

    def _follow_stages(self, now: float) -> None:
        while now >= self._window.start + self._coming[0]:
            self._workers = self._coming[1]
            self._woken = min(self._woken, self._workers)
            self._coming = next(self._changes, (math.inf, 0))


class OpenLane(Lane):
    """Operations are issued as they fall due. When no worker is free, the next to finish takes the oldest."""

    def __init__(self, index: int, context: LaneContext, pacer: "Pacer") -> None:
        super().__init__(index, context)
        self._pacer = pacer
        self._schedule = Schedule.of(context.plan, index)
        self._time = self._schedule.time
        self._turn = self._schedule.turn(-context.plan.warmup_s)
        self._end_turn: float = self._quota
        self._due = math.inf  # of `_turn`, or infinity when there is no more to issue
        self._starved = False  # an operation is due and no worker is free; the lane is then out of the pacer's queue

    @property
    def exhausted(self) -> bool:
        return self._due == math.inf

    def begin(self) -> None:
        self.limit()
        self._pacer.expect(self._due, self)

    def limit(self) -> None:
        if self._window.end != math.inf:
            length = self._window.end - self._window.start
            planned = self._context.plan.duration_s
            # The sum of a clock reading and a duration has lost digits, which could cost or add an operation.
            end_turn = self._schedule.turn(planned if planned and math.isclose(length, planned) else length)
            self._end_turn = min(self._end_turn, end_turn)
        more = self._turn < self._end_turn and not self.broken
        self._due = self._window.start + self._time(self._turn) if more else math.inf

    def tick(self, now: float) -> float:
        """Issue what is due, and give the time of the next call."""
        while self._due <= now:
            if not self.idle:
                self._starved = True
                return math.inf
            sent = monotonic()
            if self._turn >= 0:
                self._recorder.lateness.append(sent - self._due)
            self._issue(self.idle.pop(), sent)
        return self._due

    def next(self, op: Op, now: float) -> None:
        if self._starved:
            if self._due <= now:
                if self._turn >= 0:  # not in the warmup
                    self._recorder.waited += 1
                self._issue(op, now)
                return
            self._starved = False
            self._pacer.expect(self._due, self)
        op.sent = IDLE
        self.idle.append(op)
        if self._due == math.inf:
            self._context.changed()

    def give_up(self, now: float) -> None:
        if self._end_turn != math.inf:
            why = self.broken or "no worker was free before the drain ended"
            turns = range(max(self._turn, 0), int(self._end_turn))  # what is left of the warmup is not counted
            first_seq = next(self._sequence) + (turns.start - self._turn) * self._context.plan.lane_count
            self._recorder.unsent(self._schedule, turns, now, why, first_seq)
        self._due = math.inf

    def _issue(self, op: Op, now: float) -> None:
        op.seq = next(self._sequence)
        op.scheduled, op.sent = self._due, now
        self._turn = turn = self._turn + 1
        self._due = self._window.start + self._time(turn) if turn < self._end_turn else math.inf
        try:
            self._send(op)
        except Exception as error:
            self._context.crashed(error)


class Pacer:
    """Wakes each lane when its next operation is due, or its number of workers changes."""

    def __init__(self) -> None:
        self._queue: list[tuple[float, int, OpenLane | StagedClosedLane]] = []
        self._alarm = Alarm(self._ring)

    def expect(self, due: float, lane: OpenLane | StagedClosedLane) -> None:
        if due != math.inf:
            heapq.heappush(self._queue, (due, lane.index, lane))
            if self._queue[0][2] is lane:
                self._alarm.set(due)

    def _ring(self) -> None:
        queue, now = self._queue, monotonic()
        while queue and queue[0][0] <= now:
            _, index, lane = heapq.heappop(queue)
            due = lane.tick(now)
            if due != math.inf:
                heapq.heappush(queue, (due, index, lane))
        self._alarm.set(max(queue[0][0], now + MIN_TICK_S) if queue else math.inf)


def lane_for(index: int, context: LaneContext, pacer: Pacer) -> Lane:
    if context.plan.rate:
        return OpenLane(index, context, pacer)
    return StagedClosedLane(index, context, pacer) if context.plan.stages else ClosedLane(index, context)
