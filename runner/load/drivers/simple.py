"""Bases for drivers that perform an operation in a coroutine, or in a blocking call."""

import asyncio
import inspect
from collections.abc import Callable
from copy import copy
from time import monotonic
from typing import TypeVar

from runner.expr import ExprError, NoData
from runner.load.drivers.base import Driver, Generator
from runner.load.drivers.threads import Thread, ThreadCall
from runner.load.op import BAD_VALUE, IDLE, NO_DATA, Op, kind_of
from runner.results.failures import Failure

T = TypeVar("T")
Moved = tuple[int, int] | tuple[int, int, int]  # bytes, records and perhaps a status

LEAST_SPARE_THREADS = 32  # in a generator; one with more workers has a spare for each
_ENDED_TWICE = "the driver called `op.ok` or `op.fail`, which would count the operation twice: return, or raise"


class OpFailed(Exception):
    """Raised to fail an operation, with the arguments of `Op.fail`. Any other exception counts by its type."""

    def __init__(self, kind: str, detail: str = "", *, unreachable: bool = False, status: int = 0) -> None:
        super().__init__(detail)
        self.kind, self.detail, self.unreachable, self.status = kind, detail, unreachable, status


class _OpOnThread(Op):
    __slots__ = ()

    def ok(self, size: int = 0, records: int = 1, status: int = 0) -> None:
        raise Failure(_ENDED_TWICE)

    def fail(self, kind: str, detail: str = "", *, unreachable: bool = False, status: int = 0) -> None:
        raise Failure(_ENDED_TWICE)


class CoroutineDriver(Driver):
    """A task for each operation, cancelled at a timeout. Tasks start in the order of `send`. It uses `Op.state`."""

    def __init__(self, settings: object, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._create_task = asyncio.get_running_loop().create_task  # `asyncio.create_task` looks the loop up each time

    async def perform(self, op: Op) -> Moved | None:
        """One operation, which fails by raising. None stands for one record of no bytes.

        Read `op` before the first await: after a cancellation it belongs to the next operation.
        """
        raise NotImplementedError

    def send(self, op: Op) -> None:
        op.state = self._create_task(self._run(op))

    def abort(self, op: Op) -> str | None:
        task, op.state = op.state, None
        task.cancel()
        if inspect.getcoroutinestate(task.get_coro()) == inspect.CORO_CREATED:
            return "it was never called, because the generator's loop was not free"
        return None

    async def _run(self, op: Op) -> None:
        task = op.state
        try:
            moved = await self.perform(op)
            if type(moved) is not tuple:
                moved = _nothing_moved(moved)
        except (Exception, asyncio.CancelledError) as error:
            if op.state is task and op.sent == IDLE:
                self.generator.give_up(Failure(_ENDED_TWICE))
            elif op.state is task:
                fail_with(op, error, self.generator)
        else:
            if op.state is not task:  # it was aborted, and swallowed its cancellation
                return
            limit_s = self.generator.plan.request_timeout_s
            if op.sent == IDLE:
                self.generator.give_up(Failure(_ENDED_TWICE))
            elif monotonic() - op.sent > limit_s:  # it blocked the loop, so the timer could not end it
                op.fail("timeout", f"no answer within {limit_s:g} s")
            else:
                op.ok(*moved)


class ThreadDriver(CoroutineDriver):
    """A thread for each operation in flight.

    A thread cannot be interrupted, so give the client library `plan.request_timeout_s` as its own timeout. A worker
    whose thread is still in a call that timed out gets a new one, up to a bound.
    """

    def __init__(self, settings: object, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._threads: dict[int, Thread] = {}
        self._retired: list[Thread] = []
        self._latest: dict[int, tuple[int, ThreadCall]] = {}  # by worker: its last operation's `seq` and call

    def call(self, op: Op) -> Moved | None:
        """One operation, on the worker's own thread. `op` is a copy, so choose `op.target` in `send`."""
        raise NotImplementedError

    async def perform(self, op: Op) -> Moved | None:
        mine = copy(op)
        mine.__class__ = _OpOnThread
        if stuck := self.replace_if_stuck(op.worker):
            stuck.end()
        return await self.operate(op.worker, op.seq, lambda: self.call(mine))

    def abort(self, op: Op) -> str | None:
        super().abort(op)
        seq, call = self._latest.get(op.worker, (None, None))
        if call and seq == op.seq and not call.claim():
            return None
        return "it was never called, because its worker's thread was not free"

    def operate(self, worker: int, seq: int, function: Callable[[], T]) -> "asyncio.Future[T]":
        """Like `on_thread`, for the call that is the operation itself. Until that begins, the operation is unsent."""
        call = self.thread_of(worker).submit(function)
        self._latest[worker] = seq, call
        return call.future

    def on_thread(self, worker: int, function: Callable[[], T]) -> "asyncio.Future[T]":
        """Run `function` on the worker's thread, after whatever that is still doing."""
        return self.thread_of(worker).submit(function).future

    def thread_of(self, worker: int) -> Thread:
        if worker not in self._threads:
            self._threads[worker] = Thread()
        return self._threads[worker]

    def replace_if_stuck(self, worker: int) -> Thread | None:
        """To be called as an operation starts. Gives the thread that was replaced, which the caller must `end`."""
        if not self.thread_of(worker).busy:
            return None
        self._retired = [thread for thread in self._retired if thread.alive]
        most = max(LEAST_SPARE_THREADS, len(self.generator.workers))
        if len(self._retired) >= most:
            self.generator.warn(
                f"{most} calls that had timed out were still running, so no more workers were replaced, and the outage "
                "may be partly the driver's. Give the client library a timeout of its own."
            )
            return None
        self._retired.append(self._threads.pop(worker))
        return self._retired[-1]


def _nothing_moved(returned: object) -> Moved:
    if returned is not None:
        raise Failure(f"the driver must return (bytes, records) or None, not {type(returned).__name__}; to fail, raise")
    return 0, 1


def fail_with(op: Op, error: BaseException, generator: Generator) -> None:
    if isinstance(error, OpFailed):
        op.fail(error.kind, error.detail, unreachable=error.unreachable, status=error.status)
    elif isinstance(error, Failure):
        generator.give_up(error)
    elif isinstance(error, ExprError) and op.values:  # in a flow, where the cause may be an earlier reply
        op.fail(NO_DATA if isinstance(error, NoData) else BAD_VALUE, str(error))
    elif isinstance(error, ExprError):
        generator.give_up(Failure(f"the request of operation {op.seq}: {error}"))
    else:
        op.fail(kind_of(error), str(error), unreachable=isinstance(error, ConnectionError))
