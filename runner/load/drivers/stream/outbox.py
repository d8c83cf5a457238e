"""The appends that wait for one connection, so that a single task sends them, in order."""

import asyncio
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from runner.load.drivers.stream.backend import StreamError


@dataclass(slots=True)
class Append:
    number: int  # from 1
    records: Sequence[bytes]
    since: float  # on the loop's clock
    acked: asyncio.Future[None]


class Outbox:
    """An append leaves when it is settled or its caller gives up, so a stalled store holds only a window of data."""

    def __init__(self) -> None:
        self._unsent: OrderedDict[int, Append] = OrderedDict()
        self._sent: OrderedDict[int, Append] = OrderedDict()
        self._count = 0
        self._filled = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    async def put(self, records: Sequence[bytes]) -> None:
        """Return once `settle` has been called for it."""
        self._count += 1
        append = Append(self._count, records, self._loop.time(), self._loop.create_future())
        self._unsent[append.number] = append
        self._filled.set()
        try:
            await append.acked
        finally:
            self._forget(append.number)

    async def wait(self) -> None:
        """Until there is something to send."""
        while not self._unsent:
            self._filled.clear()
            await self._filled.wait()

    async def take(self) -> Append:
        if not self._unsent:
            await self.wait()
        number, append = self._unsent.popitem(last=False)
        self._sent[number] = append
        return append

    async def take_all(self) -> list[Append]:
        await self.wait()
        return [await self.take() for _ in range(len(self._unsent))]

    def oldest_sent(self) -> Append | None:
        return next(iter(self._sent.values()), None)

    def settle(self, number: int, error: StreamError | None = None) -> None:
        append = self._forget(number)
        if append and not append.acked.done():
            if error:
                append.acked.set_exception(error)
            else:
                append.acked.set_result(None)

    def fail(self, error: StreamError, *, older_than_s: float = 0) -> None:
        latest = self._loop.time() - older_than_s
        for append in [*self._sent.values(), *self._unsent.values()]:
            if append.since <= latest:
                self.settle(append.number, error)

    def resend(self) -> None:
        """Only for a store that recognises what it has applied before."""
        self._unsent, self._sent = OrderedDict(self._sent | self._unsent), OrderedDict()

    def _forget(self, number: int) -> Append | None:
        return self._sent.pop(number, None) or self._unsent.pop(number, None)
