"""The streams that an append load made, and their removal."""

import contextlib
import secrets
from collections.abc import Callable
from functools import partial

from runner.load.drivers.stream.backend import Backend, NoSuchStream, StreamError
from runner.load.drivers.stream.store import Store


class OwnedStreams:
    def __init__(self, store: Store, warn: Callable[[str], None]) -> None:
        self._store, self._warn = store, warn
        self._ids: list[str] = []

    async def create(self, backend: Backend, count: int, storage_class: str) -> tuple[str, ...]:
        """A stream is owned from before it is asked for, since a call that is interrupted may still make it."""
        prefix = f"runner-{secrets.token_hex(6)}"
        for number in range(1, count + 1):
            self._ids.append(f"{prefix}-{number}")
            self._ids[-1] = await self._store.once(backend.create(self._ids[-1], storage_class))
        return tuple(self._ids)

    def release(self) -> None:
        self._ids = []

    async def delete(self) -> None:
        """A store that is gone by now is often what the scenario wanted, so this only warns."""
        if not self._ids:
            return
        try:
            async with self._store.opened() as backend:
                while self._ids:
                    with contextlib.suppress(NoSuchStream):
                        await self._store.patiently(partial(backend.delete, self._ids[-1]))
                    self._ids.pop()
        except StreamError as error:
            self._warn(
                f"could not delete the load's streams ({error}); if the store still has them, run: "
                f"runner stream delete -addr {self._store.address} {' '.join(self._ids)}"
            )
