"""The run folder's CSVs: one of the cells, and one for each name that `table` steps wrote to."""

import csv
import io
import json
from collections.abc import Collection, Iterable, Iterator, Sequence

from runner.judging.rows import value_names
from runner.report.escaping import spreadsheet
from runner.report.tables.steps import finished_loads, stored_rows
from runner.report.tables.table import CELLS_CSV, MACHINES_CSV
from runner.report.tables.values import table_names, written_rows
from runner.results.folder import RunFolder
from runner.results.records import Results

_WHERE = ("layer", "scenario", "cell")
_OF_A_MACHINE = ("name", "host", "ops", "ok", "errors", "ops_per_s", "cpu_s", "saturated", "clock_offset_ms")
_LATENCIES = ("p50", "p90", "p99", "p999", "max")

Lines = Iterator[Sequence[object]]


def write_csvs(results: Results, run: RunFolder) -> list[str]:
    """The names of the files that were written."""
    tables = {f"{name}.csv": _table(results, name, run) for name in table_names(results)}
    own = {CELLS_CSV: _cells(results)} if results.cells else {}
    if any(result.get("machines") for _, _, result in finished_loads(results)):
        own[MACHINES_CSV] = _machines(results, run)
    files = {f"runner.{file}" if file in tables else file: lines for file, lines in own.items()} | tables
    for file, lines in files.items():
        run.write(file, _text(lines))
    return list(files)


def _apart(names: Iterable[str], taken: Collection[str], prefix: str) -> list[str]:
    """A user's name for a column must not hide another column from a reader that goes by name."""
    return [f"{prefix}.{name}" if name in taken else name for name in names]


def _cells(results: Results) -> Lines:
    axes, names = list(results.cells[0].matrix), value_names(results.cells)
    last = ["reason", "bounds"] if any(cell.bounds for cell in results.cells) else ["reason"]
    if any(cell.profiled_values for cell in results.cells):
        last.append("profiled")
    own = (*_WHERE, "repetition", "status", *last)
    of_axes, of_values = _apart(axes, own, "matrix"), _apart(names, (*own, *axes), "values")
    yield [*_WHERE, *of_axes, "repetition", "status", *of_values, *last]
    for cell in results.cells:
        values = [cell.recorded(n) if cell.gives_numbers and n not in cell.dnf_values else None for n in names]
        where = [results.layer, results.scenario, cell.key, *map(cell.matrix.get, axes), cell.repetition]
        remarks = {"reason": cell.reason, "bounds": cell.bounds or None, "profiled": cell.profiled_values or None}
        yield [*where, cell.status, *values, *map(remarks.get, last)]


def _table(results: Results, name: str, run: RunFolder) -> Lines:
    cells = results.phases()
    headings = list(dict.fromkeys(key for cell in cells for row in written_rows(cell, name, run) for key in row))
    yield [*_WHERE, *_apart(headings, _WHERE, "columns")]
    for cell in cells:
        for row in written_rows(cell, name, run):
            yield [results.layer, results.scenario, cell.key, *map(row.get, headings)]


def _machines(results: Results, run: RunFolder) -> Lines:
    yield [*_WHERE, "load", *_OF_A_MACHINE, *(f"{key}_ms" for key in _LATENCIES)]
    for cell, load, result in finished_loads(results):
        for machine in stored_rows(result.get("machines"), run):
            figures = [*map(machine.get, _OF_A_MACHINE), *map(machine["latency_ms"].get, _LATENCIES)]
            yield [results.layer, results.scenario, cell.key, load, *figures]


def _text(lines: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_field, line) for line in lines)
    return text.getvalue()


def _field(value: object) -> object:
    return spreadsheet(json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value)
