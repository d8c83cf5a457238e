"""Steps' results as a run folder holds them."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from runner.judging.rows import Measure, Row
from runner.results.folder import RunFolder
from runner.results.records import Cell, Fault, Results
from runner.results.rows import read_rows

Result = Mapping[str, Any]


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def results_of(cell: Cell, verb: str) -> Iterator[tuple[str, Result]]:
    """The name and result of each step with this verb that left one."""
    for name in dict.fromkeys(ran.name for ran in cell.history if ran.verb == verb):
        if name in cell.steps:
            yield name, cell.steps[name]


def finished_loads(results: Results) -> Iterator[tuple[Cell, str, Result]]:
    """Each load whose numbers count, with its cell and name."""
    for cell in (cell for cell in results.phases() if cell.gives_numbers):
        yield from ((cell, name, result) for name, result in results_of(cell, "load") if result["status"] == "ok")


def steps_by_row(rows: Sequence[Row], verb: str) -> Iterator[tuple[Row, str, Measure]]:
    """For each row and step, its whole result by repetition. A step that did not finish gives none."""
    for row in rows:
        ran = (each for cell in row.cells for each in cell.history)
        for name in dict.fromkeys(each.name for each in ran if each.verb == verb and each.status != "skipped"):
            yield row, name, row.measure(_finished(name))


def _finished(name: str) -> Callable[[Cell], Result | None]:
    return lambda cell: cell.steps[name] if dig(cell.steps, name, "status") == "ok" else None


def is_effect_of(effect: Result, fault: Fault) -> bool:
    """Whether an item of a load's `faults` is about `fault`."""
    return (effect["kind"], effect["target"]) == (fault.kind, fault.target) and abs(effect["at_s"] - fault.at_s) < 2e-3


def stored_rows(stored: Any, run: RunFolder) -> Iterator[Any]:
    """A list, which results.json holds or names the file of. A folder copied without its bulk data has none."""
    if isinstance(stored, list):
        yield from stored
    elif isinstance(stored, Mapping) and (path := run.path / stored["file"]).is_file():
        yield from json.loads(path.read_bytes()) if "bytes" in stored else read_rows(path)
