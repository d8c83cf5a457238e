"""`where`, `pluck`, `all`, `any` and `count`: filters that evaluate their argument for each item of a list."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import nodes

from runner.expr.errors import ExprError, NoData
from runner.expr.limits import paced
from runner.expr.values import brief, is_list, kind

NAMES = ("where", "pluck", "all", "any", "count")
BROKEN_ITEMS = "the first items for which"  # starts the label under which a false `all` notes them
_EXAMPLES = {"where": "where(it.state == 'active')", "pluck": "pluck(it.id)"}


@dataclass(frozen=True)
class ItemFilter:
    """`subject | name(argument)`, where `argument` reads each item as `item_name`."""

    name: str
    subject: nodes.Node
    argument: nodes.Node
    item_name: str

    @classmethod
    def of(cls, node: nodes.Node) -> "ItemFilter | None":
        """None for any other node, and for a plain `count`, which is the length."""
        if not isinstance(node, nodes.Filter) or node.name not in NAMES or node.node is None:
            return None
        if node.name == "count" and not node.args and not node.kwargs:
            return None
        item_name = _item_name(node)
        if not node.args and node.name in ("all", "any"):
            return cls(node.name, node.node, nodes.Name(item_name, "load"), item_name)
        if len(node.args) != 1 or node.dyn_args or node.dyn_kwargs:
            raise ExprError(f"`{node.name}` takes one expression of `it`, such as {_example(node.name)}")
        if isinstance(node.args[0], nodes.Const) and isinstance(node.args[0].value, str):
            raise ExprError(f"`{node.name}` takes an expression without quotes, such as {_example(node.name)}")
        return cls(node.name, node.node, node.args[0], item_name)

    @property
    def takes_condition(self) -> bool:
        return self.name != "pluck"

    def items_of(self, subject: object) -> Sequence[object]:
        if not is_list(subject):
            hint = ": take its `| values` first" if isinstance(subject, Mapping) else ""
            raise ExprError(f"`{self.name}` needs a list, not {kind(subject)}{hint}")
        return subject

    def answers(self, items: Sequence[object], evaluate: Callable[[object], object]) -> Iterator[tuple[object, Any]]:
        """Each item with the argument's value. Go through them all: a late item with no data voids an early answer."""
        for number, item in enumerate(paced(items), 1):
            try:
                answer = evaluate(item)
            except NoData as error:
                raise type(error)(f"item {number} given to `{self.name}`: {error}") from None
            if self.takes_condition and not isinstance(answer, bool):
                raise ExprError(
                    f"`{self.name}` needs true or false for each item, not {kind(answer)} ({brief(answer)}): "
                    "compare it with a value"
                )
            yield item, answer

    def result(self, answers: Iterator[tuple[object, Any]], show_broken: Callable[[object], None]) -> object:
        """A list comes as an iterator. `show_broken` gets each item that makes an `all` false."""
        if self.name == "pluck":
            return (answer for _, answer in answers)
        if self.name == "where":
            return (item for item, holds in answers if holds)
        total = holding = 0
        for item, holds in answers:
            total += 1
            holding += holds
            if self.name == "all" and not holds:
                show_broken(item)
        if self.name == "count":
            return holding
        if self.name == "any":
            return holding > 0
        if not total:
            raise NoData("`all` of nothing: the list is empty")
        return holding == total


def _example(name: str) -> str:
    return _EXAMPLES.get(name, f"{name}(it.state == 'active')")


def _item_name(node: nodes.Filter) -> str:
    name = "it"
    for pair in node.kwargs:
        if pair.key != "as":
            raise ExprError(f"`{node.name}` has no `{pair.key}=`: write an expression, such as {_example(node.name)}")
        if not (isinstance(pair.value, nodes.Const) and str(pair.value.value).isidentifier()):
            raise ExprError(f"`as` takes a name in quotes, such as {node.name}(…, as='w')")
        name = str(pair.value.value)
    return name
