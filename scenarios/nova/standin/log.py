"""One stream on its owner: a backlog of accepted records, flushed in order as segments."""

import asyncio
import bisect
import json
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from messages import MESSAGES
from prometheus_client import Counter

if TYPE_CHECKING:
    from bucket import Bucket

STALLS = Counter("nova_chain_backlog_stall", "Appends that had to wait because their stream's backlog was full.")
RECORDS = Counter("star_records", "Records made durable.")
BYTES = Counter("star_record_bytes", "Bytes of the records made durable.")
RETRIES = Counter("star_retried_appends", "Appends that had been applied before, and were only acknowledged.")
TRIMMED = Counter("star_trimmed_records", "Records dropped, oldest first, by a star with no bucket and no memory left.")

REPLY_BYTES = 4 << 20
RECORD_OVERHEAD = 128  # what Python spends on a record besides its data

Record = tuple[int, bytes]  # the timestamp and the data


class Deleted(Exception):
    pass


@dataclass(frozen=True)
class Storage:
    bucket: "Bucket | None"
    backlog_bytes: int
    linger_s: float
    fan_out: Callable[[bytes], Awaitable[None]]
    flushed: Callable[[], None]


@dataclass
class Segment:
    first: int
    end: int
    records: list[Record] | None = None  # None once it is only in the bucket
    memory: int = 0


class Log:
    def __init__(self, name: str, express: bool, storage: Storage) -> None:
        self.name, self._express, self._storage = name, express, storage
        self.first = self.end = 0  # of the durable records
        self.memory = 0
        self._accepted = 0
        self._segments: list[Segment] = []
        self._cold = 0  # how many of the segments are only in the bucket
        self._backlog: list[Record] = []
        self._backlog_bytes = 0  # with the segment that is being flushed
        self._producers: dict[str, int] = {}
        self._work, self._progress = asyncio.Event(), asyncio.Event()
        self._deleted = False
        self._flusher = asyncio.create_task(self._flush())

    async def recover(self, bucket: "Bucket", keys: Sequence[str]) -> None:
        self._segments = [Segment(int(first), int(end)) for first, end in (key.split("-") for key in sorted(keys))]
        self._cold = len(self._segments)
        if self._segments:
            self.end = self._accepted = self._segments[-1].end
            self._producers = json.loads((await bucket.get(self._key(self._segments[-1]))).partition(b"\n")[0])

    async def accept(self, producer: str, sequence: int, records: Sequence[bytes]) -> int:
        """The value that `end` must reach before this append may be acknowledged."""
        if self._backlog_bytes >= self._storage.backlog_bytes:
            STALLS.inc()
            await self._until(lambda: self._backlog_bytes < self._storage.backlog_bytes)
        if sequence <= self._producers.get(producer, 0):
            RETRIES.inc()
            return self._accepted
        self._producers[producer] = sequence
        now = time.time_ns()
        for data in records:
            self._backlog.append((now, data))
            self._backlog_bytes += len(data)
        self._accepted += len(records)
        self._work.set()
        return self._accepted

    async def reaches(self, end: int) -> None:
        await self._until(lambda: self.end >= end)

    async def read(self, position: int, limit: int) -> Any:
        reply, size = MESSAGES["Records"](), 0
        while limit and size < REPLY_BYTES and (position := max(position, self.first)) < self.end:
            segment = self._segments[bisect.bisect_right(self._segments, position, key=lambda s: s.first) - 1]
            records = segment.records or await self._fetch(segment)
            for timestamp, data in records[position - segment.first : position - segment.first + limit]:
                reply.records.add(position=position, timestamp_ns=timestamp, data=data)
                position, limit, size = position + 1, limit - 1, size + len(data)
        return reply

    def evict(self) -> None:
        """Free the oldest segment in memory. Without a bucket its records are gone."""
        segment = self._segments[self._cold]
        self.memory -= segment.memory
        if self._storage.bucket:
            segment.records = None
            self._cold += 1
        else:
            del self._segments[0]
            self.first = segment.end
            TRIMMED.inc(segment.end - segment.first)

    async def close(self) -> None:
        """Wait for a flush under way, so that nothing reaches the bucket after the stream's keys are deleted."""
        self._deleted = True
        self._work.set()
        self._progress.set()
        await self._flusher

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not self._deleted and not condition():
            await self._progress.wait()
        if self._deleted:
            raise Deleted

    async def _flush(self) -> None:
        while not self._deleted:
            await self._work.wait()
            if not self._express:
                await asyncio.sleep(self._storage.linger_s)
            self._work.clear()
            records, self._backlog = self._backlog, []
            if not records or self._deleted:
                continue
            size = sum(len(data) for _, data in records)
            segment = Segment(self.end, self.end + len(records), records, size + RECORD_OVERHEAD * len(records))
            if self._express or self._storage.bucket:
                body = self._encode(records)
                copies = [self._storage.fan_out(body)] if self._express else []
                await asyncio.gather(self._store(segment, body), *copies)
            self._segments.append(segment)
            self.end = segment.end
            self.memory += segment.memory
            self._backlog_bytes -= size
            RECORDS.inc(len(records))
            BYTES.inc(size)
            self._progress.set()
            self._progress = asyncio.Event()
            self._storage.flushed()

    def _encode(self, records: list[Record]) -> bytes:
        """The producers' sequences are stored with the records, so that a retry after a restart is recognised."""
        message = MESSAGES["Records"]()
        for timestamp, data in records:
            message.records.add(timestamp_ns=timestamp, data=data)
        return b"\n".join([json.dumps(self._producers).encode(), message.SerializeToString()])

    async def _store(self, segment: Segment, body: bytes) -> None:
        while self._storage.bucket and not self._deleted:
            try:
                return await self._storage.bucket.put(self._key(segment), body)
            except OSError as error:
                print(f"{self.name}: {error}; trying again", file=sys.stderr)
                await asyncio.sleep(0.1)
        return None

    async def _fetch(self, segment: Segment) -> list[Record]:
        """Nothing is cached, so a cold read stays cold."""
        assert self._storage.bucket
        body = (await self._storage.bucket.get(self._key(segment))).partition(b"\n")[2]
        return [(record.timestamp_ns, record.data) for record in MESSAGES["Records"].FromString(body).records]

    def _key(self, segment: Segment) -> str:
        return f"{self.name}/{segment.first:020}-{segment.end:020}"
