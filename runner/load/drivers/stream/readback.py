"""Reading one stream back for an audit. What cannot be read is an error, and never a loss."""

from functools import partial

from runner.load.drivers.stream.backend import Backend, NoSuchStream, Record, StreamError
from runner.load.drivers.stream.ledger import Appended, Auditor

PAGE_RECORDS = 1000
PAGE_BYTES = 4 << 20


async def read_back(appended: Appended, backend: Backend, stream: str, auditor: Auditor) -> bool:
    """Give the stream's records to `tally`. False if the store has no such stream."""
    limit = max(1, min(PAGE_RECORDS, PAGE_BYTES // appended.size))

    async def page(position: int) -> list[Record]:
        if records := await backend.read(stream, position, limit):
            return list(records)
        raise StreamError("incomplete", f"stream {stream} ends at position {end}, but has nothing from {position} on")

    try:
        position, end = await appended.store.patiently(partial(backend.bounds, stream))
    except NoSuchStream:
        return False
    while position < end:
        records = await appended.store.patiently(partial(page, position))
        for _, _, data in records:
            auditor.add(data)
        position = records[-1][0] + 1
    return True
