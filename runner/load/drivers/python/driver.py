"""The generator's half of the `python` driver: an `async def` runs on the loop, and a plain `def` on a thread."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from runner.load.drivers.base import Generator
from runner.load.drivers.python.operation import Notes, Operation
from runner.load.drivers.python.plan import PythonSettings
from runner.load.drivers.returned import PLAIN, completed, moved_by
from runner.load.drivers.simple import CoroutineDriver, Moved, OpFailed, ThreadDriver
from runner.load.drivers.threads import Thread, exit_failure
from runner.load.drivers.usercode import module_of, place_of
from runner.load.op import UNSENT, Op, kind_of
from runner.results.failures import Failure, SetupFailure

OPEN_AT_ONCE = 16


class PythonDriver(ThreadDriver):
    survives_loop_errors = True  # the callbacks on the loop are those of the user's libraries
    settings: PythonSettings

    def __init__(self, settings: PythonSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._calls: dict[int, Callable[[Operation], Any]] = {}
        self._opened: dict[int, object] = {}
        self._notes = Notes(generator)
        self._blocking = False
        self._class: type | None = None
        self._reopening: dict[int, asyncio.Task[str | None]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        settings, workers = self.settings, iter(self.generator.workers)

        async def open_some(kind: type) -> None:
            for worker in workers:
                await self._open_instance(worker, kind)

        try:
            subject = getattr(module_of(settings.code, settings.origin), settings.name)
            if inspect.isclass(subject):
                self._class = subject
                await asyncio.gather(*(open_some(subject) for _ in range(OPEN_AT_ONCE)))
            else:
                self._calls = dict.fromkeys(workers, self._as_operation(subject, settings.args))
        except SetupFailure:
            raise
        except (Exception, SystemExit) as error:
            raise SetupFailure(
                f"cannot set up {settings.name}: {type(error).__name__}: {self._explain(error)}"
            ) from None

    async def perform(self, op: Op) -> Moved:
        worker, mine = op.worker, Operation(op, self._notes)
        try:
            if self._blocking:
                if worker not in self._calls or self.thread_of(worker).busy:
                    await self._renew(worker)
                outcome = await self.operate(worker, mine.seq, partial(self._calls[worker], mine))
            else:
                outcome = await self._calls[worker](mine)
            if self.settings.gives_value:
                return await self._reply(op, outcome)
            if outcome is None:
                return 0, 1
            if type(outcome) not in PLAIN:
                outcome = await completed(outcome, self.settings.name)
            return moved_by(outcome)
        except SystemExit as error:
            raise exit_failure(error) from None
        except (Failure, OpFailed):
            raise
        except Exception as error:
            raise OpFailed(
                kind_of(error), self._explain(error), unreachable=isinstance(error, ConnectionError)
            ) from None

    async def _reply(self, op: Op, outcome: object) -> Moved:
        """What is returned is the reply's `value`, unless it is a mapping of that key and the counts."""
        value = await completed(outcome, self.settings.name)
        if value is False:
            raise OpFailed("returned_false")
        if isinstance(value, Mapping) and "value" in value and value.keys() <= {"value", "bytes", "records"}:
            op.reply = {"value": value["value"]}
            return moved_by(value)
        op.reply = {"value": value}
        return len(value) if isinstance(value, bytes) else 0, 1

    def abort(self, op: Op) -> str | None:
        self._notes.cut_off(op)
        return super().abort(op) if self._blocking else CoroutineDriver.abort(self, op)

    async def close(self) -> None:
        for task in self._reopening.values():
            task.cancel()
        closing = [self._close(instance, self._thread_for(worker)) for worker, instance in self._opened.items()]
        await asyncio.gather(*closing, *self._closing)

    async def _renew(self, worker: int) -> None:
        """Replace a stuck worker. Its instance is in use and may be bound to its thread, so that is replaced too."""
        if worker not in self._reopening and (stuck := self.replace_if_stuck(worker)):
            if worker in self._opened:
                del self._calls[worker]
                self._closing.add(task := asyncio.create_task(self._close(self._opened.pop(worker), stuck)))
                task.add_done_callback(self._closing.discard)
                task.add_done_callback(lambda _: stuck.end())
            else:
                stuck.end()
        if worker not in self._reopening:
            if worker in self._calls:
                return
            self._reopening[worker] = asyncio.create_task(self._reopen(worker))
        # An `open` that takes longer than `request_timeout` goes on, for the sake of a later operation.
        if problem := await asyncio.shield(self._reopening[worker]):
            raise OpFailed(UNSENT, problem, unreachable=True)

    async def _reopen(self, worker: int) -> str | None:
        """Gives what went wrong. The worker's next operation then tries again."""
        assert self._class
        try:
            await self._open_instance(worker, self._class)
        except Exception as error:
            return f"a stuck worker could not be replaced: {type(error).__name__}: {self._explain(error)}"
        finally:
            del self._reopening[worker]
        return None

    async def _close(self, instance: object, thread: Thread | None) -> None:
        try:
            await self._invoke(instance, "close", thread)
        except Exception as error:
            self.generator.warn(f"{self.settings.name}.close raised {type(error).__name__}: {self._explain(error)}")

    async def _open_instance(self, worker: int, kind: type) -> None:
        method = inspect.getattr_static(kind, "__call__", None) if "__call__" in dir(kind) else None
        if method is None:
            raise SetupFailure(f"the class {kind.__name__} has no operation: give it `async def __call__(self, op)`")
        make = partial(kind, **self.settings.args)
        instance = make() if inspect.iscoroutinefunction(method) else await self.on_thread(worker, make)
        call = self._as_operation(instance.__call__, {})
        for hook in ("open", "close"):
            if _yields(getattr(instance, hook, None)):
                raise SetupFailure(f"{kind.__name__}.{hook} would never run: write it with no `yield`")
        await self._invoke(instance, "open", self._thread_for(worker))
        self._calls[worker], self._opened[worker] = call, instance

    def _as_operation(self, function: object, args: Mapping[str, object]) -> Callable[[Operation], Any]:
        name = self.settings.name
        if not callable(function) or _yields(function):
            raise SetupFailure(f"{name} is not an operation: write `async def {name}(op)`, with no `yield`")
        self._blocking = not any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        signature = inspect.signature(function)
        if signature.parameters.keys() == args.keys():
            return lambda op: function(**args)
        try:
            signature.bind(None, **args)
        except TypeError as error:
            raise SetupFailure(f"{name} cannot be called with `op` and the load's `args`: {error}") from None
        return partial(function, **args)

    def _thread_for(self, worker: int) -> Thread | None:
        """A blocking operation's `open` and `close` run on its own thread, as a library like sqlite3 demands."""
        return self.thread_of(worker) if self._blocking else None

    async def _invoke(self, instance: object, hook: str, thread: Thread | None) -> None:
        if method := getattr(instance, hook, None):
            outcome = await thread.submit(method).future if thread else method()
            await completed(outcome, f"{self.settings.name}.{hook}")

    def _explain(self, error: BaseException) -> str:
        return f"{error}{place_of(error, self.settings.origin)}".strip()


def _yields(function: object) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
