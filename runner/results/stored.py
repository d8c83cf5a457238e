"""An earlier run, read as a baseline."""

import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from runner.expr.bounds import Side
from runner.expr.values import is_number
from runner.results.folder import RunFolder, to_json
from runner.results.migration import guessed_bound
from runner.results.records import CELL_STATUSES, FORMAT, Cell, Results, RunStatus
from runner.spec.problems import BadInput

BASELINE = "baseline.json"
_QUOTED_CHARACTERS = 400

Schema = Mapping[str, object]


def _record(keys: dict[str, Schema], *optional: str) -> Schema:
    return {"type": "object", "properties": keys, "required": [key for key in keys if key not in optional]}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _mapping(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


_TEXT = {"type": "string"}
_TEXT_OR_NULL = {"type": ["string", "null"]}
_COUNT = {"type": "integer", "minimum": 0, "maximum": sys.maxsize}
_VALUES = _mapping({"minimum": -sys.float_info.max, "maximum": sys.float_info.max})
_CELL = {
    "key": _TEXT,
    "matrix": _VALUES,
    "repetition": _COUNT,
    "status": {"enum": list(CELL_STATUSES)},
    "reason": _TEXT_OR_NULL,
    "values": _VALUES,
    "dnf_values": _list(_TEXT),
    "profiled_values": _list(_TEXT),
    "bounds": _mapping({"enum": [side.value for side in Side]}),
    "infinite": _mapping({"enum": [1, -1]}),
    "aborted": {"type": "boolean"},
}
_COMPARE = {
    "values": _list(_TEXT),
    "better": _mapping({"enum": ["higher", "lower"]}),
    "tolerance": {"type": "number", "minimum": 0, "exclusiveMaximum": 1},
    "repetitions": _record({"min": _COUNT, "max": _COUNT}),
}
# All that is read of a stored run. The file may have been edited, merged or cut, so none of it is taken on trust.
_RUN: dict[str, Schema] = {
    "format": _COUNT,
    "scenario": _TEXT,
    "layer": _TEXT_OR_NULL,
    "status": {"enum": list(get_args(RunStatus))},
    "id": _TEXT,
    "started_at": _TEXT,
    "params": {"type": "object"},
    "conditions": {"type": "object"},
    "planned": _list(_record({"matrix": _VALUES, "repetitions": _COUNT})),
    "report": _record({"notes": _list(_TEXT), "compare": _record(_COMPARE, *_COMPARE)}, "notes", "compare"),
    "cells": _list(_record(_CELL, "profiled_values", "bounds", "infinite", "aborted")),
    "judged": _list(_record({"run": _TEXT, "at": _TEXT})),
}


def read_baseline(results: Results, run: RunFolder) -> Results | BadInput | None:
    """The run folder's copy of the run that `report.compare.run` names, or why it cannot be read."""
    if not results.report.get("compare", {}).get("run"):
        return None
    try:
        return read_stored(run.path / BASELINE)
    except BadInput as error:
        return error


def read_stored(path: Path) -> Results:
    """What a comparison needs of a run folder, or of its results.json, which is all that a team has to keep."""
    file = path / "results.json" if path.is_dir() else path
    data: dict[str, Any]
    try:
        if RunFolder(path).journal.is_file():  # after a crash it is ahead of results.json
            results = RunFolder(path).read().results
            file, data = RunFolder(path).journal, vars(results) | {"cells": [vars(cell) for cell in results.cells]}
        else:
            data = json.loads(file.read_bytes())
        if data["format"] > FORMAT:
            raise BadInput(f"{file} has format {data['format']}, from a newer runner: upgrade to read it")
        if fault := _fault_in(data):
            raise BadInput(f"{file} is damaged: {fault}")
        return _slim(data)
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}; give a run's folder or its results.json") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(f"{file} is not the results.json of a run") from None


def _fault_in(data: dict[str, Any]) -> str | None:
    from jsonschema import Draft202012Validator

    error = next(Draft202012Validator(_record(_RUN, "judged")).iter_errors(data), None)
    if not error:
        return None
    cut = "…" if len(error.message) > _QUOTED_CHARACTERS else ""
    return f"{error.json_path}: {error.message[:_QUOTED_CHARACTERS]}{cut}"


def _slim(data: dict[str, Any]) -> Results:
    results = Results(**{key: data[key] for key in _RUN if key in data})
    results.cells = list(map(_slim_cell, data["cells"]))
    to_json(results)  # raises for NaN, which Python reads from JSON and no run writes
    return results


def _slim_cell(data: dict[str, Any]) -> Cell:
    cell = Cell(**{key: data[key] for key in _CELL if key in data})
    if not cell.gives_numbers:
        return replace(cell, values={}, dnf_values=[], bounds={}, infinite={})
    if "bounds" not in data:
        guesses = {name: guessed_bound(value, data.get("steps", {})) for name, value in cell.values.items()}
        cell.bounds = {name: side for name, side in guesses.items() if side}
    # A secret's mask may stand in the place of a bound.
    return replace(cell, bounds={name: side for name, side in cell.bounds.items() if is_number(cell.values[name])})
