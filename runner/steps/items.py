"""The `in` of `table` and `for_each`."""

from collections.abc import Mapping, Sequence
from typing import Any

from runner.expr import ExprError, Scope
from runner.expr.marks import Mark, MarkedList, Watcher
from runner.expr.shapes import Shape, item_of
from runner.expr.template import render_marked
from runner.expr.values import is_list, kind
from runner.spec.names import Names


def items_of(source: Any, scope: Scope) -> tuple[Sequence[Any], Mark]:
    """What `in` gives to go through, and the marks of each item. A mapping's items have `key` and `value`."""
    items, marks = render_marked(source, scope)
    with Watcher() as read:
        if isinstance(items, Mapping):
            items = [{"key": key, "value": value} for key, value in items.items()]
        if not is_list(items):
            raise ExprError(f"`in` needs a list, not {kind(items)}").at(source)
    return items, marks | read.marks | (items.marks & Mark.SECRET if isinstance(items, MarkedList) else Mark.NONE)


def item_shape(source: Any, names: Names) -> Shape:
    return item_of(names.text(source), lambda message: names.problem(source, message))
