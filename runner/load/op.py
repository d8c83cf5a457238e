"""One operation in flight, as a driver sees it."""

import errno
import math
import socket
import ssl
import struct
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, Protocol

IDLE = math.inf  # `Op.sent` when nothing is in flight
SAMPLE = struct.Struct("6d")  # scheduled, sent, ended, target, bytes, records
OUT_OF_SOCKETS = "out_of_sockets"
UNSENT = "unsent"  # it was due, and never reached the system
ABANDONED = "abandoned"  # it was in flight when the drain ended

_pack = SAMPLE.pack
_MASK = 2**64 - 1
_KINDS = {
    errno.ECONNREFUSED: "connection_refused",
    errno.ECONNRESET: "connection_reset",
    errno.EPIPE: "connection_reset",
    errno.EHOSTUNREACH: "unreachable",
    errno.ENETUNREACH: "unreachable",
    errno.ETIMEDOUT: "timeout",
} | dict.fromkeys((errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS), OUT_OF_SOCKETS)


class Owner(Protocol):
    """The lane that an operation belongs to."""

    index: int
    samples: bytearray
    rows: Sequence[object]
    seed: int

    def next(self, op: "Op", now: float) -> None: ...

    def failed(self, op: "Op", kind: str, detail: str, unreachable: bool) -> None: ...


class Op:
    """There is one of these for each worker, used again for each of its operations: copy what must outlast one.

    A driver reads `seq`, `worker`, `lane`, `random` and `row`, sets `target` when it has several, and may keep
    what it likes in `state`. It ends each operation with exactly one call of `ok` or `fail`, on the loop's thread,
    unless it was told to `abort` it. CoroutineDriver and ThreadDriver make that call themselves.
    """

    __slots__ = ("_next", "_owner", "_samples", "lane", "scheduled", "sent", "seq", "state", "target", "worker")

    def __init__(self, worker: int, owner: Owner) -> None:
        self.worker, self.lane = worker, owner.index
        self.seq = self.target = 0
        self.scheduled = self.sent = IDLE
        self.state: Any = None
        self._owner, self._samples = owner, owner.samples
        self._next: Callable[[Op, float], None] = owner.next

    @property
    def random(self) -> float:
        """From 0 to 1. A hash (SplitMix64) of the seed and `seq`, so the same on any number of generators."""
        x = ((self.seq + 1) * 0x9E3779B97F4A7C15 + self._owner.seed * 0xD1342543DE82EF95) & _MASK
        x = ((x ^ (x >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
        x = ((x ^ (x >> 27)) * 0x94D049BB133111EB) & _MASK
        return ((x ^ (x >> 31)) >> 11) / 2**53

    @property
    def row(self) -> Any:
        """Its row of the load's `data`, or None."""
        rows = self._owner.rows
        return rows[self.seq % len(rows)] if rows else None

    def ok(self, size: int = 0, records: int = 1) -> None:
        """It succeeded, and moved `size` bytes of payload, both ways together.

        The worker's next `send` may happen inside this call, so be ready for it first, and never call this from `send`.
        """
        now = monotonic()
        self._samples += _pack(self.scheduled, self.sent, now, self.target, size, records)
        issue_next = self._next  # Python 3.11 calls a local faster than an attribute
        issue_next(self, now)

    def fail(self, kind: str, detail: str = "", *, unreachable: bool = False) -> None:
        """It failed. `kind` is a key of `error_kinds`, and the first `detail` of each kind is kept as its example.

        `unreachable` is a failed connection, after which a closed-loop worker waits 10 ms. Safe to call from `send`.
        """
        self._owner.failed(self, kind, detail, unreachable)


def kind_of(error: BaseException) -> str:
    """The error kind of an exception. Failing an operation with OUT_OF_SOCKETS makes the cell INVALID."""
    if isinstance(error, ssl.SSLError):
        return "tls"
    if isinstance(error, socket.gaierror):
        return "dns"
    if isinstance(error, OSError) and error.errno in _KINDS:
        return _KINDS[error.errno]
    if isinstance(error, ConnectionResetError):
        return "connection_reset"
    return "timeout" if isinstance(error, TimeoutError) else type(error).__name__
