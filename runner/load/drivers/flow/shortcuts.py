"""A fast way to see that a simple `expect` holds. The evaluator takes longer over one than a request does."""

import operator
from collections.abc import Callable
from typing import Any

from jinja2 import nodes

from runner.expr.paths import path_of
from runner.load.drivers.flow.script import REPLY_NAMES
from runner.load.op import Op
from runner.load.template import OP_KEYS, Hole

Reply = dict[str, Any]
Shortcut = Callable[[Op, Reply], bool]
_Side = Callable[[Op, Reply], Any]

_COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}
_SURE_TYPES = (str, int, bool)  # two values of one of these compare in Python as they do in an expression


def surely_holds(that: Hole) -> Shortcut:
    """For a comparison of two plain reads or constants. False means only that the evaluator must decide."""
    tree = that.expression.tree
    if not (isinstance(tree, nodes.Compare) and len(tree.ops) == 1 and tree.ops[0].op in _COMPARISONS):
        return lambda op, reply: False
    left, right, compare = _side(tree.expr, that), _side(tree.ops[0].expr, that), _COMPARISONS[tree.ops[0].op]

    def shortcut(op: Op, reply: Reply) -> bool:
        first, second = left(op, reply), right(op, reply)
        return type(first) is type(second) and type(first) in _SURE_TYPES and compare(first, second)

    return shortcut


def surely_differs(that: Hole) -> Shortcut:
    """For `==` between plain reads or constants: True if it is false or has no data, as `until` mostly does."""
    tree = that.expression.tree
    if not (isinstance(tree, nodes.Compare) and len(tree.ops) == 1 and tree.ops[0].op == "eq"):
        return lambda op, reply: False
    left, right = _side(tree.expr, that), _side(tree.ops[0].expr, that)

    def shortcut(op: Op, reply: Reply) -> bool:
        first, second = left(op, reply), right(op, reply)
        if type(first) is dict:
            return type(second) is str
        return type(first) is type(second) and type(first) in _SURE_TYPES and first != second

    return shortcut


def _side(node: nodes.Node, that: Hole) -> _Side:
    """It gives None for whatever is not plain."""
    if isinstance(node, nodes.Const):
        constant = node.value
        return lambda op, reply: constant
    if not (path := path_of(node)):
        return lambda op, reply: None
    if path[0] in REPLY_NAMES:
        return lambda op, reply: _at(reply, path)
    if path[0] in that.late:
        return lambda op, reply: _at(reply if path[0] in reply else op.values, path)  # such as a message's `event`
    if path[0] == "op" and len(path) > 1 and path[1] in OP_KEYS:
        key, rest = str(path[1]), path[2:]
        return lambda op, reply: _at(getattr(op, key), rest)
    bound = _at(that.bound, path)
    return lambda op, reply: bound


def _at(value: Any, path: tuple[str | int, ...]) -> object:
    for key in path:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value
