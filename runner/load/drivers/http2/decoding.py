"""The server's header blocks. `hpack` takes longer over one than a whole request may, so what repeats is read once.

The client allows the server no table, so the same bytes always mean the same.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import hpack
from hpack.hpack import decode_integer

from runner.load.drivers.http2.frames import COMPRESSION_ERROR, MAX_BLOCK_BYTES, Violation

Pair = tuple[bytes, bytes]
T = TypeVar("T")

_REMEMBERED, _REMEMBERED_BYTES = 512, 2048


class Memo(dict[bytes, T]):
    """`memo[key]` is `make(key)`, which is remembered for a bounded number of short keys."""

    def __init__(self, make: Callable[[bytes], T]) -> None:
        self._make = make

    def __missing__(self, key: bytes) -> T:
        made = self._make(key)
        if len(self) >= _REMEMBERED:
            self.clear()
        if len(key) <= _REMEMBERED_BYTES:
            self[key] = made
        return made


def pairs_in(block: bytes) -> list[Pair]:
    """Raises Violation. A field at a time, since in a new block mostly only a date or an id is new."""
    pairs: list[Pair] = []
    try:
        for field in _fields_in(block):
            if pairs and not _DECODED[field]:
                raise Violation("a table size in the middle of its headers", COMPRESSION_ERROR)
            pairs += _DECODED[field]
    except hpack.HPACKError as error:
        raise Violation(f"headers that cannot be decoded ({error})", COMPRESSION_ERROR) from None
    return pairs


def _fields_in(block: bytes) -> Iterator[bytes]:
    """Cut by RFC 7541, section 6."""
    at = 0
    while at < len(block):
        start, first = at, block[at]
        index_bits = max(first.bit_length() - 1, 4)
        index, at = _integer(block, at, index_bits)
        if index_bits in (4, 6):  # a literal: its name unless that has an index, and its value
            for _ in range(1 if index else 2):
                length, at = _integer(block, at, 7)
                at += length
        yield block[start:at]


def _integer(block: bytes, at: int, bits: int) -> tuple[int, int]:
    """The number at `at`, and where it ends."""
    number, size = decode_integer(block[at : at + 6], bits)
    return number, at + size


def _decoded(field: bytes) -> list[Pair]:
    """Empty for a change of the table's size."""
    decoder = hpack.Decoder(MAX_BLOCK_BYTES)
    decoder.header_table_size = 0
    pairs = [(bytes(name), bytes(value)) for name, value in decoder.decode(field, raw=True)]
    if decoder.header_table_size:
        raise Violation("a header table, which was switched off", COMPRESSION_ERROR)
    return pairs


_DECODED = Memo(_decoded)
