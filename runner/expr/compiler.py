"""A parsed expression as nested closures.

Jinja's own compiler lets a typo, null or NaN come out true, and cannot tell which values a check read.
"""

from collections import ChainMap
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from functools import partial
from typing import Any, cast

from jinja2 import nodes

from runner.expr import item_filters, limits, operators, proofs
from runner.expr.errors import ExprError, Mismatch, NoData, suggest
from runner.expr.item_filters import ItemFilter
from runner.expr.library import stretches
from runner.expr.library.filters import FUNCTIONS, JINJA, MAPPING_METHODS, TEXT_METHODS
from runner.expr.marks import Marked, Watcher, notice_respelling, unmarked
from runner.expr.paths import paths_in
from runner.expr.proofs import EITHER, Helpful
from runner.expr.syntax import unparse
from runner.expr.values import Missing, kind, present, to_text
from runner.masking.secrets import MASK

Scope = Mapping[str, Any]
Code = Callable[[Scope], object]
Arguments = tuple[list[object], dict[str, object]]

_CONTEXT = JINJA.from_string("").new_context()
_LAZY = (Iterator, ItemsView, KeysView, ValuesView)
_BROKEN_ITEMS_SHOWN = 3
_ACCEPT_ABSENT = frozenset({"default", "d", "defined", "undefined"})
_ACCEPT_NULL = frozenset({"tojson", "none", "number", "string", "mapping", "sequence", "boolean", "integer"})


