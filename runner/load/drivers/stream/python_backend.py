"""The user's own backend: a class with the methods of `Backend`, which need not derive from it."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from runner.load.drivers.stream.backend import Backend, Broken, Record, StreamError
from runner.load.drivers.stream.store import Store
from runner.load.drivers.usercode import module_of, place_of
from runner.load.op import kind_of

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
                await own.open()
            self._own = own

    async def close(self) -> None:
        if hasattr(self._own, "close"):
            with _translated(self._store.origin):
                await self._own.close()

    async def create(self, name: str, storage_class: str) -> str:
        with _translated(self._store.origin):
            chosen = await self._own.create(name, storage_class)
        return name if chosen is None else str(chosen)

    async def append(self, stream: str, records: Sequence[bytes]) -> None:
        with _translated(self._store.origin):
            await self._own.append(stream, records)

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
            await self._own.delete(stream)

    async def bounds(self, stream: str) -> tuple[int, int]:
        if not hasattr(self._own, "bounds"):
            return await super().bounds(stream)
        with _translated(self._store.origin):
            first, end = await self._own.bounds(stream)
            return int(first), int(end)


def _checked(given: Any, least: int) -> list[Record]:
    """A position that goes back would be counted twice, or make a reader loop for ever."""
    try:
        records = [(int(position), int(timestamp_ns), bytes(data)) for position, timestamp_ns, data in given]
    except (TypeError, ValueError):
        raise Broken("bad_backend", "records must be a list of (position, timestamp_ns, bytes)") from None
    for position, _, _ in records:
        if position < least:
            raise Broken("bad_backend", f"it gave position {position} where the least possible was {least}")
        least = position + 1
    return records


@contextlib.contextmanager
def _translated(origin: str) -> Iterator[None]:
    try:
        yield
    except StreamError:
        raise
    except Exception as error:
        raise StreamError(kind_of(error), f"{error}{place_of(error, origin)}") from None
