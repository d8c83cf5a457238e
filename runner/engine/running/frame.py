"""The names of one level of steps."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from runner.expr.marks import Mark, Marked
from runner.results.step_result import ReadableResult


class Frame:
    """A cell has one, and so has each pass of a `for_each` and each `call`. `prefix` makes step names unique.

    `given` has the names that the frame starts with, and `names` those that its steps define. `position` has the
    calls and passes that led to it, and unlike `prefix` does not depend on how many other steps ran before.
    """

    def __init__(
        self,
        outer: "Frame | None",
        given: Mapping[str, object],
        prefix: str = "",
        loop: bool = False,
        position: str = "",
    ) -> None:
        self.outer, self.prefix, self.loop, self.position = outer, prefix, loop, position
        self.names: dict[str, Marked | ReadableResult] = {}
        self.given: dict[str, Any] = dict(given)
        self.scope: ChainMap[str, Any] = ChainMap(self.names, self.given, *(outer.scope.maps if outer else ()))

    def let(self, name: str, value: object, marks: Mark) -> None:
        """A pass of a loop sets a variable from outside the loop, so that it can count; a routine never does."""
        frame = self
        while frame.loop and frame.outer and name not in frame.names:
            frame = frame.outer
        if name not in frame.names or isinstance(frame.names[name], ReadableResult):
            frame = self
        frame.names[name] = Marked(value, marks)