class Compiler:
    """With `observed`, the code notes there each value that it reads, and each side of a comparison.

    Such code is for a check, where a `helpful` answer must hold for the true value of a number that is only a bound.
    """

    def __init__(self, observed: dict[str, object] | None = None, item_names: frozenset[str] = frozenset()) -> None:
        self.observed = observed
        self._item_names = item_names  # such as `it`, whose value changes from item to item and so is not noted

    def code(self, node: nodes.Node, helpful: Helpful = EITHER) -> Code:
        plain = self._plain(node, helpful)
        return self._noted(node, plain) if _is_path(node) else plain

    def _noted(self, node: nodes.Node, code: Code) -> Code:
        observed = self.observed
        if observed is None or not (isinstance(node, nodes.Name) or node.find(nodes.Name)):
            return code
        if self._item_names and any(path[0] in self._item_names for path in paths_in(node)):
            return code
        label = unparse(node)

        def noted(scope: Scope) -> object:
            try:
                with Watcher() as read:
                    value = code(scope)
            except NoData:
                observed[label] = None
                raise
            observed[label] = MASK if read.secret else value
            return value

        return noted

    def _present(self, node: nodes.Node, code: Code | None = None) -> Code:
        inner, label = code or self.code(node), unparse(node)
        return lambda scope: present(inner(scope), label)

    def _defined(self, node: nodes.Node) -> Code:
        code = self.code(node)
        return lambda scope: defined(code(scope))

    def _condition(self, node: nodes.Node, helpful: Helpful) -> Code:
        """For a value that is taken as true or false."""
        code = self._present(node, self.code(node, helpful))
        if self.observed is None:
            return code

        def condition(scope: Scope) -> object:
            value = code(scope)
            proofs.truth(value, helpful)
            return value

        return condition

    def _exact(self, code: Code) -> Code:
        """For a value that becomes text or picks an item, after which nothing would show that it was a bound."""
        if self.observed is None:
            return code

        def exact(scope: Scope) -> object:
            value = code(scope)
            proofs.require_exact(proofs.leaves(value))
            return value

        return exact

    def _plain(self, node: nodes.Node, helpful: Helpful = EITHER) -> Code:
        match node:
            case nodes.Const():
                constant = node.value
                return lambda scope: constant
            case nodes.Name():
                return _name(node.name)
            case nodes.Getattr():
                subject, key = self._plain(node.node), node.attr
                return lambda scope: operators.read(subject(scope), key)
            case nodes.Getitem() if isinstance(node.arg, nodes.Slice):
                whole = self._present(node.node)
                given = (node.arg.start, node.arg.stop, node.arg.step)
                ends = [self._exact(self.code(end or nodes.Const(None))) for end in given]
                return lambda scope: _sliced(whole(scope), slice(*(end(scope) for end in ends)))
            case nodes.Getitem():
                subject, index = self._plain(node.node), self._exact(self.code(node.arg))
                return lambda scope: operators.read(subject(scope), index(scope))
            case nodes.List() | nodes.Tuple():
                items = [self._defined(item) for item in node.items]
                build = list if isinstance(node, nodes.List) else tuple
                return lambda scope: build(item(scope) for item in items)
            case nodes.Dict():
                pairs = [(self._present(pair.key), self._defined(pair.value)) for pair in node.items]
                return lambda scope: {name(scope): value(scope) for name, value in pairs}
            case nodes.Concat():
                parts = [self._exact(self._present(part)) for part in node.nodes]
                return lambda scope: "".join([to_text(part(scope)) for part in parts])
            case nodes.CondExpr():
                test, then = self._condition(node.test, EITHER), self.code(node.expr1, helpful)
                otherwise = self.code(node.expr2 or nodes.Const(""), helpful)
                return lambda scope: then(scope) if test(scope) else otherwise(scope)
            case nodes.And() | nodes.Or():
                left, right = self._condition(node.left, helpful), self.code(node.right, helpful)
                if isinstance(node, nodes.And):
                    return lambda scope: left(scope) and right(scope)
                return lambda scope: left(scope) or right(scope)
            case nodes.BinExpr():
                left, right, sign = self._present(node.left), self._present(node.right), node.operator
                return lambda scope: operators.calculate(sign, left(scope), right(scope))
            case nodes.Not():
                opposite = frozenset(not answer for answer in helpful)
                operand = self._condition(node.node, opposite)
                return lambda scope: not operand(scope)
            case nodes.UnaryExpr():
                operand, sign = self._present(node.node), node.operator
                return lambda scope: operators.calculate(sign, 0, operand(scope))
            case nodes.Compare():
                return self._compare(node, helpful)
            case nodes.Filter() if each := ItemFilter.of(node):
                return self._item_filter(each, helpful)
            case nodes.Filter() | nodes.Test():
                return self._filter(node, helpful)
            case nodes.Call():
                return self._call(node)
        raise ExprError(f"{type(node).__name__} is not allowed in an expression")

    def _compare(self, node: nodes.Compare, helpful: Helpful) -> Code:
        sides = [node.expr, *(operand.expr for operand in node.ops)]
        nulls = [side for side in sides if isinstance(side, nodes.Const) and side.value is None]
        if nulls and len(sides) == 2 and node.ops[0].op in ("eq", "ne"):  # asks about null, as `is none` does
            other = self._defined(sides[1] if sides[0] is nulls[0] else sides[0])
            equal = node.ops[0].op == "eq"
            return lambda scope: (other(scope) is None) == equal
        first, *rest = [self._present(side, self._noted(side, self._plain(side))) for side in sides]
        links = [(self._comparison(operand.op, helpful), side) for operand, side in zip(node.ops, rest, strict=True)]

        def compare(scope: Scope) -> bool:
            left = first(scope)
            for holds, side in links:
                right = side(scope)
                if not holds(left, right):
                    return False
                left = right
            return True

        return compare

    def _comparison(self, name: str, helpful: Helpful) -> Callable[[object, object], bool]:
        holds = operators.COMPARISONS[name]
        if self.observed is None:
            return holds

        def proven(left: object, right: object) -> bool:
            outcome = holds(left, right)
            proofs.require_proof(name, left, right, outcome, helpful)
            return outcome

        return proven

    def _arguments(self, node: nodes.Filter | nodes.Test | nodes.Call) -> Callable[[Scope], Arguments]:
        if node.dyn_args or node.dyn_kwargs:
            raise ExprError("* and ** are not allowed among arguments")
        args = [self._defined(arg) for arg in node.args]
        kwargs = {str(pair.key): self._defined(pair.value) for pair in node.kwargs}
        return lambda scope: ([arg(scope) for arg in args], {name: arg(scope) for name, arg in kwargs.items()})

    def _filter(self, node: nodes.Filter | nodes.Test, helpful: Helpful) -> Code:
        name, is_filter = node.name, isinstance(node, nodes.Filter)
        known = JINJA.filters if is_filter else JINJA.tests
        call: Callable[..., object] = JINJA.call_filter if is_filter else partial(JINJA.call_test, helpful=helpful)
        if name not in known and is_filter:
            raise ExprError(f"unknown filter '{name}'{suggest(name, sorted([*known, *item_filters.NAMES]))}")
        if name not in known:
            raise ExprError(f"unknown test '{name}'{suggest(name, sorted(known))}")
        assert node.node is not None
        if name in _ACCEPT_ABSENT:
            subject = _softened(self.code(node.node))
        elif name in stretches.NAMES:  # the whole load is not noted, since its figures are not those that count
            subject = self._present(node.node, self._plain(node.node))
        else:
            subject = self._defined(node.node) if name in _ACCEPT_NULL else self._present(node.node)
        arguments = self._arguments(node)
        return lambda scope: _settled(call(name, subject(scope), *arguments(scope), context=_CONTEXT))

    def _item_filter(self, each: ItemFilter, helpful: Helpful) -> Code:
        subject = self._present(each.subject)
        inner = Compiler(self.observed, self._item_names | {each.item_name})
        # One more true item can only help `all` and `any` to be true. What `where` or `count` then gives is not known.
        helps = helpful if each.name in ("all", "any") else EITHER
        argument = inner._present(each.argument, inner.code(each.argument, helps))
        # An `all` within another filter's argument is false for some items and true for others.
        observed = None if self._item_names else self.observed
        label = f"{item_filters.BROKEN_ITEMS} `{unparse(each.argument)}` is false"

        def item_filter(scope: Scope) -> object:
            broken: list[object] = []

            def show_broken(item: object) -> None:
                if len(broken) < _BROKEN_ITEMS_SHOWN:
                    broken.append(item)

            with Watcher() as read:
                items = each.items_of(subject(scope))
                answers = each.answers(items, lambda item: argument(ChainMap({each.item_name: item}, cast(Any, scope))))
                result = _settled(each.result(answers, show_broken))
            if broken and observed is not None:
                observed[label] = MASK if read.secret else broken
            return result

        return item_filter

    def _call(self, node: nodes.Call) -> Code:
        arguments = self._arguments(node)
        if isinstance(node.node, nodes.Name):
            if node.node.name not in FUNCTIONS:
                raise ExprError(f"unknown function '{node.node.name}'{suggest(node.node.name, FUNCTIONS)}")
            function = FUNCTIONS[node.node.name]
            return lambda scope: _apply(function, *arguments(scope))
        if not isinstance(node.node, nodes.Getattr) or node.node.attr not in TEXT_METHODS | MAPPING_METHODS:
            raise ExprError(f"`{unparse(node.node)}` cannot be called: a dot reads a key, so use a filter")
        subject, name = self._present(node.node.node), node.node.attr
        owner = str if name in TEXT_METHODS else Mapping

        def method(scope: Scope) -> object:
            value = subject(scope)
            if not isinstance(value, owner):
                raise ExprError(f"{kind(value)} has no {name}()")
            args, kwargs = arguments(scope)
            if guard := limits.GUARDS.get(name):
                guard(value, *args, **kwargs)
            if name in ("lower", "upper", "replace"):
                notice_respelling(value)
            return _settled(getattr(value, name)(*args, **kwargs))

        return method


