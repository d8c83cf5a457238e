"""One operation in flight, as a driver sees it."""

import errno
import math
import socket
import ssl
import struct
from collections.abc import Callable, Sequence
from hashlib import blake2b
from time import monotonic
from typing import Any, Protocol

from runner.load.mixing import OP_RANDOM, draw

IDLE = math.inf  # `Op.sent` when nothing is in flight
SAMPLE = struct.Struct("8d")  # scheduled, sent, ended, slept, target, bytes, records, status
REQUEST = struct.Struct("5d")  # of a part of an operation: the operation's scheduled time, ended, latency, name, status
UNNAMED = -1  # in place of an index into the load's names
OUT_OF_SOCKETS = "out_of_sockets"
UNSENT = "unsent"  # it was due, and never reached the system
ABANDONED = "abandoned"  # it was in flight when the drain ended
NO_MESSAGES = "no_messages"  # a reply in parts had none, or a watch got none in the window
NO_DATA, BAD_VALUE = NOT_MADE = (
    "no_data",
    "bad_value",
)  # a flow's request needed a value that it could not have or use

_pack = SAMPLE.pack
_VARIANTS = dict(zip("0123456789abcdef", "89ab" * 4, strict=True))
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
    nonce: bytes

    def next(self, op: "Op", now: float) -> None: ...

    def failed(self, op: "Op", kind: str, detail: str, unreachable: bool, status: int) -> None: ...

    def started(self, op: "Op") -> float:
        """The operation's start as Unix time."""


class Op:
    """There is one of these for each worker, used again for each of its operations: copy what must outlast one.

    A driver reads `seq`, `worker`, `lane` and the properties, sets `target` when it has several, and may keep
    what it likes in `state`. It ends each operation with exactly one call of `ok` or `fail`, on the loop's thread,
    unless it was told to `abort` it. CoroutineDriver and ThreadDriver make that call themselves.
    """

    __slots__ = (
        "_next", "_owner", "_samples", "_uuid", "_uuid_seq", "browser", "lane", "make_reply", "never_sent", "reply",
        "reply_in_parts", "scheduled", "sent", "seq", "slept", "sockets", "state", "target", "values", "worker",
    )  # fmt: skip

    def __init__(self, worker: int, owner: Owner) -> None:
        self.worker, self.lane = worker, owner.index
        self.seq = self.target = 0
        self.scheduled = self.sent = IDLE
        self.slept = 0.0  # seconds that are no part of its latency
        self.never_sent = False  # a driver sets it before `fail`, if it is certain that the system got nothing
        self.state: Any = None
        self.reply: Any = None  # before `ok`, a driver puts here the keys that its planner's `use` reads
        self.values: dict[str, Any] = {}  # the names that a flow has defined
        self.browser: Any = None  # the worker's cookies and connections, which all HTTP steps of a flow share
        self.sockets: dict[object, Any] = {}  # its WebSockets, which the steps of a flow share too
        self.make_reply: Callable[[], Any] | None = None  # for `parts.reply_to`, if its messages are read
        self.reply_in_parts: Any = None  # the last that `parts.reply_to` made, maybe for an earlier operation
        self._uuid, self._uuid_seq = "", -1
        self._owner, self._samples = owner, owner.samples
        self._next: Callable[[Op, float], None] = owner.next

    @property
    def random(self) -> float:
        """From 0 to 1. A hash of the seed and `seq`, so the same on any number of generators."""
        return draw(self._owner.seed, self.seq, OP_RANDOM)

    @property
    def uuid(self) -> str:
        """A version 4 UUID, from the load's nonce and `seq`."""
        if self._uuid_seq != self.seq:
            self._uuid, self._uuid_seq = uuid_of(self._owner.nonce, self.seq), self.seq
        return self._uuid

    def forget_uuid(self) -> None:
        self._uuid_seq = -1

    @property
    def time(self) -> float:
        """Its start as Unix time."""
        return self._owner.started(self)

    @property
    def row(self) -> Any:
        """Its row of the load's `data`, or None."""
        rows = self._owner.rows
        return rows[self.seq % len(rows)] if rows else None

    def ok(self, size: int = 0, records: int = 1, status: int = 0) -> None:
        """It succeeded, and moved `size` bytes of payload, both ways together. statuses.py explains `status`.

        The worker's next `send` may happen inside this call, so be ready for it first, and never call this from `send`.
        """
        now = monotonic()
        self._samples += _pack(self.scheduled, self.sent, now, self.slept, self.target, size, records, status)
        issue_next = self._next  # Python 3.11 calls a local faster than an attribute
        issue_next(self, now)

    def fail(self, kind: str, detail: str = "", *, unreachable: bool = False, status: int = 0) -> None:
        """It failed. `kind` is a key of `error_kinds`, and the first `detail` of each kind is kept as its example.

        `unreachable` is a failed connection, after which a closed-loop worker waits 10 ms. Safe to call from `send`.
        """
        self._owner.failed(self, kind, detail, unreachable, status)


def uuid_of(nonce: bytes, seq: int) -> str:
    h = blake2b(b"%b %d" % (nonce, seq), digest_size=16).hexdigest()
    return f"{h[:8]}-{h[8:12]}-4{h[13:16]}-{_VARIANTS[h[16]]}{h[17:20]}-{h[20:]}"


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
