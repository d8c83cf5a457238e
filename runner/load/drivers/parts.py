"""A reply in parts, such as server-sent events: what every protocol that has them shares.

A protocol's planner says `in_parts`, both itself and in its `Work`, and puts "value" in `reply_keys`. Its driver is an
ordinary one, whose `send` starts with `reply = reply_to(op, generator)`. From then on it tells that reply what comes,
in place of calling `op.ok`:

    reply.opened(status, headers)       if the protocol has such a thing
    reply.message(value, size)          for each message, as long as that gives True
    reply.ended() or reply.failed(...)  once, and not after `abort`

That is all that it does for `records`, the times of messages, `parse`, `expect`, `until` and `watch`. Timeouts come as
`abort`, as for any operation. Under `watch` the driver gets one `send` for each worker, and another when a stream is
over. It must itself fail a message that grows beyond MAX_REPLY_BYTES, with MESSAGE_TOO_LARGE, before holding it all.
"""

from collections.abc import Mapping
from time import monotonic

from runner.load.drivers.base import MAX_REPLY_BYTES, Generator
from runner.load.op import NO_MESSAGES, Op

MAX_STREAM_BYTES = 256 * 2**20  # of one operation's messages together. A watch has no such limit.
MESSAGE_TOO_LARGE = ("reply_too_large", f"a message is beyond the limit of {MAX_REPLY_BYTES >> 20} MiB")
STREAM_TOO_LARGE = ("reply_too_large", f"a reply's messages are beyond the limit of {MAX_STREAM_BYTES >> 20} MiB")
CUT_SHORT = "incomplete_response"  # the kind for a stream that stops where its protocol does not let it


class PartedReply:
    """The reply to one operation. This class counts and times it; those in flow/ also read its messages."""

    has_until = False
    """Whether a message will end it. A protocol whose replies have no end of their own needs to know."""

    is_checked = False
    """Whether an `expect` or an `until` is about its messages, so that it cannot pass without one."""

    until_varies = False
    """Whether its `until` reads something that differs from one operation to the next."""

    is_watch = False
    """Whether it is to last through the window. A driver that can resume keeps its place by `op.worker`."""

    def __init__(self, op: Op, generator: Generator) -> None:
        self.op, self.generator = op, generator
        self.size = 0  # of the payload so far. A driver adds what it sends.
        self.records = self.status = 0
        self.headers: Mapping[str, str] = {}
        self._due = op.scheduled  # it is measured if this is in the window
        self._since = op.scheduled  # what the wait for the next message counts from
        self.sent = op.sent
        self._deadline = op.sent + generator.plan.request_timeout_s
        self._beyond: tuple[str, str] | None = None  # the failure, once a message has gone beyond a limit

    @property
    def is_spoiled(self) -> bool:
        """Whether a message has made it a failure."""
        return self._beyond is not None

    def could_be_ended_by(self, value: object) -> bool:
        """For a message that is not part of it: whether it would have passed for its end, had it come in time."""
        return True

    def opened(self, status: int = 0, headers: Mapping[str, str] | None = None) -> None:
        """The server has accepted the request. statuses.py explains `status`."""
        self.status, self.headers = status, headers or {}

    def message(self, value: object, size: int, fields: Mapping[str, object] | None = None) -> bool:
        """A whole message has come, of `size` bytes. Gives whether more are wanted.

        `value` is text if the planner `gives_text`, and else data. It may be None unless the planner's `use` reads it.
        `fields` has the planner's `message_keys`. This never ends the operation: after False, let go of the stream and
        then call `ended`, which knows whether that is a success.
        """
        now = monotonic()
        if not self._is_within_limits(size, now):
            return False
        self._count(now)
        return True

    def ended(self, status: int = 0) -> None:
        """The stream has ended as its protocol says, or no more is wanted. `status` is one that comes at the end.

        The worker's next `send` may happen inside this call, so be ready for it first, and never call this from `send`.
        """
        self.status = status or self.status
        if self._beyond:
            self.failed(*self._beyond)
        elif not self.records:
            self.failed(NO_MESSAGES, "the reply ended without a message")
        else:
            self.op.ok(self.size, self.records, self.status)

    def failed(self, kind: str, detail: str = "", *, unreachable: bool = False, status: int = 0) -> None:
        """The stream was refused, broke or was cut short. As `Op.fail`, which a driver may also call itself."""
        self.op.fail(kind, detail, unreachable=unreachable, status=status or self.status)

    def progress(self) -> str:
        return f"message {self.records:,} came {monotonic() - self._since:.3f} s before"

    def _is_within_limits(self, size: int, now: float) -> bool:
        """No timer runs while the messages of one read are taken, so each is held against the timeout here."""
        self.size += size
        if self.size > MAX_STREAM_BYTES:
            self._beyond = STREAM_TOO_LARGE
        elif now > self._deadline:
            self._beyond = "timeout", timeout_detail(self.op, self.generator.plan.request_timeout_s)
        return self._beyond is None

    def _count(self, now: float) -> None:
        if self.records:
            self.generator.later_message_came(self._due, now - self._since)
        else:
            self.generator.first_message_came(self._due, now - self._since)
        self.records += 1
        self._since = now


def reply_to(op: Op, generator: Generator) -> PartedReply:
    """Call it once in each `send`."""
    reply: PartedReply = op.make_reply() if op.make_reply else PartedReply(op, generator)
    op.reply_in_parts = reply
    return reply


def timeout_detail(op: Op, limit_s: float) -> str:
    """The example for an operation in flight that has timed out, whatever its reply."""
    reply: PartedReply | None = op.reply_in_parts
    if reply and reply.sent == op.sent and reply.records:
        return f"the reply had not ended within {limit_s:g} s: {reply.progress()}"
    return f"no answer within {limit_s:g} s"
