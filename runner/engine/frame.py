"""The names of one level of steps, and where their values came from."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from runner.expr import Expression
from runner.expr.values import Partial

# What a value carries over from the steps it was read from: `dnf` keeps it out of medians, `secret` out of files.
Mark = Literal["dnf", "secret"]


class Result(Partial):
    """A step's result as expressions see it."""

    marks: frozenset[Mark] = frozenset()

    def written(self) -> dict[str, Any]:
        """What a file may hold of it, when it is part of a routine's or a loop's result."""
        return {"status": self.get("status")} if "secret" in self.marks else dict(self)


class Frame:
    """A cell has one, and so has each pass of a `for_each` and each `call`. `prefix` makes step names unique."""

    def __init__(self, outer: "Frame | None", given: Mapping[str, Any], prefix: str = "", loop: bool = False) -> None:
        self.outer, self.prefix, self.loop = outer, prefix, loop
        self.names: dict[str, Any] = {}
        self.marks: dict[str, frozenset[Mark]] = {}
        self.scope: ChainMap[str, Any] = ChainMap(self.names, dict(given), *(outer.scope.maps if outer else ()))

    def let(self, name: str, value: Any, marks: frozenset[Mark]) -> None:
        """A pass of a loop sets a variable from outside the loop, so that it can count; a routine never does."""
        frame = self
        while frame.loop and frame.outer and name not in frame.names:
            frame = frame.outer
        if name not in frame.names or isinstance(frame.names[name], Result):
            frame = self
        frame.names[name], frame.marks[name] = value, marks

    def marks_of(self, expressions: Iterable[Expression]) -> frozenset[Mark]:
        found: set[Mark] = set()
        for path in (path for expression in expressions for path in expression.paths):
            found |= self._marks_along(path)
        return frozenset(found)

    def _marks_along(self, path: tuple[Any, ...]) -> frozenset[Mark]:
        """Those of the innermost result on the path, so that a routine's DNF does not mark its finished steps."""
        name = ".".join(map(str, path[:2])) if path[0] == "values" else path[0]
        frame: Frame | None = self
        while frame and name not in frame.marks and name not in frame.names:
            frame = frame.outer
        marks = frame.marks.get(name, frozenset()) if frame else frozenset()
        value: Any = self.scope
        for key in path:
            try:
                value = value[key]
            except Exception:  # whatever the expression itself will make of it
                break
            if isinstance(value, Result):
                marks = value.marks
        return marks
