"""One worker following one script. Every request of a flow passes through here, so it is written for speed."""

import asyncio
import math
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic, time
from typing import Any

from runner.expr import ExprError, NoData
from runner.load.drivers.base import Generator
from runner.load.drivers.flow.history import Invocation
from runner.load.drivers.flow.messages import CheckedReply
from runner.load.drivers.flow.program import (
    EnterLoop,
    Instruction,
    Jump,
    Loop,
    NextTurn,
    Program,
    Send,
    SetVariable,
    SkipUnless,
    Think,
    items_to_go_through,
)
from runner.load.drivers.flow.replies import Unexpected
from runner.load.drivers.flow.secrets import secrets_of
from runner.load.drivers.parts import timeout_detail
from runner.load.mixing import SLEEPS, draw
from runner.load.op import ABANDONED, BAD_VALUE, IDLE, NO_DATA, NOT_MADE, REQUEST, UNNAMED, UNSENT, Op
from runner.load.statuses import GRPC_STATUSES
from runner.results.failures import Failure, SetupFailure

EXAMPLE_EVERY_S = 0.25
_pack = REQUEST.pack
_NOT_FOUND = (404, GRPC_STATUSES["NOT_FOUND"])
_REDIRECTED = "A redirect does not say whether a request took effect, so its history leaves that open: follow it."
_ABSENCE_UNSEEN = (
    "Reads that were answered 'not found' failed, so the history hides a key that was lost. "
    "List that status in `ok`, and have `read` give `none` for it."
)


class Request(Op):
    """What the driver of a step is given. Its end goes to the user, and not into the load's samples."""

    __slots__ = ()

    def ok(self, size: int = 0, records: int = 1, status: int = 0) -> None:
        self._owner.succeeded(size, records, status)  # type: ignore[attr-defined]


