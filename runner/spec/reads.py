"""What a scenario's expressions read. Only a parsed expression reads a name: the same letters in a comment do not."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from jinja2 import nodes

from runner.expr import Expression
from runner.expr.item_filters import ItemFilter
from runner.expr.paths import Path
from runner.spec.step import Step

_SETTINGS = frozenset({"params", "thresholds", "env", "matrix", "services", "values", "row", "baseline", "run", "cell"})


@dataclass
class Reads:
    paths: set[Path] = field(default_factory=set)
    # A step's id means the step that is in scope, so two routines may each have an `r`.
    _of_steps: set[tuple[Step, str | int]] = field(default_factory=set)
    # Through a call, a loop or a variable, the step is known by its id alone.
    _of_ids: set[tuple[str | int, str | int]] = field(default_factory=set)
    # The keys that may be the name of a `let` in a call or a loop.
    members: set[str | int] = field(default_factory=set)

    def add(self, expression: Expression, steps: Mapping[str, Step], lets: Mapping[str, "Reads"] = {}) -> None:
        """`steps` and `lets` are those in scope where the expression stands. To read a `let` is to read what it did."""
        for name in expression.names & lets.keys():
            self.include(lets[name])
        self.paths |= expression.paths
        for path in expression.paths:
            step = steps.get(str(path[0]))
            if step and len(path) > 1:
                self._of_steps.add((step, path[1]))
            self._of_ids.update(pairwise(path[1:] if step else path))
            if path[0] not in _SETTINGS and (not step or step.runs_other_steps):
                self.members.update(path[1:])
        pairs, members = _read_of_computed_values(expression)
        self._of_ids |= pairs
        self.members |= members

    def include(self, other: "Reads") -> None:
        self.paths |= other.paths
        self.members |= other.members

    def include_step_keys(self, other: "Reads") -> None:
        """A key of a step's result is read even if the value is only kept."""
        self._of_steps |= other._of_steps
        self._of_ids |= other._of_ids

    def has_key(self, step: Step, key: str) -> bool:
        """Whether an expression reads that key of the step's result."""
        return (step, key) in self._of_steps or (step.id, key) in self._of_ids

    def has_name(self, root: str, name: str) -> bool:
        """Whether an expression reads `root.name`, or takes all of `root` and so may."""
        return any(path[0] == root and path[1:2] in ((), (name,)) for path in self.paths)


@functools.lru_cache(maxsize=1024)  # a routine's expressions are checked at each call
def _read_of_computed_values(expression: Expression) -> tuple[frozenset[tuple[str, str]], frozenset[str]]:
    pairs = frozenset(pair for keys in _keys_of_computed_values(expression) for pair in pairwise(keys))
    return pairs, frozenset(_members_of_computed_values(expression))


def _keys_of_computed_values(expression: Expression) -> Iterator[list[str]]:
    """Such as `r.met` in `(loop.items | last).r.met` and in `loop.items | map(attribute='r.met')`."""
    whole = nodes.Output([expression.tree])
    for read in whole.find_all(nodes.Getattr):
        if isinstance(read.node, nodes.Getattr):
            yield [read.node.attr, read.attr]
    yield from _attributes(whole)


def _members_of_computed_values(expression: Expression) -> Iterator[str]:
    whole = nodes.Output([expression.tree])
    item_names = {each.item_name for call in whole.find_all(nodes.Filter) if (each := ItemFilter.of(call))}
    for read in whole.find_all(nodes.Getattr):
        start = read.node
        while isinstance(start, nodes.Getattr):
            start = start.node
        if not isinstance(start, nodes.Name) or start.name in item_names:
            yield read.attr
    for keys in _attributes(whole):
        yield from keys


def _attributes(whole: nodes.Node) -> Iterator[list[str]]:
    for call in whole.find_all(nodes.Filter):
        given = [pair.value for pair in call.kwargs if pair.key == "attribute"]
        given += call.args[:1] if call.name in ("selectattr", "rejectattr", "groupby") else []
        yield from (str(each.value).split(".") for each in given if isinstance(each, nodes.Const))
