"""Reading a reply: its `parse`, its `expect`s, and what later steps get under its id."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from runner.expr import ExprError, Expression
from runner.expr.library.parsers import parser_for
from runner.expr.values import brief
from runner.load.drivers.flow.script import RequestStep
from runner.load.drivers.flow.shortcuts import surely_holds
from runner.load.op import Op
from runner.load.template import scope_maker

NoteInHistory = Callable[[dict[str, Any] | None], ExprError | None]  # HistoryRecorder.answered, for one request


@dataclass(slots=True)
class Unexpected:
    """Why a reply is a failure. `explain` is slow, so it is called for few of them."""

    kind: str
    reply: object  # in every form that may tell what is secret in it
    explain: Callable[[], str]


class ReplyReader:
    def __init__(self, step: RequestStep) -> None:
        self._id, self._needs_reply = step.id, step.in_parts or bool(step.reads - {"latency_ms"})
        self._parse = parser_for(step.parse) if step.parse and "value" in step.reads else None
        self._checks = [(each, surely_holds(each.that), scope_maker(each.that)) for each in step.expectations]
        reading_value = (each.kind for each in step.expectations if "value" in each.that.expression.names)
        self._kind_if_unparsed = next(reading_value, "parse")

    def read(self, request: Op, latency_s: float, note: NoteInHistory | None) -> Unexpected | None:
        reply, request.reply = request.reply if self._needs_reply else {}, None
        unparsed = reply.get("value")
        if self._parse and (unexpected := self.parse(reply)):
            if note:
                note(None)
            return unexpected
        if note and (error := note(reply)):  # before any `expect`, which never changes a history
            return Unexpected("history", reply, partial(str, error))
        if self._checks and (unexpected := self.check(request, reply, unparsed, latency_s)):
            return unexpected
        if self._id:
            request.values[self._id] = reply
        return None

    def parse(self, reply: dict[str, Any]) -> Unexpected | None:
        """Replaces its `value`, unless that cannot be parsed."""
        if parse := self._parse:
            try:
                reply["value"] = parse(reply["value"])
            except ExprError:
                return Unexpected(self._kind_if_unparsed, reply, partial(_why_unparsed, parse, reply["value"]))
        return None

    def check(self, request: Op, reply: dict[str, Any], unparsed: object, latency_s: float) -> Unexpected | None:
        for expectation, shortcut, scope_of in self._checks:
            if not shortcut(request, reply):
                scope = scope_of(request)
                scope.update(reply, latency_ms=latency_s * 1000)
                if not holds(that := expectation.that.expression, scope):
                    return Unexpected(expectation.kind, [reply, unparsed], partial(_what_it_read, that, scope))
        return None


def holds(that: Expression, scope: dict[str, Any]) -> bool:
    try:
        return that.holds(scope)
    except ExprError:
        return False


def _why_unparsed(parse: Callable[[str], object], text: str) -> str:
    """It parses again, since a message is masked as it is made."""
    try:
        parse(text)
    except ExprError as error:
        return str(error)
    return "it could not be parsed"


def _what_it_read(that: Expression, scope: dict[str, Any]) -> str:
    observed: dict[str, object] = {}
    verdict = "is false"
    try:
        that.holds(scope, observed)
    except ExprError as error:
        verdict = f"has no data ({error})"
    read = [f"{label} = {brief(value)}" for label, value in observed.items() if value is not None]
    if not read and "value" in that.names:  # as when an error page lacks the key
        read = [f"value = {brief(scope['value'])}"]
    return ": ".join(filter(None, [f"`{that.source}` {verdict}", ", ".join(read)]))
