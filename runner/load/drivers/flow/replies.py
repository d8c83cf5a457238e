"""Reading a reply: its `parse`, its `expect`s, and what later steps get under its id."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from runner.expr import ExprError, Expression
from runner.expr.library.parsers import parse
from runner.expr.values import brief
from runner.load.drivers.flow.script import RequestStep
from runner.load.op import Op
from runner.load.template import scope_maker


@dataclass(slots=True)
class Unexpected:
    """Why a reply is a failure. `explain` is slow, so it is called for few of them."""

    kind: str
    reply: dict[str, Any]
    explain: Callable[[], str]


class ReplyReader:
    def __init__(self, step: RequestStep) -> None:
        self._id, self._needs_reply = step.id, bool(step.reads - {"latency_ms"})
        self._form = step.parse if "value" in step.reads else None
        self._checks = [(each.kind, each.that.expression, scope_maker(each.that)) for each in step.expectations]
        self._kind_if_unparsed = next((kind for kind, that, _ in self._checks if "value" in that.names), "parse")

    def read(self, request: Op, latency_s: float) -> Unexpected | None:
        reply, request.reply = request.reply if self._needs_reply else {}, None
        if self._form:
            text = reply["value"]
            try:
                reply["value"] = parse(text, self._form)
            except ExprError:
                return Unexpected(self._kind_if_unparsed, reply, lambda: self._why_unparsed(text))
        for kind, that, scope_of in self._checks:
            scope = scope_of(request)
            scope.update(reply, latency_ms=latency_s * 1000)
            try:
                holds = that.holds(scope)
            except ExprError:
                holds = False
            if not holds:
                return Unexpected(kind, reply, lambda: _what_it_read(that, scope))  # noqa: B023
        if self._id:
            request.values[self._id] = reply
        return None

    def _why_unparsed(self, text: str) -> str:
        try:
            parse(text, self._form or "text")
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
