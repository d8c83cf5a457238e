"""Reading a reply in parts: each message's `parse` and `expect`, and its `until`."""

from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

from runner.load.drivers.base import Generator
from runner.load.drivers.flow.replies import ReplyReader, Unexpected, holds
from runner.load.drivers.flow.script import REPLY_NAMES, RequestStep
from runner.load.drivers.flow.shortcuts import surely_differs, surely_holds
from runner.load.drivers.parts import PartedReply
from runner.load.op import Op
from runner.load.statuses import GRPC_OK
from runner.load.template import Hole, scope_maker

Message = dict[str, Any]  # the names that expressions read of one


def message_of(reply: PartedReply, value: object, fields: Mapping[str, object] | None) -> Message:
    message = {"value": value, "status_code": reply.status, "headers": reply.headers, "records": reply.records + 1}
    if fields:
        message.update(fields)
    return message


class Until:
    """A message for which it has no data does not meet it."""

    def __init__(self, condition: Hole) -> None:
        self.source, names = condition.expression.source, condition.expression.names
        self.counts_or_times = not names.isdisjoint(("records", "latency_ms"))
        of_op = {path[1:2] for path in condition.expression.paths if path[0] == "op"}
        self.varies = bool(of_op - {("worker",)} or set(condition.late) - {"records", *REPLY_NAMES})
        self._that, self._shortcut, self._scope_of = (
            condition.expression,
            surely_holds(condition),
            scope_maker(condition),
        )
        self._differs = surely_differs(condition)

    def is_met(self, request: Op, message: Message, latency_s: float) -> bool:
        if self._differs(request, message):
            return False
        if self._shortcut(request, message):
            return True
        scope = self._scope_of(request)
        scope.update(message, latency_ms=latency_s * 1000)
        return holds(self._that, scope)


class MessageRules:
    """Those of one step, compiled."""

    def __init__(self, step: RequestStep) -> None:
        self.reader = ReplyReader(step)
        self.until = Until(step.until) if step.until else None
        self.has_any = bool(step.until or step.expectations)


class CheckedReply(PartedReply):
    """Its times count from `began`, and only if `due` is in the window. Later steps get its last message."""

    def __init__(
        self,
        request: Op,
        generator: Generator,
        rules: MessageRules,
        reject: Callable[[Unexpected, int], None],
        *,
        due: float,
        began: float,
    ) -> None:
        super().__init__(request, generator)
        self._due, self._since, self._began = due, began, began
        self._reader, self._until, self._reject = rules.reader, rules.until, reject
        self.has_until = rules.until is not None
        self.is_checked = rules.has_any
        self.until_varies = rules.until is not None and rules.until.varies
        self._is_met = False
        self._last: Message = {}
        self._unexpected: Unexpected | None = None

    @property
    def is_spoiled(self) -> bool:
        return self._beyond is not None or self._unexpected is not None

    def could_be_ended_by(self, value: object) -> bool:
        if self._until is None or self._until.counts_or_times:
            return True
        self._reader.parse(message := message_of(self, value, None))
        return self._until.is_met(self.op, message, 0.0)

    def message(self, value: object, size: int, fields: Mapping[str, object] | None = None) -> bool:
        now, until = monotonic(), self._until
        if not self._is_within_limits(size, now):
            return False
        message, latency_s = message_of(self, value, fields), now - self._began
        if unparsed := self._reader.parse(message):
            # It may be a mark of the end, such as `[DONE]` after JSON. That is no message, so nothing checks it.
            message["records"] = self.records
            self._is_met = until is not None and until.is_met(self.op, message, latency_s)
            self._unexpected = None if self._is_met else unparsed
            return False
        if unexpected := self._reader.check(self.op, message, value, latency_s):
            self._unexpected = unexpected
            return False
        self._count(now)
        self._last = message
        self._is_met = until is not None and until.is_met(self.op, message, latency_s)
        return not self._is_met

    def ended(self, status: int = 0) -> None:
        self.status = status or self.status
        if self._unexpected:
            self._reject(self._unexpected, self.status)
        elif self._until and not self._is_met and self.records and not self._beyond:
            self.failed("until", f"the reply ended at message {self.records:,}, before `{self._until.source}` held")
        else:
            self.op.reply = self._last | {"status_code": self.status % GRPC_OK}
            super().ended()
