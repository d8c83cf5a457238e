"""Signals by the names that people write."""

import signal

from runner.expr import ExprError
from runner.expr.errors import suggest
from runner.expr.values import brief
from runner.spec.names import UNKNOWN, Names


def named(value: object) -> signal.Signals:
    known = {each.name.removeprefix("SIG"): each for each in signal.Signals}
    text = str(value).upper().removeprefix("SIG")
    for name, each in known.items():
        if text in (name, str(each.value)):
            return each
    raise ExprError(f"there is no signal {brief(value)}{suggest(text, known)}")


def check(node: object, names: Names) -> None:
    names.text(node)
    if (value := names.known(node)) is not UNKNOWN:
        with names.reporting(node):
            named(value)