def defined(value: object) -> object:
    """`value`, which may be null, unless it is absent."""
    if isinstance(value, Missing):
        value.fail()
    return value


def _apply(function: Callable[..., object], args: list[object], kwargs: dict[str, object]) -> object:
    return function(*args, **kwargs)


def _sliced(whole: Any, part: slice) -> object:
    if isinstance(whole, str | bytes):
        notice_respelling(whole)
    return whole[part]


def _is_path(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Name) or (isinstance(node, nodes.Getattr | nodes.Getitem) and _is_path(node.node))


def _name(name: str) -> Code:
    def look_up(scope: Scope) -> object:
        try:
            value = scope[name]
        except KeyError:
            raise ExprError(f"unknown name '{name}'{suggest(name, scope)}") from None
        return unmarked(value) if type(value) is Marked else value

    return look_up


def _softened(code: Code) -> Code:
    def softened(scope: Scope) -> object:
        try:
            return code(scope)
        except Mismatch:
            raise
        except NoData as error:
            return Missing.because(error)

    return softened


def _settled(value: object) -> object:
    """Jinja's filters give lazy iterators, in which an absent key would go unnoticed by `length`."""
    if not isinstance(value, _LAZY):
        return value
    items, size = [], 0
    for item in value:
        items.append(defined(item))
        size += limits.size_of(item)
        limits.require_size(size, "the list")
    return items
