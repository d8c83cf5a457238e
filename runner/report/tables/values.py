"""The tables that a scenario asks for: of its recorded values, and of the rows that its `table` steps wrote."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from runner.expr.values import is_number
from runner.judging.rows import STATUS_WORDS, Row, label, value_names
from runner.report.tables.steps import stored_rows
from runner.report.tables.table import (
    CELLS_CSV,
    MAX_ROWS,
    Entry,
    Line,
    Table,
    brief,
    from_rows,
    heading,
    profiled,
    summarised,
    table,
)
from runner.report.units import shown
from runner.results.folder import RunFolder
from runner.results.records import Cell, Results
from runner.results.settings import TableSettings

MAX_ROWS_UNASKED = 20  # a `table` step's rows are shown without `report.tables` only if they are this few

WrittenRow = Mapping[str, object]


def value_tables(results: Results, rows: Sequence[Row], run: RunFolder) -> list[Table]:
    """The scenario's `report.tables`, or else one table of all values and the short ones of `table` steps."""
    if not results.cells:
        return []
    wanted = results.report.get("tables")
    if wanted is None:
        written = (_written({"from": name}, results, run) for name in table_names(results))
        found = [_recorded({}, results, rows), *(each for each in written if len(each.rows) <= MAX_ROWS_UNASKED)]
    else:
        found = [_written(each, results, run) if "from" in each else _recorded(each, results, rows) for each in wanted]
    return [each for each in found if each]


def _recorded(wanted: TableSettings, results: Results, rows: Sequence[Row]) -> Table:
    title, axes = wanted.get("title", "Values"), list(rows[0].matrix)
    columns = wanted.get("columns") or {name: name for name in value_names(results.cells)}
    caption = "Median (min-max) over the repetitions." if any(row.repetitions > 1 for row in rows) else ""
    if not axes and "columns" not in wanted:  # one long row reads better on its side
        lines: Iterator[Line] = ({"Name": name, "Value": _value(rows[0], name)} for name in columns)
        return table(title, lines, caption=caption, rest=CELLS_CSV)
    body = []
    if columns:
        for row in rows[:MAX_ROWS]:
            labels = [Entry(label(row.matrix.get(axis))) for axis in axes]
            body.append(labels + [_value(row, name) for name in columns.values()])
    return from_rows(title, [*map(heading, axes), *columns], body, caption, CELLS_CSV if len(rows) > MAX_ROWS else "")


def _value(row: Row, name: str) -> Entry:
    return profiled(summarised(row.value(name), name), row.is_profiled(name))


def table_names(results: Results) -> list[str]:
    return list(dict.fromkeys(name for cell in results.phases() for name in cell.tables))


def written_rows(cell: Cell, name: str, run: RunFolder) -> Iterator[WrittenRow]:
    """What the cell's `table` steps wrote under `name`."""
    for file in cell.tables.get(name, ()):
        yield from stored_rows({"file": file}, run)


def _written(wanted: TableSettings, results: Results, run: RunFolder) -> Table:
    name, repeated = wanted["from"], any(cell.repetition > 1 for cell in results.cells)
    kept = list(islice(_rows_by_cell(results, name, run), MAX_ROWS + 1))
    columns = wanted.get("columns") or {key: key for _, row in kept for key in row or ()} or {"Result": ""}
    axes = list(results.cells[0].matrix)
    headings = [heading(axis) for axis in axes]
    if repeated:
        headings.append("Repetition")
    body = []
    for cell, row in kept[:MAX_ROWS]:
        entries = [Entry(label(cell.matrix.get(axis, cell.key))) for axis in axes]
        if repeated:
            entries.append(Entry(str(cell.repetition), number=True))
        body.append(entries + [_written_entry(cell, row, key) for key in columns.values()])
    rest = f"{name}.csv" if len(kept) > MAX_ROWS else ""
    return from_rows(wanted.get("title", name), [*headings, *columns], body, "", rest)


def _rows_by_cell(results: Results, name: str, run: RunFolder) -> Iterator[tuple[Cell, WrittenRow | None]]:
    """None stands for the rows that a cell did not get to write."""
    for cell in results.phases():
        if cell.gives_numbers:
            yield from ((cell, row) for row in written_rows(cell, name, run))
        if not cell.completed and cell is not results.setup and cell is not results.teardown:
            yield cell, None


def _written_entry(cell: Cell, row: WrittenRow | None, key: str) -> Entry:
    if row is None:
        return Entry(STATUS_WORDS[cell.status], tone="bad")
    value = row.get(key)
    return Entry("–" if value is None else brief(shown(value, key)), number=is_number(value))
