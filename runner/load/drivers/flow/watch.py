"""The generator's half of `watch`: each worker holds one stream, and each message is an operation."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from time import monotonic, time

from runner.expr import ExprError
from runner.expr.values import brief, is_number
from runner.load.drivers.base import Driver, Generator, import_driver
from runner.load.drivers.flow.messages import Message, message_of
from runner.load.drivers.flow.replies import ReplyReader, Unexpected
from runner.load.drivers.flow.script import RequestStep, ScriptSettings
from runner.load.drivers.flow.secrets import secrets_of
from runner.load.drivers.flow.user import EXAMPLE_EVERY_S
from runner.load.drivers.parts import PartedReply
from runner.load.op import IDLE, OUT_OF_SOCKETS, Op
from runner.load.template import Hole, scope_maker
from runner.results.failures import Failure, Invalid

RECONNECT_S = 0.1
CLOCK_SLACK_S = 0.001
MOST_AHEAD_S = 1.0  # a `sent_at` that is further in the future is wrong, as one in milliseconds is
_CLOCK_AHEAD = (
    "Messages arrived before their `sent_at`, so the sender's clock is ahead and lag is understated: "
    "synchronise the clocks."
)


class WatchDriver(Driver):
    """Its script is one request, whose own driver opens the streams. A lane is a worker."""

    def __init__(self, settings: ScriptSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        (part,), (step,) = settings.parts, settings.scripts[0].steps
        assert isinstance(step, RequestStep)
        self.streams = import_driver(part.driver, part.driver_reference)(part.settings, generator)
        self.survives_loop_errors = self.streams.survives_loop_errors
        self.targets, self.reader = part.targets, ReplyReader(step)
        self.lag = Lag(step.sent_at, generator) if step.sent_at else None
        self.examples: dict[str, tuple[float, str]] = {}  # by kind: when it was made, and its text
        self._watchers = [Watcher(worker, self) for worker in generator.workers]

    async def open(self) -> None:
        await self.streams.open()

    def begin(self) -> None:
        self.streams.begin()
        for watcher in self._watchers:
            watcher.connect()

    def last_heard(self) -> Sequence[tuple[float, int]]:
        return [(watcher.counted_at, watcher.target) for watcher in self._watchers]

    def last_messages(self) -> Sequence[float]:
        return [watcher.message_at for watcher in self._watchers if watcher.message_at is not None]

    async def close(self) -> None:
        for watcher in self._watchers:
            watcher.stop()
        await self.streams.close()

    def summary(self) -> object:
        return [self.streams.summary()]


class Lag:
    def __init__(self, sent_at: Hole, generator: Generator) -> None:
        self._sent_at, self._scope_of, self._generator = sent_at.expression, scope_maker(sent_at), generator

    def of(self, request: Op, message: Message, arrived: float) -> float | None:
        """`arrived` is Unix time. Gives None if `sent_at` is `none`. Raises ExprError."""
        sent_at = self._sent_at.evaluate(self._scope_of(request) | message)
        if sent_at is None:
            return None
        arrived -= self._generator.wall_offset_s  # every machine on the runner's clock
        if not (is_number(sent_at) and 0 < sent_at <= arrived + MOST_AHEAD_S):
            raise ExprError(f"`{self._sent_at.source}` is {brief(sent_at)}, which is no past time in Unix seconds")
        if sent_at > arrived + CLOCK_SLACK_S:
            self._generator.warn(_CLOCK_AHEAD)
        return max(arrived - float(sent_at), 0.0)

    def why_none(self, request: Op, message: Message, arrived: float) -> str:
        """It evaluates again, since a message is masked as it is made."""
        try:
            self.of(request, message, arrived)
        except ExprError as error:
            return str(error)
        return "it gave no time"


class Watcher:
    """One worker. It is the Owner of its `request`, whose `op.seq` is the worker's number on every connection."""

    def __init__(self, worker: int, watch: WatchDriver) -> None:
        self._watch, self._generator, plan = watch, watch.generator, watch.generator.plan
        self.index, self.samples, self.rows, self.seed, self.nonce = (
            worker,
            bytearray(),
            plan.rows,
            plan.seed,
            plan.nonce,
        )
        self.request = Op(worker, self)
        self.request.seq = worker
        self.request.make_reply = partial(WatchedReply, self, self._generator)
        self.counted_at = -math.inf  # of its last operation, good or bad
        self.message_at: float | None = None  # of its last good message, on any connection
        self._waiting_since = IDLE  # for the next message on this connection
        self._timer: asyncio.TimerHandle | None = None  # to time out, or to connect again

    @property
    def target(self) -> int:
        return self._watch.targets[self.request.target]

    def connect(self) -> None:
        request = self.request
        request.scheduled = request.sent = self._waiting_since = monotonic()
        self._after(self._generator.plan.request_timeout_s, self._time_out_if_silent)
        try:
            self._watch.streams.send(request)
        except ExprError as error:
            request.sent = IDLE
            self._generator.give_up(Failure(f"cannot make the load's request: {error}"))

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self.request.sent != IDLE:
            self.request.sent = IDLE
            self._watch.streams.abort(self.request)

    def take(self, message: Message, size: int) -> bool:
        """Gives whether it was a successful operation. A bad message is a failed one, and the stream goes on."""
        now, arrived, request, watch = monotonic(), time(), self.request, self._watch
        text, lags_s = message["value"], []
        unexpected = watch.reader.parse(message) or watch.reader.check(
            request, message, text, now - self._waiting_since
        )
        if watch.lag and not unexpected:
            try:
                if (lag_s := watch.lag.of(request, message, arrived)) is None:
                    return False  # a heartbeat or a greeting, which must not end an outage
                lags_s.append(lag_s)
            except ExprError:
                unexpected = Unexpected(
                    "sent_at", [message, text], partial(watch.lag.why_none, request, message, arrived)
                )
        if unexpected:
            self._count_failure(unexpected)
            return False
        if message["records"] == 1:
            self._generator.first_message_came(now, now - request.sent)
        if self.message_at is not None:
            self._generator.later_message_came(now, now - self.message_at)
        self._generator.delivered(size, lags_s, self.target, now - self._waiting_since)
        self.message_at = self._waiting_since = self.counted_at = now
        return True

    # What a request tells its Owner.

    def started(self, op: Op) -> float:
        return time()

    def next(self, op: Op, now: float) -> None:
        raise NotImplementedError("a watch's stream never succeeds as a whole")

    def failed(self, op: Op, kind: str, detail: str, unreachable: bool, status: int) -> None:
        if kind == OUT_OF_SOCKETS:
            advice = "lower `concurrency`, or raise `ulimit -n`"
            self._generator.give_up(Invalid(f"a generator ran out of sockets ({detail}): {advice}"))
        self._count_failure(Unexpected(kind, detail, lambda: detail))
        op.sent = IDLE
        self._after(RECONNECT_S, self.connect)

    def _time_out_if_silent(self) -> None:
        limit_s = self._generator.plan.request_timeout_s
        if (left_s := self._waiting_since + limit_s - monotonic()) > 0:
            self._after(max(left_s, 0.001), self._time_out_if_silent)
            return
        self._watch.streams.abort(self.request)
        self.request.fail("timeout", f"no message within {limit_s:g} s")

    def _after(self, delay_s: float, call: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay_s, call)

    def _count_failure(self, failure: Unexpected) -> None:
        """Masking is slow, so a recent example of the same failure stands for this one."""
        now, examples = monotonic(), self._watch.examples
        made_at, text = examples.get(failure.kind, (-math.inf, ""))
        if now - made_at > EXAMPLE_EVERY_S:
            secrets = secrets_of(self.request, (), failure.reply, reply_is_secret=False)
            with secrets.in_use():
                text = secrets.mask_message(failure.explain())
            examples[failure.kind] = now, text
        self._generator.undelivered(failure.kind, text, self.target, now - self._waiting_since)
        self._waiting_since = self.counted_at = now


class WatchedReply(PartedReply):
    """One connection of a Watcher."""

    is_watch = True

    def __init__(self, watcher: Watcher, generator: Generator) -> None:
        super().__init__(watcher.request, generator)
        self._watcher = watcher

    def message(self, value: object, size: int, fields: Mapping[str, object] | None = None) -> bool:
        self.records += self._watcher.take(message_of(self, value, fields), size)
        return True

    def ended(self, status: int = 0) -> None:
        self.failed("stream_ended", "the server ended a stream that was being watched")
