"""What an append load wrote and what was acknowledged, and the comparison with what a stream holds."""

import hashlib
import itertools
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from runner.load.drivers.stream.store import Store

NAME_BYTES = 12  # at the start of a record: its number, from 0, in 64 bits, and its producer in 32
_NAMES = 1 << 96
_MIXER = 0x9E3779B97F4A7C15F39CC061  # odd, so that multiplying by it can be undone
_UNMIXER = pow(_MIXER, -1, _NAMES)
_PADDING_BYTES = 16 - NAME_BYTES


def _mixed(producer: int, number: int) -> int:
    return (number << 32 | producer) * _MIXER % _NAMES


def _name(producer: int, number: int) -> bytes:
    mixed = _mixed(producer, number)
    return (mixed ^ mixed >> 48).to_bytes(NAME_BYTES)


def _padded_names(producer: int, length: int) -> Iterator[bytes]:
    """What `_name` gives for the numbers from 0, `length` at a time, each padded to 16 bytes.

    They lie side by side in one long integer, so that one addition moves all of them on.
    """

    def side_by_side(values: Iterable[int]) -> int:
        return int.from_bytes(b"".join(value.to_bytes(16) for value in values))

    mixed = side_by_side(_mixed(producer, number) for number in range(length))
    step = side_by_side([_mixed(0, length)] * length)
    whole, lower_half = side_by_side([_NAMES - 1] * length), side_by_side([2**48 - 1] * length)
    while True:
        yield (mixed ^ (mixed >> 48 & lower_half)).to_bytes(16 * length)
        mixed = (mixed + step) & whole


class Payloads:
    """Records of one size. Each names itself, and can be made again to check a copy.

    A store that compresses or removes duplicates gains nothing. The name is scrambled, and the rest is fixed random
    words, each XORed with 64 bits of that name, which costs little more than a copy.
    """

    def __init__(self, size: int, seed: int) -> None:
        import numpy as np

        self._numpy, self._size = np, size
        self._noise = np.frombuffer(hashlib.shake_128(b"%d" % seed).digest(size // 8 * 8), np.uint64)
        # The padding aligns the body's words, and makes the name's last 64 bits the second word.
        self._layout = np.dtype([("padding", "u4"), ("name", f"V{NAME_BYTES}"), ("body", "u8", self._noise.shape)])
        words = np.empty(1, self._layout).view("u8")
        self._key, self._body = words[1:2].reshape(()), words[2:]
        from_name = words.data.cast("B")[_PADDING_BYTES:]
        self._name, self._record = from_name[:NAME_BYTES], from_name[:size]

    def make(self, producer: int, number: int) -> bytes:
        self._name[:] = _name(producer, number)
        self._numpy.bitwise_xor(self._noise, self._key, self._body)
        return self._record.tobytes()

    def in_order(self, producer: int, at_once: int) -> Iterator[bytes]:
        """A producer's records from number 0. To make `at_once` small ones together saves most of numpy's overhead."""
        if at_once <= 1:
            return (self.make(producer, number) for number in itertools.count())
        return self._in_blocks(producer, at_once)

    def _in_blocks(self, producer: int, length: int) -> Iterator[bytes]:
        np = self._numpy
        block = np.empty(length, self._layout)
        words = block.view("u8").reshape(length, -1)
        heads, keys, bodies = words[:, :2], words[:, 1:2], words[:, 2:]
        view = block.view("u1").data
        records = [view[start : start + self._size] for start in range(_PADDING_BYTES, block.nbytes, block.itemsize)]
        for names in _padded_names(producer, length):
            heads[:] = np.frombuffer(names, "u8").reshape(length, 2)
            np.bitwise_xor(self._noise, keys, bodies)
            yield from map(memoryview.tobytes, records)

    def identify(self, data: bytes) -> tuple[int, int] | None:
        """The producer and number, or None if the record is not as it was written."""
        name = int.from_bytes(data[:NAME_BYTES])
        number, producer = divmod((name ^ name >> 48) * _UNMIXER % _NAMES, 1 << 32)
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
        staying = [edge for edge, index in ((start, low), (end, high)) if index % 2 == 0]
        edges[low:high] = array(edges.typecode, staying)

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
class ProducerLog:
    """One producer's records to one stream: those numbered below `issued` were handed to the backend."""

    issued: int = 0
    acked: Ranges = field(default_factory=Ranges)


@dataclass(frozen=True)
class Appended:
    """What an append load leaves for `audit`: by stream and producer, all that it wrote, in the warmup too."""

    store: Store
    size: int
    seed: int
    streams: dict[str, dict[int, ProducerLog]]


@dataclass
class AuditCounts:
    acked: int = 0
    lost: int = 0
    duplicated: int = 0
    reordered: int = 0
    unacked_present: int = 0
    corrupt: int = 0
    records: int = 0


class Auditor:
    """Takes one stream's records in the stream's order. Order is judged within each producer."""

    def __init__(self, written: Mapping[int, ProducerLog], payloads: Payloads) -> None:
        self._written, self._payloads = written, payloads
        self._seen = {producer: Ranges(below=log.issued) for producer, log in written.items()}
        self._repeated = {producer: Ranges(below=log.issued) for producer, log in written.items()}
        self._found = AuditCounts()

    def add(self, data: bytes) -> None:
        self._found.records += 1
        if (name := self._payloads.identify(data)) is None:
            self._found.corrupt += 1
            return
        producer, number = name
        log = self._written.get(producer)
        if log is None or number >= log.issued:
            self._found.corrupt += 1
            return
        seen = self._seen[producer]
        if seen.edges and number < seen.edges[-1]:
            if number in seen:
                self._repeated[producer].add(number, number + 1)
                return
            if number in log.acked:
                self._found.reordered += 1
        seen.add(number, number + 1)

    def findings(self) -> AuditCounts:
        found = AuditCounts(reordered=self._found.reordered, corrupt=self._found.corrupt, records=self._found.records)
        for producer, log in self._written.items():
            acked, lost = log.acked.count(), sum(end - start for start, end in log.acked.without(self._seen[producer]))
            found.acked += acked
            found.lost += lost
            found.duplicated += self._repeated[producer].count()
            found.unacked_present += self._seen[producer].count() - (acked - lost)
        return found
