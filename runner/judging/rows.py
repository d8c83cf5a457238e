"""Cells gathered by matrix combination, and the rules for which of their numbers count."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from runner.expr import to_text
from runner.expr.values import is_number
from runner.judging.medians import median
from runner.results.comparisons import Labels
from runner.results.records import Cell, Results

STATUS_WORDS = {
    "invalid": "INVALID",
    "dnf": "DNF",
    "error": "ERROR",
    "interrupted": "interrupted",
    "failed": "failed",
    "passed": "passed",
}
NOT_RUN, NO_VALUE = "not run", "no data"
_UNFINISHED = (NOT_RUN, STATUS_WORDS["interrupted"])

Key = tuple[tuple[str, str], ...]
T = TypeVar("T")


def key_of(matrix: Mapping[str, object]) -> Key:
    return tuple(sorted((axis, label(value)) for axis, value in matrix.items()))


def label(value: object) -> str:
    return "null" if value is None else to_text(value)


def matrix_label(matrix: Mapping[str, object]) -> str:
    return ", ".join(f"{axis}={label(value)}" for axis, value in matrix.items())


def absence(absent: Mapping[str, int]) -> str:
    """Why repetitions gave no value: one word if they agree, and else a count of each."""
    return next(iter(absent)) if len(absent) == 1 else ", ".join(f"{n:,} {why}" for why, n in absent.items())


@dataclass(frozen=True)
class Measure(Generic[T]):
    """One value over a row's repetitions. `absent` counts those that gave none, by the word that says why."""

    by_repetition: dict[int, T]
    absent: dict[str, int]

    @property
    def numbers(self) -> dict[int, float]:
        """Empty unless every value is a number."""
        numbers = {repetition: value for repetition, value in self.by_repetition.items() if is_number(value)}
        return numbers if len(numbers) == len(self.by_repetition) else {}

    def is_sparse(self) -> bool:
        """Whether some, but under half, of the repetitions that ended gave a value. They may be only the good ones."""
        lacking = sum(n for why, n in self.absent.items() if why not in _UNFINISHED)
        return 0 < len(self.by_repetition) < lacking

    @property
    def median(self) -> float | None:
        return None if self.is_sparse() else median(list(self.numbers.values()))


@dataclass
class Row:
    """One matrix combination. `repetitions` is how many were planned."""

    matrix: Labels
    repetitions: int = 0
    cells: list[Cell] = field(default_factory=list)

    @property
    def label(self) -> str:
        return matrix_label(self.matrix)

    @property
    def has_dnf(self) -> bool:
        return any(cell.status == "dnf" for cell in self.cells)

    def is_profiled(self, name: str) -> bool:
        """Whether a repetition of the recorded value was measured under a profiler."""
        return any(name in cell.profiled_values for cell in self.cells)

    def measure(self, read: Callable[[Cell], T | None]) -> Measure[T]:
        found: dict[int, T] = {}
        absent: Counter[str] = Counter()
        for cell in self.cells:
            if cell.gives_numbers and (value := read(cell)) is not None:
                found[cell.repetition] = value
            else:
                absent[NO_VALUE if cell.completed else STATUS_WORDS[cell.status]] += 1
        if self.repetitions > len(self.cells):
            absent[NOT_RUN] = self.repetitions - len(self.cells)
        return Measure(found, dict(absent))

    def value(self, name: str) -> Measure[object]:
        """A recorded value. What was read from a DNF step is a lower bound, and so never counts."""
        return self.measure(lambda cell: None if name in cell.dnf_values else cell.recorded(name))

    @property
    def medians(self) -> dict[str, object]:
        """The median of each number, and each other value on which the repetitions agree."""
        found = {name: _typical(self.value(name)) for name in value_names(self.cells)}
        return {name: value for name, value in found.items() if value is not None}


def _typical(measure: Measure[object]) -> object:
    if measure.numbers:
        return measure.median
    values = list(measure.by_repetition.values())
    agreed = values and all(value == values[0] for value in values)
    return values[0] if agreed and not measure.is_sparse() else None


def rows_of(results: Results) -> list[Row]:
    """In the matrix's order, with the combinations that never ran."""
    rows = {key_of(planned["matrix"]): Row(planned["matrix"], planned["repetitions"]) for planned in results.planned}
    for cell in results.cells:
        row = rows.setdefault(key_of(cell.matrix), Row(cell.matrix))
        row.cells.append(cell)
        row.repetitions = max(row.repetitions, len(row.cells))
    return list(rows.values())


def value_names(cells: Iterable[Cell]) -> list[str]:
    return list(dict.fromkeys(name for cell in cells for name in cell.values))
