"""The generator's half of the `stream` driver: a lane for each stream."""

import asyncio
import contextlib
import secrets
import time
from dataclasses import dataclass
from itertools import islice

from runner.load.drivers.base import Generator
from runner.load.drivers.simple import CoroutineDriver, Moved, OpFailed
from runner.load.drivers.stream.backend import Backend, Broken, StreamError
from runner.load.drivers.stream.ledger import Payloads, ProducerLog
from runner.load.drivers.stream.store import Store
from runner.load.op import Op
from runner.results.failures import SetupFailure

RESUBSCRIBE_S = 0.1
CLOCK_SLACK_S = 0.001
MADE_AHEAD_BYTES = 256 << 10  # over all lanes
MADE_AHEAD_RECORDS = 128


@dataclass(frozen=True)
class StreamSettings:
    """`bounds` are each stream's when the load was prepared, for reads and subscriptions."""

    store: Store
    verb: str
    streams: tuple[str, ...]
    bounds: tuple[tuple[int, int], ...] = ()
    size: int = 0
    batch: int = 1
    seed: int = 0
    random: bool = False
    limit: int = 1
    from_tail: bool = False


class StreamDriver(CoroutineDriver):
    settings: StreamSettings

    def __init__(self, settings: StreamSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._resources = contextlib.AsyncExitStack()
        self.backend = Backend()

    async def open(self) -> None:
        store = self.settings.store
        try:
            self.backend = await self._resources.enter_async_context(store.opened())
            for lane in self.generator.lanes:
                await store.once(self.backend.connect(self.settings.streams[lane]))
        except StreamError as error:
            raise SetupFailure(f"a generator cannot reach {store.address}: {error}") from None

    async def close(self) -> None:
        await self._resources.aclose()

    def failure(self, lane: int, error: StreamError) -> OpFailed:
        if isinstance(error, Broken):
            self.generator.break_lane(lane, f"stream {self.settings.streams[lane]}: {error}")
        # Any refusal may come at once, and a closed loop must not spin on it.
        return OpFailed(error.kind, error.detail, unreachable=True)


class Appender(StreamDriver):
    def __init__(self, settings: StreamSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._producers = {lane: (secrets.randbits(32), ProducerLog()) for lane in generator.lanes}
        payloads = Payloads(settings.size, settings.seed)
        at_once = min(MADE_AHEAD_BYTES // max(settings.size * len(generator.lanes), 1), MADE_AHEAD_RECORDS)
        self._records = {lane: payloads.in_order(producer, at_once) for lane, (producer, _) in self._producers.items()}

    async def perform(self, op: Op) -> Moved:
        lane, batch = op.lane, self.settings.batch
        _, written = self._producers[lane]
        first = written.issued
        written.issued += batch
        records = list(islice(self._records[lane], batch))
        try:
            await self.backend.append(self.settings.streams[lane], records)
        except StreamError as error:
            raise self.failure(lane, error) from None
        written.acked.add(first, first + batch)
        return batch * self.settings.size, batch

    def summary(self) -> dict[str, tuple[int, ProducerLog]]:
        return {self.settings.streams[lane]: producer for lane, producer in self._producers.items()}


class StreamReader(StreamDriver):
    """Each worker is a reader with a position of its own. One that reaches the end starts over."""

    def __init__(self, settings: StreamSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._positions: dict[int, int] = {}

    async def perform(self, op: Op) -> Moved:
        lane, worker, settings = op.lane, op.worker, self.settings
        first, end = settings.bounds[lane]
        position = self._positions.get(worker, end)
        if settings.random:
            position = first + (int(op.random * 2**53) * (end - first) >> 53)  # a position may not fit a float
        elif position >= end:
            position = first
        try:
            records = await self.backend.read(settings.streams[lane], position, settings.limit)
            if not records:
                self._positions[worker] = first
                raise StreamError("records_gone", "nothing was read where the stream had records before the load")
        except StreamError as error:
            raise self.failure(lane, error) from None
        self._positions[worker] = records[-1][0] + 1
        return sum(len(record[2]) for record in records), len(records)


class Subscriber(StreamDriver):
    def __init__(self, settings: StreamSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._tasks: list[asyncio.Task[None]] = []
        self._closing = False

    def begin(self) -> None:
        self._tasks = [asyncio.create_task(self._follow(lane)) for lane in self.generator.lanes]

    async def close(self) -> None:
        self._closing = True  # a client library may swallow the cancellation
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
        await super().close()

    async def _follow(self, lane: int) -> None:
        """After a failure it goes on from the next position, so that no record is counted twice or skipped."""
        stream = self.settings.streams[lane]
        position = None if self.settings.from_tail else self.settings.bounds[lane][0]
        while not self._closing:
            try:
                if position is None:  # only now, or what came while the generators started would be a backlog
                    position = (await self.settings.store.once(self.backend.bounds(stream)))[1]
                async for records in self.backend.subscribe(stream, position):
                    if records:
                        position = records[-1][0] + 1
                        self._count([record[1] for record in records], sum(len(record[2]) for record in records))
                raise StreamError("subscription_ended", "the store ended the subscription")
            except StreamError as error:
                self.failure(lane, error)
                self.generator.undelivered(error.kind, error.detail)
                if isinstance(error, Broken):
                    return
            await asyncio.sleep(RESUBSCRIBE_S)

    def _count(self, timestamps_ns: list[int], size: int) -> None:
        now = time.time_ns() - round(self.generator.wall_offset_s * 1e9)  # every machine on the runner's clock
        lags = [(now - timestamp) / 1e9 for timestamp in timestamps_ns]
        if (least := min(lags)) < 0:
            lags = [max(lag, 0.0) for lag in lags]
            if least < -CLOCK_SLACK_S:
                self.generator.warn(
                    "records arrived before their timestamps, so the store's clock is ahead and lag is understated: "
                    "synchronise the clocks"
                )
        self.generator.delivered(size, lags)
