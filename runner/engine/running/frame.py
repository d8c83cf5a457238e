"""The names of one level of steps, and a step's result as expressions see it."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from runner.expr.marks import Mark, Marked, MarkedList, shown_items
from runner.expr.values import Partial
from runner.results.secrets import Data

_NEVER_SECRET = ("status", "started_s", "ended_s", "elapsed_s")


class Result(Partial):
    """The result of a step, or the names that a routine or a pass of a loop defined."""

    _variables: frozenset[str] = frozenset()

    def fill(self, result: Mapping[str, Any], marks: Mark) -> None:
        """`marks` are the step's. The steps inside it have their own, so its DNF does not mark those that finished."""
        self.clear()
        self.marks, self.marks_by_key = marks, {}
        self._variables = frozenset(key for key, value in result.items() if isinstance(value, Marked))
        for key, value in result.items():
            if isinstance(value, Marked):
                self.put(key, value.value, value.marks | marks)
            elif isinstance(value, Result | MarkedList) and key != "value":
                self.put(key, value, Mark.NONE)
            else:
                self.put(key, value, marks & ~Mark.SECRET if key in _NEVER_SECRET else marks)

    def written(self) -> dict[str, Any]:
        """What a file may hold of it."""
        if Mark.SECRET in self.marks:
            return {key: value for key, value in dict.items(self) if key in _NEVER_SECRET}
        return {key: Data(value) if key in self._variables else value for key, value in shown_items(self)}


class Frame:
    """A cell has one, and so has each pass of a `for_each` and each `call`. `prefix` makes step names unique."""

    def __init__(self, outer: "Frame | None", given: Mapping[str, Any], prefix: str = "", loop: bool = False) -> None:
        self.outer, self.prefix, self.loop = outer, prefix, loop
        self.names: dict[str, Marked | Result] = {}
        self.scope: ChainMap[str, Any] = ChainMap(self.names, dict(given), *(outer.scope.maps if outer else ()))

    def let(self, name: str, value: Any, marks: Mark) -> None:
        """A pass of a loop sets a variable from outside the loop, so that it can count; a routine never does."""
        frame = self
        while frame.loop and frame.outer and name not in frame.names:
            frame = frame.outer
        if name not in frame.names or isinstance(frame.names[name], Result):
            frame = self
        frame.names[name] = Marked(value, marks)
