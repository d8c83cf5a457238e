"""Steps' results as a run folder holds them."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from runner.judging.rows import Measure, Row
from runner.results.folder import RunFolder
from runner.results.load import FaultRow, LoadResult
from runner.results.records import Cell, Fault, Results, StepRecord
from runner.results.rows import read_rows

Result = Mapping[str, Any]  # of a step of any verb
T = TypeVar("T")


class LoadRecord(StepRecord, LoadResult):
    """A load as results.json holds it. Its lists may be in files, so read them with `stored_rows`."""


def dig(value: object, *keys: str) -> object:
    """What lies under these keys, or None if one is missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def results_of(cell: Cell, verb: str) -> Iterator[tuple[str, Result]]:
    """The name and result of each step with this verb that left one."""
    for name in dict.fromkeys(ran.name for ran in cell.history if ran.verb == verb):
        if name in cell.steps:
            yield name, cell.steps[name]


def loads_of(cell: Cell) -> Iterator[tuple[str, LoadRecord]]:
    for name, result in results_of(cell, "load"):
        yield name, cast(LoadRecord, result)


def finished_loads_of(cell: Cell) -> list[tuple[str, LoadRecord]]:
    """The cell's loads whose numbers count."""
    if not cell.gives_numbers:
        return []
    return [(name, load) for name, load in loads_of(cell) if load.get("status") == "ok"]


def finished_loads(results: Results) -> Iterator[tuple[Cell, str, LoadRecord]]:
    for cell in results.phases():
        for name, load in finished_loads_of(cell):
            yield cell, name, load


def steps_by_row(rows: Sequence[Row], verb: str) -> Iterator[tuple[Row, str, Measure[Result]]]:
    """For each row and step, its whole result by repetition. A step that did not finish gives none."""
    for row in rows:
        ran = (each for cell in row.cells for each in cell.history)
        for name in dict.fromkeys(each.name for each in ran if each.verb == verb and each.status != "skipped"):
            yield row, name, row.measure(_finished(name))


def loads_by_row(rows: Sequence[Row]) -> Iterator[tuple[Row, str, Measure[LoadRecord]]]:
    for row, name, whole in steps_by_row(rows, "load"):
        yield row, name, cast(Measure[LoadRecord], whole)


def _finished(name: str) -> Callable[[Cell], Result | None]:
    return lambda cell: cell.steps[name] if dig(cell.steps, name, "status") == "ok" else None


def is_effect_of(effect: FaultRow, fault: Fault) -> bool:
    """Whether an item of a load's `faults` is about `fault`."""
    same_time = abs(effect["at_s"] - fault.at_s) < 2e-3
    return same_time and effect["kind"] == fault.kind and effect["target"] == fault.target


def stored_rows(stored: Sequence[T] | Mapping[str, str] | None, run: RunFolder) -> Iterator[T]:
    """A list, which results.json holds or names the file of. A folder copied without its bulk data has none."""
    if isinstance(stored, list):
        yield from stored
    elif isinstance(stored, Mapping) and (path := run.path / stored["file"]).is_file():
        yield from json.loads(path.read_bytes()) if "bytes" in stored else read_rows(path)


def stored_mapping(stored: object, run: RunFolder) -> Mapping[str, Any]:
    """Likewise for a mapping, such as `by_name`. It is empty if the result has none."""
    if not isinstance(stored, Mapping):
        return {}
    # An entry may be called `file` or `bytes`, but those of one mapping are all of one type.
    if not (isinstance(stored.get("file"), str) and isinstance(stored.get("bytes"), int)):
        return stored
    return cast(Mapping[str, Any], stored_json(stored, run) or {})


def stored_json(link: Mapping[str, Any], run: RunFolder) -> object:
    """A value that was too large for results.json, or None if its file is gone."""
    path = run.path / link["file"]
    return json.loads(path.read_bytes()) if path.is_file() else None
