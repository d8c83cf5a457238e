"""The run folder's CSVs: one of the cells, and one for each name that `table` steps wrote to."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from runner.report.escaping import spreadsheet
from runner.report.rows import gives_numbers, phases, value_names
from runner.report.tables import CELLS_CSV, table_names, written_rows
from runner.results.folder import RunFolder
from runner.results.records import Results


def write_csvs(results: Results, run: RunFolder) -> list[str]:
    """The names of the files that were written."""
    files = {}
    if results.cells:
        files[CELLS_CSV] = _cells(results)
    for name in table_names(results):
        files[f"{name}.csv"] = _table(results, name, run)
    for file, lines in files.items():
        run.write(file, _text(lines))
    return list(files)


def _cells(results: Results) -> Iterator[Sequence[Any]]:
    axes, names = list(results.cells[0].matrix), value_names(results.cells)
    yield ["layer", "scenario", "cell", *axes, "repetition", "status", *names, "reason"]
    for cell in results.cells:
        values = [cell.values.get(n) if gives_numbers(cell) and n not in cell.dnf_values else None for n in names]
        where = [results.layer, results.scenario, cell.key, *map(cell.matrix.get, axes), cell.repetition]
        yield [*where, cell.status, *values, cell.reason]


def _table(results: Results, name: str, run: RunFolder) -> Iterator[Sequence[Any]]:
    cells = phases(results)
    headings = list(dict.fromkeys(key for cell in cells for row in written_rows(cell, name, run) for key in row))
    yield ["layer", "scenario", "cell", *headings]
    for cell in cells:
        for row in written_rows(cell, name, run):
            yield [results.layer, results.scenario, cell.key, *map(row.get, headings)]


def _text(lines: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_field, line) for line in lines)
    return text.getvalue()


def _field(value: Any) -> Any:
    return spreadsheet(json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value)
