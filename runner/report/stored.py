"""An earlier run, read as a baseline."""

import json
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from runner.judging.rows import gives_numbers
from runner.results.folder import RunFolder
from runner.results.records import FORMAT, Cell, Results
from runner.spec.problems import BadInput

BASELINE = "baseline.json"

_RUN_KEYS = ("format", "scenario", "layer", "status", "id", "started_at", "params", "conditions", "planned", "report")
_CELL_KEYS = ("key", "matrix", "repetition", "status", "reason", "values", "dnf_values")


def read_stored(path: Path) -> Results:
    """What a comparison needs of a run folder, or of its results.json, which is all that a team has to keep."""
    file = path / "results.json" if path.is_dir() else path
    try:
        if RunFolder(path).journal.is_file():  # after a crash it is ahead of results.json
            results = RunFolder(path).read().results
            return _slim(vars(results) | {"cells": [vars(cell) for cell in results.cells]})
        data = json.loads(file.read_bytes())
        if data["format"] > FORMAT:
            raise BadInput(f"{file} has format {data['format']}, from a newer runner: upgrade to read it")
        return _slim(data)
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}; give a run's folder or its results.json") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise BadInput(f"{file} is not the results.json of a run") from None


def _slim(data: dict[str, Any]) -> Results:
    cells = [Cell(**{key: cell[key] for key in _CELL_KEYS}) for cell in data["cells"]]
    cells = [cell if gives_numbers(cell) else replace(cell, values={}, dnf_values=[]) for cell in cells]
    return Results(**{each.name: data[each.name] for each in fields(Results) if each.name in _RUN_KEYS}, cells=cells)


def require_one_layer(earlier: Results, layer: str | None) -> None:
    if (earlier.layer or None) != (layer or None):
        first, second = (f"the layer '{each}'" if each else "no layer" for each in (earlier.layer, layer))
        raise BadInput(f"the baseline has {first} and the other run has {second}: two layers are never compared")
