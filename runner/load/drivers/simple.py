"""Bases for drivers that perform an operation in a coroutine, or in a blocking call."""

import asyncio
import queue
import threading
from collections.abc import Callable
from copy import copy
from typing import Any

from runner.expr import ExprError
from runner.load.drivers.base import Driver, Generator
from runner.load.op import Op, kind_of
from runner.results.failures import Failure

Moved = tuple[int, int]  # bytes, records


class OpFailed(Exception):
    """Raised to fail an operation, with the arguments of `Op.fail`. Any other exception counts by its type."""

    def __init__(self, kind: str, detail: str = "", *, unreachable: bool = False) -> None:
        super().__init__(detail)
        self.kind, self.detail, self.unreachable = kind, detail, unreachable


class CoroutineDriver(Driver):
    """A task for each operation, cancelled at a timeout. Tasks start in the order of `send`. It uses `Op.state`."""

    async def perform(self, op: Op) -> Moved:
        """One operation. Read `op` before the first await: after a cancellation it belongs to the next one."""
        raise NotImplementedError

    def send(self, op: Op) -> None:
        op.state = asyncio.create_task(self._run(op))

    def abort(self, op: Op) -> None:
        task, op.state = op.state, None
        task.cancel()

    async def _run(self, op: Op) -> None:
        task = op.state
        try:
            size, records = await self.perform(op)
        except (Exception, asyncio.CancelledError) as error:
            if op.state is task:
                _fail(op, error, self.generator)
        else:
            if op.state is task:  # else it was aborted, and swallowed its cancellation
                op.ok(size, records)


class ThreadDriver(CoroutineDriver):
    """A thread for each operation in flight.

    A thread cannot be interrupted, so give the client library `plan.request_timeout_s` as its own timeout.
    """

    def __init__(self, settings: Any, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._threads: dict[int, Thread] = {}

    def call(self, op: Op) -> Moved:
        """One operation, on the worker's own thread. `op` is a copy, so choose `op.target` in `send`."""
        raise NotImplementedError

    async def perform(self, op: Op) -> Moved:
        mine = copy(op)
        moved: Moved = await self.on_thread(op.worker, lambda: self.call(mine))
        return moved

    def on_thread(self, worker: int, function: Callable[[], Any]) -> "asyncio.Future[Any]":
        """Run `function` on the worker's thread, after whatever that is still doing."""
        if worker not in self._threads:
            self._threads[worker] = Thread()
        return self._threads[worker].submit(function)


class Thread:
    """Runs calls one after another. Unlike an executor's thread, one that is stuck does not keep the process alive."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]] = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, function: Callable[[], Any]) -> "asyncio.Future[Any]":
        future = self._loop.create_future()
        self._calls.put((function, future))
        return future

    def _serve(self) -> None:
        while True:
            function, future = self._calls.get()
            if future.cancelled():
                continue
            try:
                self._loop.call_soon_threadsafe(_settle, future, future.set_result, function())
            except Exception as error:
                self._loop.call_soon_threadsafe(_settle, future, future.set_exception, error)
            except SystemExit as error:
                self._loop.call_soon_threadsafe(_settle, future, future.set_exception, exit_failure(error))


def exit_failure(error: SystemExit) -> Failure:
    return Failure(f"the load's own code called sys.exit({error.code!r}): to fail one operation, raise an exception")


def _settle(future: "asyncio.Future[Any]", setter: Callable[[Any], None], value: Any) -> None:
    if not future.cancelled():
        setter(value)


def _fail(op: Op, error: BaseException, generator: Generator) -> None:
    if isinstance(error, OpFailed):
        op.fail(error.kind, error.detail, unreachable=error.unreachable)
    elif isinstance(error, Failure):
        generator.give_up(error)
    elif isinstance(error, ExprError):
        generator.give_up(Failure(f"the request of operation {op.seq}: {error}"))
    else:
        op.fail(kind_of(error), str(error), unreachable=isinstance(error, ConnectionError))
