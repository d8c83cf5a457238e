"""What `validate` knows at one place in a scenario: the names in scope, and the values already settled."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final

from runner.expr import ExprError, Expression, bare, expressions_in, render, split
from runner.expr.deadline import Deadline, OutOfTime
from runner.expr.errors import suggest
from runner.expr.shapes import ANY, BOOLEAN, TEXT, Shape, infer, mapping_of, shape_of
from runner.spec.nodes import position
from runner.spec.problems import Position, Problem
from runner.spec.reads import Reads
from runner.spec.schema.checking import conform
from runner.spec.step import Step

UNKNOWN: Final[Any] = object()
PATIENCE_S = 0.5
RESERVED = frozenset({"params", "thresholds", "env", "matrix", "services", "values", "run", "cell", "self", "op"})
KEYWORDS = frozenset({"true", "false", "none", "True", "False", "None", "and", "or", "not", "in", "is", "if", "else"})


@dataclass
class Names:
    """Every method reports into `problems` and never raises, so that one pass finds all mistakes.

    `settled` holds the params and thresholds. `certain` is false under an `if` that may not hold, where a value
    that cannot be computed is no mistake. `steps` has the earlier steps by id.
    """

    problems: list[Problem]
    shapes: dict[str, Shape]
    settled: dict[str, Any]
    where: Position
    certain: bool = True
    steps: dict[str, Step] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)
    reads: Reads = field(default_factory=Reads)
    lets: dict[str, Reads] = field(default_factory=dict)  # what each `let` in scope has read
    slow: set[Expression] = field(default_factory=set)  # those that are left to the run, where they have a timeout
    own_networks: set[str] = field(default_factory=set)  # the services that may have `network: own`
    seeded: list[object] = field(default_factory=list)  # the parts of the YAML that depend on the run's seed
    # Where anything but a check reads a threshold. None stands for all of them.
    threshold_uses: list[tuple[str | None, Position]] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        """The folder that paths written here are relative to."""
        return self.where.file.parent

    def at(self, node: object) -> "Names":
        """The same scope, reporting at `node` when a value has no position of its own."""
        return replace(self, where=position(node) or self.where)

    def plus(self, /, **shapes: Shape) -> "Names":
        """An inner scope with more names, such as `self`, `op` or `value`."""
        settled = {name: value for name, value in self.settled.items() if name not in shapes}
        lets = {name: reads for name, reads in self.lets.items() if name not in shapes}
        return replace(self, shapes=self.shapes | shapes, settled=settled, steps=dict(self.steps), lets=lets)

    def without(self, name: str) -> "Names":
        return replace(self, shapes={other: shape for other, shape in self.shapes.items() if other != name})

    def apart(self) -> "Names":
        """The same scope with `reads` of its own, for a place where to read a value is not to act on it."""
        return replace(self, reads=Reads())

    def in_check(self) -> "Names":
        """The same scope for the parts of a check, which `runner judge` can evaluate again with other thresholds."""
        return replace(self, threshold_uses=[])

    def problem(self, node: object, message: str) -> None:
        """Refuse the scenario, with a message at the line of `node`, which is a part of the YAML."""
        self.problems.append(Problem(position(node) or self.where, message))

    def warn(self, node: object, message: str) -> None:
        """Say that something is likely a mistake, and let the scenario run."""
        self.warnings.append(Problem(position(node) or self.where, message))

    @contextmanager
    def reporting(self, node: object) -> Iterator[None]:
        """Turn an ExprError in the block into a problem at `node`."""
        try:
            yield
        except ExprError as error:
            self.problems.append(
                Problem(error.where if isinstance(error.where, Position) else position(node) or self.where, str(error))
            )

    def text(self, value: Any) -> Shape:
        """Check every `${{ }}` in a document, and give the shape that it will have."""
        if isinstance(value, Mapping | list):
            for item in [*value, *value.values()] if isinstance(value, Mapping) else value:
                self.text(item)
            if isinstance(value, Mapping) and any("${{" in str(key) for key in value):
                return mapping_of(ANY)
        elif isinstance(value, str):
            with self.reporting(value):
                parts = split(value)
                shapes = [self._expression(part, value) for part in parts if isinstance(part, Expression)]
                return shapes[0] if len(shapes) == len(parts) == 1 else TEXT
            return ANY
        return shape_of(value)

    def bare(self, source: Any) -> Shape:
        with self.reporting(source):
            return self._expression(bare(source), source)
        return ANY

    def condition(self, source: Any) -> None:
        shape = self.bare(source)
        if shape.kind not in (None, BOOLEAN.kind):
            self.problem(source, f"`{source}` must give true or false, not {shape.kind}: compare it with a value")

    def known(self, value: Any) -> Any:
        """`value` evaluated, if that takes only params and thresholds; else UNKNOWN."""
        try:
            if all(self.settles(expression) for expression in expressions_in(value)):
                with Deadline.after(PATIENCE_S).in_use():
                    return render(value, self.settled)
        except ExprError:
            pass  # `text` reports it
        except OutOfTime:
            self.slow.update(expressions_in(value))
        return UNKNOWN

    def settles(self, expression: Expression) -> bool:
        """Whether `expression` can be evaluated now."""
        if expression.is_random or expression in self.slow:
            return False
        return all(self._is_settled(path) for path in expression.paths)

    def surely(self, condition: Any) -> bool:
        """Whether a condition is already known to hold."""
        try:
            with Deadline.after(PATIENCE_S).in_use():
                return self.settles(bare(condition)) and bare(condition).holds(self.settled)
        except (ExprError, OutOfTime):
            return False

    def conform(self, value: Any, definition: str, key: str | None = None) -> None:
        """Hold the expressions in `value` that can be evaluated now to the schema, as `schema.conform` will."""
        if self.certain:
            with self.reporting(value):
                partly = self._partly(value)
                if partly != value:
                    conform(partly, definition, key, expressions=True)

    def service(self, target: Any) -> None:
        """Check a service or instance that is named by text, or a list of them."""
        for item in target if isinstance(target, list) else [target]:
            self.text(item)
            name = self.known(item)
            services = self.shapes["services"].keys or {}
            if isinstance(name, str) and name not in services:
                stem, _, index = name.rpartition("-")
                if not (index.isdigit() and stem in services and services[stem].kind != "a mapping"):
                    self.problem(item, f"there is no service '{name}'{suggest(name, services)}")

    def _partly(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: self._partly(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._partly(item) for item in value]
        found = self.known(value)
        return value if found is UNKNOWN else found

    def _is_settled(self, path: tuple[str | int, ...]) -> bool:
        if path[0] not in self.settled:
            return False
        values, declared = self.settled[str(path[0])], self.shapes[str(path[0])].keys or {}
        return all(key in values for key in path[1:2] or declared)

    def _expression(self, expression: Expression, source: object) -> Shape:
        self.reads.add(expression, self.steps, self.lets)
        for path in expression.paths:
            if path[0] == "thresholds":
                self.threshold_uses.append((str(path[1]) if path[1:] else None, position(source) or self.where))
        if expression.draws or not expression.paths.isdisjoint({("run",), ("run", "seed")}):
            self.seeded.append(source)
        count = len(self.problems)
        shape = infer(expression.tree, self.shapes, lambda message: self.problem(source, message))
        if self.certain and count == len(self.problems) and self.settles(expression):
            try:
                with self.reporting(source), Deadline.after(PATIENCE_S).in_use():
                    return shape_of(expression.evaluate(self.settled))
            except OutOfTime:
                self.slow.add(expression)
        return shape
