"""A step's text with its values filled in, for people to read. Nothing here fails: the step itself reports that.

A value that was computed from a secret is a mask. An expression stays as it was written if it reads `env` or one of
the `late` names, which get their values afterwards, or if it is random, slow or has no value yet.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from runner.expr.deadline import Deadline
from runner.expr.errors import ExprError
from runner.expr.expression import Expression, Scope
from runner.expr.marks import Watcher
from runner.expr.template import split
from runner.expr.values import is_list, to_text
from runner.masking.secrets import MASK

LONGEST_S = 0.1  # for one expression
MAX_VALUES = 2000  # in the list or mapping that one gives


def filled_text(text: str, scope: Scope, late: Collection[str] = ()) -> str:
    parts = _parts(text)
    return "".join(part if isinstance(part, str) else _value(part, scope, late, _short_text) for part in parts)


def filled_document(value: object, scope: Scope, late: Collection[str] = ()) -> Any:
    """A lone expression keeps its type."""
    if isinstance(value, Mapping):
        return {filled_text(str(key), scope, late): filled_document(item, scope, late) for key, item in value.items()}
    if isinstance(value, list):
        return [filled_document(item, scope, late) for item in value]
    if not isinstance(value, str):
        return value
    match _parts(value):
        case [Expression() as lone]:
            return _value(lone, scope, late, _small_copy)
        case _:
            return filled_text(value, scope, late)


def _parts(text: str) -> tuple[str | Expression, ...]:
    try:
        return split(text)
    except ExprError:
        return (text,)


def _value(expression: Expression, scope: Scope, late: Collection[str], form: Callable[[object], object]) -> Any:
    """`form` reads all of the value that will be shown, so that a secret inside it is noticed. It may raise."""
    if expression.names.isdisjoint({"env", *late}) and not expression.is_random:
        with suppress(Exception), Deadline.after(LONGEST_S).in_use(), Watcher() as read:
            value = form(expression.evaluate(scope))
            return MASK if read.secret else value
    return f"${{{{ {expression.source} }}}}"


def _short_text(value: object) -> str:
    value = value["name"] if isinstance(value, Mapping) else value
    if isinstance(value, str | int | float):
        return to_text(value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    raise ValueError("it has no short text")


def _small_copy(whole: object) -> object:
    copied = count()

    def copy(value: object) -> object:
        if next(copied) > MAX_VALUES:
            raise ValueError("it is too large to show")
        if isinstance(value, Mapping):
            return {key: copy(item) for key, item in value.items()}
        if is_list(value):
            return [copy(item) for item in value]
        if value is None or isinstance(value, str | int | float):
            return value
        raise ValueError("it has no text")

    return copy(whole)
