"""`history` in a generator: what each request asked, and what is certain of its outcome."""

import json
from time import monotonic
from typing import Any

from runner.expr import ExprError
from runner.expr.values import brief, kind
from runner.load.drivers.flow.script import HistorySpec
from runner.load.op import Op
from runner.load.protocol import HistoryEvent
from runner.load.template import scope_maker, value_maker

_encode = json.JSONEncoder(allow_nan=False).encode

Invocation = tuple[str, str]  # its key and its value, as JSON


class HistoryRecorder:
    """A wrong `fail` would have the checker blame a correct system, so what is in doubt is `info`."""

    def __init__(self, spec: HistorySpec, events: list[HistoryEvent], first_actor: int) -> None:
        """A worker is another actor in each script, since its users may be in their `open` at the same time."""
        self._f, self._events, self._first_actor = spec.f, events, first_actor
        self.is_read = spec.f == "read"
        self._key, self._value = value_maker(spec.key), value_maker(spec.value)
        self._outcome = (spec.outcome.expression, scope_maker(spec.outcome)) if spec.outcome else None

    def invoke(self, request: Op) -> Invocation:
        """Call it before the send. Raises ExprError."""
        key, value = _as_json(self._key(request)), _as_json(self._value(request))
        request.never_sent = False
        self._events.append((monotonic(), self._first_actor + request.worker, "invoke", self._f, key, value))
        return key, value

    def answered(self, request: Op, invocation: Invocation, reply: dict[str, Any] | None) -> ExprError | None:
        """`reply` is None if it could not be parsed. Gives what kept the outcome from being read."""
        if self._outcome and reply is None:
            self.failed(request, invocation, was_sent=True)
            return None
        key, value = invocation
        outcome = "ok"
        try:
            if self._f == "read":
                value = _as_json(self._read_from(reply, request))
            elif self._f == "cas" and not _applied(self._read_from(reply, request)):
                outcome = "fail"
        except ExprError as error:
            self.failed(request, invocation, was_sent=True)
            return error
        self._complete(request, outcome, key, value)
        return None

    def _read_from(self, reply: dict[str, Any] | None, request: Op) -> object:
        assert self._outcome
        expression, scope_of = self._outcome
        return expression.evaluate(scope_of(request) | (reply or {}))

    def failed(self, request: Op, invocation: Invocation, *, was_sent: bool) -> None:
        self._complete(request, "info" if was_sent and self._f != "read" else "fail", *invocation)

    def _complete(self, request: Op, outcome: str, key: str, value: str) -> None:
        self._events.append((monotonic(), self._first_actor + request.worker, outcome, self._f, key, value))


def _applied(answer: object) -> bool:
    if not isinstance(answer, bool):
        raise ExprError(f"`applied` must give true or false, not {kind(answer)}")
    return answer


def _as_json(value: object) -> str:
    try:
        return str(value) if type(value) is int else _encode(value)
    except (TypeError, ValueError):
        raise ExprError(f"a history holds JSON, which {brief(value)} is not") from None
