"""What the stream driver asks of a store."""

from collections.abc import AsyncIterator, Sequence

Record = tuple[int, int, bytes]
"""Its position, the Unix time in nanoseconds that the store assigned to it, and its data."""


class StreamError(Exception):
    """One operation failed. `kind` is its key in `error_kinds`."""

    def __init__(self, kind: str, detail: str = "") -> None:
        super().__init__(f"{kind}: {detail}" if detail else kind)
        self.kind, self.detail = kind, detail


class Broken(StreamError):
    """The stream cannot be used again, so its worker stops."""


class NoSuchStream(Broken):
    """The store answered, and has no such stream."""

    def __init__(self, detail: str = "") -> None:
        super().__init__("no_such_stream", detail)


def check_rising(records: Sequence[Record], least: int, kind: str) -> None:
    """A position that goes back would be counted twice, or make a reader loop for ever."""
    for position, _, _ in records:
        if position < least:
            raise Broken(kind, f"it gave position {position} where the least possible was {least}")
        least = position + 1


class Backend:
    """One process's client of one store. Positions rise along a stream from 0 or more, and may have gaps.

    Any call may be cancelled, which is how it times out. A failure is a StreamError.
    """

    has_classes = True  # whether `create` does anything with the storage class

    async def open(self) -> None:
        """Connect. It is called once, before all else."""

    async def close(self) -> None:
        """It is called once, also after `open` has failed."""

    async def create(self, name: str, storage_class: str) -> str:
        """Make an empty stream and give its id, which is `name` if the store lets its clients choose."""
        raise NotImplementedError

    async def connect(self, stream: str) -> None:
        """Get ready to use `stream`, so that the first operation does not pay for finding it."""

    async def append(self, stream: str, records: Sequence[bytes]) -> None:
        """Return when the records are durable. Calls overlap, and must reach the stream in the order of their start."""
        raise NotImplementedError

    async def read(self, stream: str, position: int, limit: int) -> Sequence[Record]:
        """Up to `limit` records at or after `position`; none only at the stream's end."""
        raise NotImplementedError

    def subscribe(self, stream: str, position: int) -> AsyncIterator[Sequence[Record]]:
        """The records at or after `position`, in whatever batches they arrive, for ever."""
        raise NotImplementedError

    async def delete(self, stream: str) -> None:
        raise NotImplementedError

    async def bounds(self, stream: str) -> tuple[int, int]:
        """The first record's position, and one past the last's. They are equal if the stream is empty."""
        records = await self.read(stream, 0, 100)
        first = end = records[0][0] if records else 0
        while records:
            end = records[-1][0] + 1
            records = await self.read(stream, end, 100)
        return first, end
