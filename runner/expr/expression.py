"""One expression, ready to evaluate."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from jinja2 import TemplateError, nodes

from runner.expr import syntax
from runner.expr.compiler import Code, Compiler, defined
from runner.expr.compiler import Scope as Scope
from runner.expr.errors import ExprError
from runner.expr.values import brief, kind, present, to_json

Path = tuple[str | int, ...]
_FILTER_ERRORS = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, TemplateError, re.error)


class Expression:
    """`paths` are the keys that it reads as far as they are spelled out, and `names` their first parts."""

    def __init__(self, source: str) -> None:
        self.source = source.strip()
        self.tree = syntax.parse(source)
        try:
            self._code = Compiler().code(self.tree)
            self.paths = frozenset(_paths(self.tree))
        except RecursionError:
            raise ExprError("the expression is too long: split it with `let`") from None
        self.names = frozenset(str(path[0]) for path in self.paths)

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        return expression, (self.source,)

    @property
    def path(self) -> Path | None:
        """The keys, when the whole expression is one plain read such as `op.seq`."""
        return _path(self.tree)

    def evaluate(self, scope: Scope) -> Any:
        """The value, which may be null. An absent key is NoData."""
        return self._run(self._code, scope)

    def holds(self, scope: Scope, observed: dict[str, Any] | None = None) -> bool:
        """The value of a condition. What it read is noted in `observed`, also when it then fails."""
        code = self._code if observed is None else Compiler(observed).code(self.tree)
        value = present(self._run(code, scope), self.source)
        if not isinstance(value, bool):
            raise ExprError(
                f"`{self.source}` must give true or false, not {kind(value)} ({brief(value)}): compare it with a value"
            )
        return value

    def _run(self, code: Code, scope: Scope) -> Any:
        try:
            return defined(code(scope))
        except _FILTER_ERRORS as error:
            raise ExprError(f"cannot evaluate `{self.source}`: {error}") from None


@functools.lru_cache(maxsize=4096)
def expression(source: str) -> Expression:
    return Expression(source)


def bare(source: object) -> Expression:
    """The expression in a place that takes no `${{ }}`, though it is accepted around the whole."""
    if not isinstance(source, str):
        return expression("none" if source is None else to_json(source))
    text = source.strip()
    if text.startswith("${{") and text.endswith("}}") and "${{" not in re.sub(syntax.STRING, "", text[3:]):
        text = text[3:-2]
    try:
        return expression(str(text))
    except ExprError as error:
        raise error.at(source) from None


def _path(node: nodes.Node) -> Path | None:
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getattr) and (start := _path(node.node)):
        return (*start, node.attr)
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const) and (start := _path(node.node)):
        return (*start, node.arg.value)
    return None


def _paths(node: nodes.Node) -> Iterator[Path]:
    if path := _path(node):
        yield path
        return
    children = list(node.iter_child_nodes())
    if isinstance(node, nodes.Call):  # the function's or method's name is not a read
        children[:1] = node.node.iter_child_nodes()
    for child in children:
        yield from _paths(child)
