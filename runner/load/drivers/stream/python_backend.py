"""The user's own backend: a class with the methods of `Backend`, which need not derive from it."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from runner.load.drivers.returned import completed, is_false
from runner.load.drivers.stream.backend import Backend, Broken, Record, StreamError, check_rising
from runner.load.drivers.stream.store import Store
from runner.load.drivers.usercode import module_of, place_of
from runner.load.op import kind_of
from runner.results.failures import Failure

REQUIRED = ("create", "append", "read", "subscribe", "delete")
OPTIONAL = ("open", "close", "bounds")


class PythonBackend(Backend):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._own: Any = None

    async def open(self) -> None:
        name = self._store.address.seeds[0].rpartition(":")[2]
        with _translated(self._store.origin):
            kind = getattr(module_of(self._store.code, self._store.origin), name, None)
            if not inspect.isclass(kind):
                raise Broken("bad_backend", f"the file has no class {name}")
            for method in (*REQUIRED, *(method for method in OPTIONAL if hasattr(kind, method))):
                is_async = inspect.isasyncgenfunction if method == "subscribe" else inspect.iscoroutinefunction
                if not is_async(getattr(kind, method, None)):
                    yields = " that yields lists of records" if method == "subscribe" else ""
                    raise Broken("bad_backend", f"{name} needs `async def {method}`{yields}")
            own = kind(**self._store.address.options)
            if hasattr(own, "open"):
                _check_true(await _started(own.open()))
            self._own = own

    async def close(self) -> None:
        if hasattr(self._own, "close"):
            with _translated(self._store.origin):
                await _started(self._own.close())

    async def create(self, name: str, storage_class: str) -> str:
        with _translated(self._store.origin):
            chosen = await _finished(await self._own.create(name, storage_class), "create")
        return name if chosen is None or chosen is True else str(chosen)

    async def append(self, stream: str, records: Sequence[bytes]) -> None:
        with _translated(self._store.origin):
            if (outcome := await self._own.append(stream, records)) is not None:
                await _finished(outcome, "append")

    async def read(self, stream: str, position: int, limit: int) -> Sequence[Record]:
        with _translated(self._store.origin):
            return _checked(await self._own.read(stream, position, limit), position)

    async def subscribe(self, stream: str, position: int) -> AsyncIterator[Sequence[Record]]:
        with _translated(self._store.origin):
            async for delivery in self._own.subscribe(stream, position):
                if records := _checked(delivery, position):
                    position = records[-1][0] + 1
                    yield records

    async def delete(self, stream: str) -> None:
        with _translated(self._store.origin):
            await _finished(await self._own.delete(stream), "delete")

    async def bounds(self, stream: str) -> tuple[int, int]:
        if not hasattr(self._own, "bounds"):
            return await super().bounds(stream)
        with _translated(self._store.origin):
            first, end = await self._own.bounds(stream)
            return int(first), int(end)


async def _started(call: object) -> object:
    """For `open` and `close`. A task is left to run, since it may last as long as the client."""
    while inspect.iscoroutine(call):
        call = await call
    return call


async def _finished(outcome: object, method: str) -> object:
    """What a method gave, once the work that it handed back has run. A result that means failure is raised."""
    try:
        outcome = await completed(outcome, f"`{method}`")
    except Failure as failure:
        raise Broken("bad_backend", str(failure)) from None
    _check_true(outcome)
    if isinstance(outcome, list):  # a result for each record, as from `gather` or a pipeline
        for each in outcome:
            _check_true(each)
    return outcome


def _check_true(outcome: object) -> None:
    if isinstance(outcome, Exception):
        raise outcome
    if is_false(outcome):
        raise StreamError("returned_false")


def _checked(given: Any, least: int) -> list[Record]:
    try:
        records = [(int(position), int(timestamp_ns), _as_bytes(data)) for position, timestamp_ns, data in given]
    except (TypeError, ValueError):
        raise Broken("bad_backend", "records must be a list of (position, timestamp_ns, bytes)") from None
    check_rising(records, least, "bad_backend")
    return records


def _as_bytes(data: Any) -> bytes:
    """`bytes` alone would take a number for that many zeros."""
    return data if type(data) is bytes else bytes(memoryview(data))


@contextlib.contextmanager
def _translated(origin: str) -> Iterator[None]:
    try:
        yield
    except StreamError:
        raise
    except Exception as error:
        raise StreamError(kind_of(error), f"{error}{place_of(error, origin)}") from None