class User:
    """It is the Owner of its one `request`."""

    def __init__(self, worker: int, program: Program, generator: Generator) -> None:
        plan, script = generator.plan, program.script
        self.index, self.samples, self.seed, self.nonce = generator.lanes[0], bytearray(), plan.seed, plan.nonce
        self.rows = [plan.rows[worker % len(plan.rows)]] if script.open and plan.rows else plan.rows
        self.request = Request(worker, self)
        self.request.make_reply = self._reply_in_parts
        self._program, self._script, self._generator = program, script, generator
        self._named = generator.requests.samples
        self._lasting = script.initial  # the names that each pass starts with
        self._is_open = not script.open
        self._opens = 0
        self._sockets_of_open: list[Any] = []  # WebSockets. A new one would lack what `open` sent, such as a login.
        self._first_open: asyncio.Future[None] | None = None
        # Of the pass that is under way:
        self._op: Op = self.request
        self._code: Sequence[Instruction] = ()
        self._position = 0
        self._loops: list[Loop] = []
        self._sending: Send | None = None
        self._invocation: Invocation | None = None  # of that request, while it is open in the history
        self._timer: asyncio.TimerHandle | None = None
        self._size = self._records = self._requests = self._sleeps = 0
        self._waited_s = 0.0  # for a worker, until the first request takes it
        self._paused_at = IDLE  # since when it has slept, or been in `open`

    async def open(self) -> None:
        """Before the load. Raises SetupFailure."""
        if not self._is_open:
            self._first_open = done = asyncio.get_running_loop().create_future()
            self.request.seq = self.request.worker
            self._begin_open()
            await done

    def start(self, op: Op) -> None:
        self._op = op
        op.slept = 0.0
        self._waited_s = op.sent - op.scheduled
        self.request.seq, self.request.scheduled = op.seq, op.scheduled
        if self._sockets_of_open and not all(socket.is_open for socket in self._sockets_of_open):
            self._is_open = False
        if self._is_open:
            self._begin_pass()
        else:
            self._paused_at = op.sent
            self._begin_open()

    def time_out(self, limit_s: float) -> None:
        assert self._sending
        if held_back := self._sending.driver.abort(self.request):
            self.request.never_sent = True
            self.request.fail(UNSENT, held_back)
        else:
            self.request.fail("timeout", timeout_detail(self.request, limit_s))

    def abandon(self) -> str | None:
        """The drain is over. The generator counts the pass."""
        now, held_back = monotonic(), None
        if self._timer:
            self._timer.cancel()
            self._end_pause(now)
        if send := self._sending:
            held_back = send.driver.abort(self.request)
            self.request.never_sent = bool(held_back)
            self._count_failed_request(send, now, UNSENT if held_back else ABANDONED, 0)
        self._count_failed_pass(now, UNSENT if held_back else ABANDONED)
        return held_back

    # What a request tells its Owner.

    def started(self, op: Op) -> float:
        return self._op.time if self._op is not op else time()

    def next(self, op: Op, now: float) -> None:
        raise NotImplementedError("a Request reports to `succeeded`")

    def succeeded(self, size: int, records: int, status: int) -> None:
        now, request, send = monotonic(), self.request, self._sending
        assert send
        latency_s = now - request.sent + self._waited_s
        if status in self._script.reopen:
            self._is_open = False
        note = None
        if send.history and self._invocation and 300 <= status < 400:
            self._generator.warn(_REDIRECTED)
            send.history.failed(request, self._invocation, was_sent=True)
            self._invocation = None
        elif send.history and self._invocation:
            note, self._invocation = partial(send.history.answered, request, self._invocation), None
        if send.reader and (unexpected := send.reader.read(request, latency_s, note)):
            self._fail(unexpected.kind, unexpected.explain, now, status, reply=unexpected.reply)
            return
        self._sending, request.sent = None, IDLE
        if self._code is self._program.steps:
            op = self._op
            self._named += _pack(op.scheduled, now, latency_s, send.name, status)
            op.target = send.targets[request.target]
            self._waited_s = 0.0
            self._size += size
            self._records += records
            self._requests += 1
        self._go_on()

    def failed(self, op: Op, kind: str, detail: str, unreachable: bool, status: int) -> None:
        if status in self._script.reopen:
            self._is_open = False
        if status in _NOT_FOUND and self._sending and self._sending.history and self._sending.history.is_read:
            self._generator.warn(_ABSENCE_UNSEEN)
        self._fail(kind, lambda: detail, monotonic(), status, reply=detail, unreachable=unreachable)

    def _reply_in_parts(self) -> CheckedReply:
        assert self._sending and self._sending.rules
        request, rules = self.request, self._sending.rules
        due = self._op.scheduled if self._code is self._program.steps else -math.inf  # `open` is not measured
        return CheckedReply(request, self._generator, rules, self._reject, due=due, began=request.sent - self._waited_s)

    def _reject(self, message: Unexpected, status: int) -> None:
        if status in self._script.reopen:
            self._is_open = False
        self._fail(message.kind, message.explain, monotonic(), status, reply=message.reply)

    # Following the program.

    def _begin_open(self) -> None:
        self._opens += 1
        self.nonce = b"%b/%d/%d" % (self._generator.plan.nonce, self.request.worker, self._opens)
        self.request.forget_uuid()
        self.request.values = dict(self._script.initial)
        if self.request.browser:
            self.request.browser.forget_cookies()
        while self.request.sockets:
            self.request.sockets.popitem()[1].drop()
        self._code, self._position = self._program.opening, 0
        self._go_on()

    def _opened(self) -> None:
        self._lasting, self._is_open = self.request.values, True
        self._sockets_of_open = list(self.request.sockets.values())
        self.nonce = self._generator.plan.nonce
        self.request.forget_uuid()
        if done := self._first_open:
            self._first_open = None
            if not done.done():
                done.set_result(None)
        else:
            self._end_pause(monotonic())
            self._begin_pass()

    def _begin_pass(self) -> None:
        self.request.values = dict(self._lasting)
        self._size = self._records = self._requests = self._sleeps = self._position = 0
        self._code = self._program.steps
        self._go_on()

    def _go_on(self) -> None:
        """Follow the program until it must wait, or is over."""
        code, request = self._code, self.request
        try:
            while self._position < len(code):
                instruction = code[self._position]
                self._position += 1
                if type(instruction) is Send:
                    self._sending = instruction
                    request.target, request.sent = 0, monotonic()
                    if instruction.history:
                        self._invocation = instruction.history.invoke(request)
                    send = instruction.send
                    send(request)
                    return
                if type(instruction) is Think:
                    self._sleep(instruction)
                    return
                self._follow(instruction)
        except (ExprError, UnicodeError) as error:  # JSON can spell half a character, which cannot be sent
            self._could_not_go_on(error)
            return
        except Failure as failure:
            self._generator.give_up(failure)
            return
        if code is self._program.steps:
            self._passed()
        else:
            self._opened()

    def _follow(self, instruction: Instruction) -> None:
        request, values = self.request, self.request.values
        match instruction:
            case SetVariable():
                values[instruction.name] = instruction.value(request)
            case SkipUnless():
                if not instruction.condition(request):
                    self._position = instruction.to
            case Jump():
                self._position = instruction.to
            case EnterLoop():
                items = items_to_go_through(instruction.items(request))
                outer = {name: values[name] for name in instruction.local_names if name in values}
                self._loops.append(Loop(enumerate(items, 1), outer))
            case NextTurn():
                for name in instruction.local_names:
                    values.pop(name, None)
                if turn := next(self._loops[-1].turns, None):
                    values["index"], values[instruction.item_name] = turn
                else:
                    values.update(self._loops.pop().outer)
                    self._position = instruction.end

    def _sleep(self, sleep: Think) -> None:
        request = self.request
        shortest_s, longest_s = sleep.shortest_s(request), sleep.longest_s(request)
        self._sleeps += 1
        share = draw(self.seed, request.seq, SLEEPS + self._sleeps)
        if self._code is self._program.steps:  # `open` is one pause as a whole
            self._paused_at = monotonic()
        self._timer = asyncio.get_running_loop().call_later(shortest_s + share * (longest_s - shortest_s), self._wake)

    def _wake(self) -> None:
        self._timer = None
        if self._code is self._program.steps:
            self._end_pause(monotonic())
        self._go_on()

    def _end_pause(self, now: float) -> None:
        self._op.slept += now - self._paused_at
        self._paused_at = IDLE

    # The end of a pass.

    def _passed(self) -> None:
        op = self._op
        if not self._requests:  # it would be a success that took no time
            self._fail("no_request", lambda: "the pass skipped every request", monotonic(), 0)
            return
        if self._script.name != UNNAMED:
            now = monotonic()
            self._named += _pack(op.scheduled, now, now - op.scheduled - op.slept, self._script.name, 0)
        op.ok(self._size, self._records)

    def _could_not_go_on(self, error: Exception) -> None:
        """In a flow the cause may be an earlier reply, and so the system's fault. Elsewhere it is the scenario's."""
        self.request.never_sent = True
        if self._script.is_flow:
            self._fail(NO_DATA if isinstance(error, NoData) else BAD_VALUE, lambda: str(error), monotonic(), 0)
        else:
            self._generator.give_up(Failure(f"cannot make the load's request: {error}"))

    def _fail(
        self,
        kind: str,
        explain: Callable[[], str],
        now: float,
        status: int,
        *,
        reply: object = None,
        unreachable: bool = False,
    ) -> None:
        send, is_opening = self._sending, self._code is not self._program.steps
        example = self._example(kind, explain, reply, now)
        if send:
            self._count_failed_request(send, now, kind, status)
        if done := self._first_open:
            if not done.done():
                done.set_exception(SetupFailure(f"the flow's `open` failed with {kind}: {example}"))
            return
        if is_opening:  # its time was no pause, then, but a wait for a system that did not serve
            kind, self._is_open = f"open:{kind}", False
        self._count_failed_pass(now, kind)
        self._op.fail(kind, example, unreachable=unreachable)

    def _count_failed_request(self, send: Send, now: float, kind: str, status: int) -> None:
        request, op = self.request, self._op
        if send.history and self._invocation:
            send.history.failed(request, self._invocation, was_sent=not request.never_sent)
            self._invocation = None
        if self._code is self._program.steps and kind not in NOT_MADE:
            op.target = send.targets[request.target]
            latency_s = now - request.sent + self._waited_s
            self._generator.requests.failed(op.scheduled, now, latency_s, send.name, status, kind)
        self._sending, request.sent = None, IDLE

    def _count_failed_pass(self, now: float, kind: str) -> None:
        op = self._op
        self._loops.clear()
        if self._script.name != UNNAMED:
            self._generator.requests.failed(
                op.scheduled, now, now - op.scheduled - op.slept, self._script.name, 0, kind
            )

    def _example(self, kind: str, explain: Callable[[], str], reply: object, now: float) -> str:
        """Masking takes longer than a request does, so a recent example of the same failure stands for this one."""
        step = self._sending.step if self._sending else None
        key = (step.part if step else -1, kind)
        made_at, text = self._program.examples.get(key, (-IDLE, ""))
        if now - made_at > EXAMPLE_EVERY_S:
            is_secret = bool(step and step.gives_secret) and not isinstance(reply, str)
            secrets = secrets_of(self.request, self._program.secret_names, reply, reply_is_secret=is_secret)
            with secrets.in_use():
                text = secrets.mask_message(explain())
            text = f"{step.id}: {text}" if step and step.id else text
            self._program.examples[key] = now, text
        return text
