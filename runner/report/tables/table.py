"""A table as every format draws it, and the tables of recorded values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from runner.expr.values import is_number
from runner.judging.rows import NO_VALUE, STATUS_WORDS, Measure, Row, absence, label, value_names
from runner.report.tables.steps import stored_rows
from runner.report.units import shown
from runner.results.folder import RunFolder
from runner.results.records import Cell, Results

MAX_ROWS = 200
SHORT = 20
MAX_CHARACTERS = 400
CELLS_CSV, MACHINES_CSV = "results.csv", "machines.csv"


@dataclass(frozen=True)
class Entry:
    """A table's cell. `detail` follows the text more quietly; `tone` is good, bad, warn or empty."""

    text: str
    detail: str = ""
    tone: str = ""
    code: bool = False
    number: bool = False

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
    headings = [name for name in dict.fromkeys(n for line in kept for n in line) if any(x.get(name) for x in kept)]
    rows = [[_entry(line.get(heading, "")) for heading in headings] for line in kept]
    return _table(title, [heading.rstrip() for heading in headings], rows, caption, rest if any(remaining) else "")


def _entry(value: Entry | str) -> Entry:
    return value if isinstance(value, Entry) else Entry(value)


def _table(title: str, headings: list[str], rows: list[list[Entry]], caption: str, rest: str) -> Table:
    """`rest` names the file that has the rows beyond the limit, if there are any."""
    caption += f" Only the first {MAX_ROWS} rows are shown: {rest} has all." * bool(rest)
    return Table(title, headings, rows, caption.strip(), bool(rest))


def heading(axis: str) -> str:
    return axis[:1].upper() + axis[1:]


def axis_columns(matrix: Mapping[str, Any]) -> dict[str, Entry | str]:
    # The space keeps an axis called `load` or `errors` from taking the place of a table's own column.
    return {f"{heading(axis)} ": label(value) for axis, value in matrix.items()}


def brief(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def summarised(measure: Measure, name: str, *, coverage: bool = True) -> Entry:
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
            details.append(f"({low}{' to ' if min(numbers) < 0 else '-'}{high})")
    else:
        text = brief(", ".join(dict.fromkeys(shown(value, name) for value in measure.by_repetition.values())))
    if measure.absent and coverage:
        details.append(covered(measure))
    return Entry(text, " ".join(details), number=bool(numbers))


def covered(measure: Measure) -> str:
    given = len(measure.by_repetition)
    why = "".join(f", {n:,} {word}" for word, n in measure.absent.items() if word != NO_VALUE)
    return f"{given:,} of {given + sum(measure.absent.values()):,}{why}"


def value_tables(results: Results, rows: Sequence[Row], run: RunFolder) -> list[Table]:
    """The scenario's `report.tables`, or else one table of all values and the short ones of `table` steps."""
    if not results.cells:
        return []
    wanted = results.report.get("tables")
    if wanted is None:
        written = (_written({"from": name}, results, run) for name in table_names(results))
        return [each for each in (_recorded({}, results, rows), *(t for t in written if len(t.rows) <= SHORT)) if each]
    found = (_written(each, results, run) if "from" in each else _recorded(each, results, rows) for each in wanted)
    return [each for each in found if each]


def _recorded(wanted: Mapping[str, Any], results: Results, rows: Sequence[Row]) -> Table:
    title, axes = wanted.get("title", "Values"), list(rows[0].matrix)
    columns = wanted.get("columns") or {name: name for name in value_names(results.cells)}
    most = max(row.repetitions for row in rows)
    caption = "Median (min-max) over the repetitions." * (most > 1)
    if not axes and "columns" not in wanted:  # one long row reads better on its side
        lines = ({"Name": name, "Value": summarised(rows[0].value(name), name)} for name in columns)
        return table(title, lines, caption=caption, rest=CELLS_CSV)
    body = [
        [Entry(label(row.matrix.get(axis))) for axis in axes]
        + [summarised(row.value(name), name) for name in columns.values()]
        for row in rows[: MAX_ROWS if columns else 0]
    ]
    return _table(title, [*map(heading, axes), *columns], body, caption, CELLS_CSV * (len(rows) > MAX_ROWS))


def table_names(results: Results) -> list[str]:
    return list(dict.fromkeys(name for cell in results.phases() for name in cell.tables))


def written_rows(cell: Cell, name: str, run: RunFolder) -> Iterator[dict[str, Any]]:
    """What the cell's `table` steps wrote under `name`."""
    for file in cell.tables.get(name, ()):
        yield from stored_rows({"file": file}, run)


def _written(wanted: Mapping[str, Any], results: Results, run: RunFolder) -> Table:
    name, repeated = wanted["from"], any(cell.repetition > 1 for cell in results.cells)

    def found() -> Iterator[tuple[Cell, dict[str, Any] | None]]:
        for cell in results.phases():
            if cell.gives_numbers:
                yield from ((cell, row) for row in written_rows(cell, name, run))
            if not cell.completed and cell is not results.setup and cell is not results.teardown:
                yield cell, None

    kept = list(islice(found(), MAX_ROWS + 1))
    columns = wanted.get("columns") or {key: key for _, row in kept for key in row or ()} or {"Result": ""}
    axes = list(results.cells[0].matrix)
    body = []
    for cell, row in kept[:MAX_ROWS]:
        entries = [Entry(label(cell.matrix.get(axis, cell.key))) for axis in axes]
        entries += [Entry(str(cell.repetition), number=True)] * repeated
        for key in columns.values():
            if row is None:
                entries.append(Entry(STATUS_WORDS[cell.status], tone="bad"))
            else:
                value = row.get(key)
                entries.append(Entry("–" if value is None else brief(shown(value, key)), number=is_number(value)))
        body.append(entries)
    headings = [*map(heading, axes), *["Repetition"] * repeated, *columns]
    return _table(wanted.get("title", name), headings, body, "", f"{name}.csv" * (len(kept) > MAX_ROWS))
