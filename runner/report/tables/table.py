"""A table as every format draws it, and the entries that many tables share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TypeVar

from runner.judging.rows import NO_VALUE, Measure, absence, label
from runner.report.units import shown

MAX_ROWS = 200
MAX_CHARACTERS = 400
CELLS_CSV, MACHINES_CSV = "results.csv", "machines.csv"

T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    """A table's cell. `detail` follows the text more quietly; `tone` is good, bad, warn or empty.

    `link` is a file in the run folder.
    """

    text: str
    detail: str = ""
    tone: str = ""
    code: bool = False
    number: bool = False
    link: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


@dataclass(frozen=True)
class Table:
    """False when it has no rows. `caption` explains it, and says where the rows beyond the limit are."""

    title: str
    headings: list[str]
    rows: list[list[Entry]]
    caption: str = ""
    cut: bool = False

    def __bool__(self) -> bool:
        return bool(self.rows)

    @cached_property
    def numeric(self) -> list[bool]:
        """For each column, whether it is set flush right."""
        return [any(row[n].number for row in self.rows) for n in range(len(self.headings))]


Line = Mapping[str, Entry | str]


def table(title: str, lines: Iterable[Line], *, caption: str = "", rest: str = "results.json") -> Table:
    """A table of lines that map headings to entries. A column with nothing in it is left out."""
    remaining = iter(lines)
    kept = list(islice(remaining, MAX_ROWS))
    every_heading = dict.fromkeys(heading for line in kept for heading in line)
    headings = [heading for heading in every_heading if any(line.get(heading) for line in kept)]
    rows = [[_entry(line.get(heading, "")) for heading in headings] for line in kept]
    return from_rows(title, [heading.rstrip() for heading in headings], rows, caption, rest if any(remaining) else "")


def _entry(value: Entry | str) -> Entry:
    return value if isinstance(value, Entry) else Entry(value)


def from_rows(title: str, headings: list[str], rows: list[list[Entry]], caption: str, rest: str) -> Table:
    """`rest` names the file that has the rows beyond the limit, if there are any."""
    if rest:
        caption += f" Only the first {MAX_ROWS} rows are shown: {rest} has all."
    return Table(title, headings, rows, caption.strip(), bool(rest))


def heading(axis: str) -> str:
    return axis[:1].upper() + axis[1:]


def axis_columns(matrix: Mapping[str, object]) -> dict[str, Entry | str]:
    # The space keeps an axis called `load` or `errors` from taking the place of a table's own column.
    return {f"{heading(axis)} ": label(value) for axis, value in matrix.items()}


def brief(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…"


def summarised(measure: Measure[T], name: str) -> Entry:
    """The median, with the range and "n of N"; or the word that stands in place of a number."""
    if not measure.by_repetition:
        return Entry(absence(measure.absent), tone="" if set(measure.absent) == {NO_VALUE} else "bad")
    if measure.is_sparse():
        given = brief(", ".join(shown(value, name) for value in measure.by_repetition.values()))
        return Entry(NO_VALUE, f"(only {covered(measure)}: {given})", "warn")
    details = []
    if numbers := measure.numbers.values():
        text = NO_VALUE if measure.median is None else shown(measure.median, name)
        low, high = shown(min(numbers), name), shown(max(numbers), name)
        if low != high:
            details.append(f"({low} to {high})" if min(numbers) < 0 else f"({low}-{high})")
    else:
        text = brief(", ".join(dict.fromkeys(shown(value, name) for value in measure.by_repetition.values())))
    if measure.absent:
        details.append(covered(measure))
    return Entry(text, " ".join(details), number=bool(numbers))


def profiled(entry: Entry, is_profiled: bool) -> Entry:
    """The entry, saying so if it was measured under a profiler."""
    return replace(entry, detail=f"{entry.detail} (profiled)".strip()) if is_profiled else entry


def covered(measure: Measure[T]) -> str:
    """How many repetitions gave a value, as in `3 of 5, 2 DNF`."""
    given = len(measure.by_repetition)
    why = "".join(f", {n:,} {word}" for word, n in measure.absent.items() if word != NO_VALUE)
    return f"{given:,} of {given + sum(measure.absent.values()):,}{why}"
