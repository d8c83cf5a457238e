"""The generator's half of the `python` driver: an `async def` runs on the loop, and a plain `def` on a thread."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from runner.load.drivers.base import Generator
from runner.load.drivers.python_plan import Settings
from runner.load.drivers.simple import Moved, OpFailed, ThreadDriver, exit_failure
from runner.load.drivers.usercode import module_of, place_of
from runner.load.op import Op, kind_of
from runner.results.failures import Failure, SetupFailure

OPEN_AT_ONCE = 16


class Operation(NamedTuple):
    """The `op` of the user's code, which may keep it."""

    seq: int
    worker: int
    random: float
    row: Any


class PythonDriver(ThreadDriver):
    def __init__(self, settings: Settings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._settings = settings
        self._calls: dict[int, Callable[[Operation], Any]] = {}
        self._opened: dict[int, Any] = {}
        self._blocking = False

    async def open(self) -> None:
        settings, workers = self._settings, iter(self.generator.workers)

        async def open_some(kind: type) -> None:
            for worker in workers:
                await self._open_instance(worker, kind)

        try:
            subject = getattr(module_of(settings.code, settings.origin), settings.name)
            if inspect.isclass(subject):
                await asyncio.gather(*(open_some(subject) for _ in range(OPEN_AT_ONCE)))
            else:
                self._calls = dict.fromkeys(workers, self._adopt(subject, settings.args))
        except SetupFailure:
            raise
        except (Exception, SystemExit) as error:
            raise SetupFailure(f"cannot set up {settings.name}: {type(error).__name__}: {self._told(error)}") from None

    async def perform(self, op: Op) -> Moved:
        call, mine = self._calls[op.worker], Operation(op.seq, op.worker, op.random, op.row)
        try:
            outcome = await (self.on_thread(op.worker, partial(call, mine)) if self._blocking else call(mine))
            if self._blocking and inspect.isawaitable(outcome):  # a plain function that wraps an `async def`
                outcome = await outcome
            if isinstance(outcome, Exception):  # as `gather` gives it with `return_exceptions`
                raise outcome
        except SystemExit as error:
            raise exit_failure(error) from None
        except Failure:
            raise
        except Exception as error:
            raise OpFailed(kind_of(error), self._told(error), unreachable=isinstance(error, ConnectionError)) from None
        return (0, 1) if outcome is None else _moved(outcome)

    async def close(self) -> None:
        closing = [self._invoke(worker, each.close) for worker, each in self._opened.items() if hasattr(each, "close")]
        for error in await asyncio.gather(*closing, return_exceptions=True):
            if isinstance(error, Exception):
                self.generator.warn(f"{self._settings.name}.close raised {type(error).__name__}: {self._told(error)}")

    async def _open_instance(self, worker: int, kind: type) -> None:
        method = inspect.getattr_static(kind, "__call__", None) if "__call__" in dir(kind) else None
        if method is None:
            raise SetupFailure(f"the class {kind.__name__} has no operation: give it `async def __call__(self, op)`")
        make = partial(kind, **self._settings.args)
        instance = make() if inspect.iscoroutinefunction(method) else await self.on_thread(worker, make)
        self._calls[worker] = self._adopt(instance.__call__, {})
        if hasattr(instance, "open"):
            await self._invoke(worker, instance.open)
        self._opened[worker] = instance

    def _adopt(self, function: Any, args: Mapping[str, Any]) -> Callable[[Operation], Any]:
        name = self._settings.name
        if not callable(function) or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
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

    async def _invoke(self, worker: int, method: Callable[[], Any]) -> None:
        """A blocking operation's `open` and `close` run on its own thread, as a library like sqlite3 demands."""
        outcome = await self.on_thread(worker, method) if self._blocking else method()
        if inspect.isawaitable(outcome):
            await outcome

    def _told(self, error: BaseException) -> str:
        return f"{error}{place_of(error, self._settings.origin)}".strip()


def _moved(outcome: Any) -> Moved:
    if outcome is False:
        raise OpFailed("returned_false")
    if isinstance(outcome, bytes | bytearray):
        return len(outcome), 1
    if isinstance(outcome, Mapping):
        if others := [key for key in outcome if key not in ("bytes", "records")]:
            raise Failure(
                f"the operation returned a mapping with {others[0]!r}, but only `bytes` and `records` are read: "
                "to fail, raise an exception or return False"
            )
        moved = outcome.get("bytes", 0), outcome.get("records", 1)
    else:
        moved = outcome if type(outcome) is int else 0, 1
    if not all(type(count) is int and 0 <= count < 2**53 for count in moved):
        raise Failure(f"the operation gave {moved[0]!r:.40} bytes and {moved[1]!r:.40} records: each must be a count")
    return moved
