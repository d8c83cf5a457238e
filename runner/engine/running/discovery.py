"""The secrets that only a step's result shows: a secret step's output, cookies, and tokens that are sent later."""

from contextlib import suppress
from typing import Any

from runner.engine.running.step_run import StepRun
from runner.expr import ExprError, operators, to_text
from runner.expr.limits import MAX_DEPTH
from runner.expr.marks import Mark, Marked, MarkedDict, with_marks
from runner.expr.values import is_list, is_number
from runner.steps.declared import secret_keys


def find_secrets(run: StepRun) -> None:
    """Before the result is written or read: mark them in it, and have them masked wherever they turn up later."""
    session, result = run.cell.session, run.result
    secrets = session.journal.secrets
    if run.secret:
        secrets.learn(result.get("value"))
    run.verb.find_secrets(result, secrets, secret_step=run.secret)
    mark_secret_keys(run, result)
    if not run.step.id:
        return
    for path in session.credentials:
        if path[0] == run.step.id:
            secrets.learn(_at(result, path[1:]))
    if "value" in result and not isinstance(result["value"], Marked) and (numbers := secrets.numbers):
        result["value"] = with_marks(*_marked_numbers(result["value"], numbers, 0))


def mark_secret_keys(run: StepRun, result: dict[str, Any]) -> None:
    for key in secret_keys(run.verb):
        if key in result and not isinstance(result[key], Marked):
            run.journal.secrets.learn(result[key])
            result[key] = Marked(result[key], Mark.SECRET)


def _at(value: Any, keys: tuple[str | int, ...]) -> Any:
    with suppress(ExprError):
        for key in keys:
            value = operators.read(value, key)
        return value
    return None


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
