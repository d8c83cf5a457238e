"""What an append load wrote and what was acknowledged, and the comparison with what a stream holds."""

import random
import struct
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from runner.load.drivers.stream.store import Store

HEADER = struct.Struct(">IQ")  # the producer, and the number of its record, from 0
_POOL_BYTES = 1 << 20
_STRIDE = 262_147  # a prime, so that neighbouring records share no prefix


class Payloads:
    """Incompressible records of one size. Each names itself, and can be made again to check a copy."""

    def __init__(self, size: int, seed: int) -> None:
        self.size = size
        self._pool = memoryview(random.Random(seed).randbytes(_POOL_BYTES + size))

    def make(self, producer: int, number: int) -> bytes:
        start = (producer + number * _STRIDE) % _POOL_BYTES
        if self.size < HEADER.size:
            return bytes(self._pool[start : start + self.size])
        return HEADER.pack(producer, number) + self._pool[start : start + self.size - HEADER.size]

    def identify(self, data: bytes) -> tuple[int, int] | None:
        """The producer and number, or None if the record is not as it was written."""
        if len(data) != self.size:
            return None
        producer, number = HEADER.unpack_from(data)
        return (producer, number) if data == self.make(producer, number) else None


class Ranges:
    """A set of whole numbers, as the sorted edges of its half-open runs. Adding in order costs O(1)."""

    def __init__(self, edges: Iterable[int] = (), *, below: int = 1 << 63) -> None:
        self.edges = array("I" if below < 1 << 32 else "Q", edges)

    def add(self, start: int, end: int) -> None:
        edges = self.edges
        if edges and edges[-1] == start:
            edges[-1] = end
            return
        low, high = bisect_left(edges, start), bisect_right(edges, end)
        # An even index lies outside every run, so the new edge there stays.
        edges[low:high] = array(edges.typecode, [start] * (low % 2 == 0) + [end] * (high % 2 == 0))

    def __contains__(self, number: int) -> bool:
        return bisect_right(self.edges, number) % 2 == 1

    def __iter__(self) -> Iterator[tuple[int, int]]:
        edges = iter(self.edges)
        return zip(edges, edges, strict=True)

    def count(self) -> int:
        return sum(end - start for start, end in self)

    def without(self, other: "Ranges") -> Iterator[tuple[int, int]]:
        for start, end in self:
            index = bisect_right(other.edges, start)
            while start < end:
                edge = min(other.edges[index], end) if index < len(other.edges) else end
                if index % 2 == 0:
                    yield start, edge
                start, index = edge, index + 1


@dataclass
class Written:
    """One producer's records to one stream: those numbered below `issued` were handed to the backend."""

    issued: int = 0
    acked: Ranges = field(default_factory=Ranges)


@dataclass(frozen=True)
class Appended:
    """What an append load leaves for `audit`: by stream and producer, all that it wrote, in the warmup too."""

    store: Store
    size: int
    seed: int
    streams: dict[str, dict[int, Written]]


@dataclass
class Findings:
    acked: int = 0
    lost: int = 0
    duplicated: int = 0
    reordered: int = 0
    unacked_present: int = 0
    corrupt: int = 0
    records: int = 0


class Tally:
    """Takes one stream's records in the stream's order. Order is judged within each producer."""

    def __init__(self, written: Mapping[int, Written], payloads: Payloads) -> None:
        self._written, self._payloads = written, payloads
        self._seen = {producer: Ranges(below=log.issued) for producer, log in written.items()}
        self._repeated = {producer: Ranges(below=log.issued) for producer, log in written.items()}
        self._found = Findings()

    def add(self, data: bytes) -> None:
        self._found.records += 1
        producer, number = self._payloads.identify(data) or (-1, 0)
        log = self._written.get(producer)
        if log is None or number >= log.issued:
            self._found.corrupt += 1
            return
        seen = self._seen[producer]
        if seen.edges and number < seen.edges[-1]:
            if number in seen:
                self._repeated[producer].add(number, number + 1)
                return
            self._found.reordered += number in log.acked
        seen.add(number, number + 1)

    def findings(self) -> Findings:
        found = Findings(reordered=self._found.reordered, corrupt=self._found.corrupt, records=self._found.records)
        for producer, log in self._written.items():
            acked, lost = log.acked.count(), sum(end - start for start, end in log.acked.without(self._seen[producer]))
            found.acked += acked
            found.lost += lost
            found.duplicated += self._repeated[producer].count()
            found.unacked_present += self._seen[producer].count() - (acked - lost)
        return found
