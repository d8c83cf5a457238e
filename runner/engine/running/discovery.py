"""The secrets that only a step's result shows: a secret step's output, cookies, and tokens that are sent later."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from runner.engine.running.context import StepContext
from runner.expr import ExprError, operators, to_text
from runner.expr.limits import MAX_DEPTH
from runner.expr.marks import Mark, Marked, MarkedDict, with_marks
from runner.expr.values import is_list, is_number
from runner.masking.credentials import is_credential_key, parts_of_header
from runner.masking.secrets import Secrets


def find_secrets(ctx: StepContext) -> None:
    """Before the result is written or read: mark them in it, and have them masked wherever they turn up later."""
    session, result = ctx.cell.session, ctx.result
    secrets = session.journal.secrets
    if Mark.SECRET in ctx.marks:
        secrets.learn([result.get("value"), result.get("stdout"), list(result.get("samples") or ())])
    if not ctx.spec.id:
        return
    for path in session.credentials:
        if path[0] == ctx.spec.id:
            secrets.learn(_at(result, path[1:]))
    if isinstance(result.get("headers"), dict):
        result["headers"] = _headers(result["headers"], secrets, of_secret_step=Mark.SECRET in ctx.marks)
    if "value" in result and not isinstance(result["value"], Marked) and (numbers := secrets.numbers):
        result["value"] = with_marks(*_marked_numbers(result["value"], numbers, 0))


def _at(value: Any, keys: tuple[str | int, ...]) -> Any:
    with suppress(ExprError):
        for key in keys:
            value = operators.read(value, key)
        return value
    return None


def _headers(headers: Mapping[str, str], secrets: Secrets, *, of_secret_step: bool) -> MarkedDict:
    marked = MarkedDict(headers)
    for name, text in headers.items():
        if is_credential_key(name):
            marked.put(name, text, Mark.SECRET)
            secrets.add(parts_of_header(text))
        elif of_secret_step and len(text) > 32:
            secrets.add([text])
    return marked


def _marked_numbers(value: Any, numbers: frozenset[str], depth: int) -> tuple[Any, Mark]:
    """A number is never masked by its spelling, so one that a program echoed from a secret needs the mark."""
    if is_number(value):
        return value, Mark.SECRET if value == value and to_text(value) in numbers else Mark.NONE
    if depth > MAX_DEPTH or isinstance(value, MarkedDict):
        return value, Mark.NONE
    if isinstance(value, dict):
        marked = MarkedDict()
        for key, item in value.items():
            marked.put(key, *_marked_numbers(item, numbers, depth + 1))
        return marked, Mark.NONE
    if is_list(value) and type(value) is list:
        items = [_marked_numbers(item, numbers, depth + 1) for item in value]
        return [item for item, _ in items], Mark.SECRET if any(marks for _, marks in items) else Mark.NONE
    return value, Mark.NONE
