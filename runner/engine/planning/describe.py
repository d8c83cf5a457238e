"""A step in one line, for the plan, the progress lines and messages."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from runner.expr import ExprError, Expression, Scope, split, to_text
from runner.expr.marks import Watcher
from runner.spec.step import Step
from runner.steps.verbs import verb_for

WIDTH = 160


def describe(step: Step, scope: Scope, mask: Callable[[str], str], width: int | None = WIDTH) -> str:
    """What follows the verb, with plain reads filled in. It is masked before it is cut, so no half secret is left."""
    text = verb_for(step).describe()
    with suppress(ExprError):
        parts = [part if isinstance(part, str) else _filled(part, scope) for part in split(text)]
        text = "".join(parts)
    text = " ".join(mask(text).split())
    return text if width is None or len(text) <= width else f"{text[: width - 1]}…"


def _filled(expression: Expression, scope: Scope) -> str:
    if expression.path and expression.path[0] != "env":
        with suppress(Exception), Watcher() as read:  # the step itself reports what cannot be read
            text = _short_text(expression.evaluate(scope))
            if text is not None and not read.secret:
                return text
    return f"${{{{ {expression.source} }}}}"


def _short_text(value: object) -> str | None:
    value = value["name"] if isinstance(value, Mapping) else value
    if isinstance(value, str | int | float):
        return to_text(value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return None
