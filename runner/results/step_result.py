"""The keys that every step's result has, and a result as expressions read it."""

from collections.abc import Mapping
from typing import TypedDict

from runner.expr.marks import Mark, Marked, MarkedList, shown_items
from runner.expr.values import Partial
from runner.results.secrets import Data


class CommonKeys(TypedDict):
    status: str
    started_s: float
    ended_s: float
    elapsed_s: float


COMMON_KEYS = tuple(CommonKeys.__annotations__)  # they are never secret


class ReadableResult(Partial):
    """The result of a step, or the names that a routine or a pass of a loop defined."""

    _variables: frozenset[str] = frozenset()

    def fill(self, result: Mapping[str, object], marks: Mark) -> None:
        """`marks` are the step's. The steps inside it have their own, so its DNF does not mark those that finished."""
        self.clear()
        self.marks, self.marks_by_key = marks, {}
        self._variables = frozenset(key for key, value in result.items() if isinstance(value, Marked))
        for key, value in result.items():
            if isinstance(value, Marked):
                self.put(key, value.value, value.marks | marks)
            elif isinstance(value, ReadableResult | MarkedList) and key != "value":
                # The results of inner steps. A `value` of these types is only something that a probe has selected.
                self.put(key, value, Mark.NONE)
            else:
                self.put(key, value, marks & ~Mark.SECRET if key in COMMON_KEYS else marks)

    def written(self) -> dict[str, object]:
        """What a file may hold of it."""
        if Mark.SECRET in self.marks:
            return {key: value for key, value in dict.items(self) if key in COMMON_KEYS}
        return {key: Data(value) if key in self._variables else value for key, value in shown_items(self)}
