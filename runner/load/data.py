"""The rows of a load's `data` file."""

import functools
import itertools
import pickle
import re
from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from runner.expr import ExprError
from runner.expr.library.parsers import rows_to_send
from runner.expr.shapes import ANY, Shape, record
from runner.expr.values import Spelled, to_json

MAX_BYTES = 64 << 20
CACHED_ROWS = 4096
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_FORMS = {".csv": "csv", ".tsv": "csv", ".txt": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


class PackedRows(Sequence[object]):
    """Rows packed into one run of bytes: as objects they would take ten times the file's size in each generator."""

    def __init__(self, packed: bytes, offsets: "array[int]") -> None:
        self._packed, self._offsets = packed, offsets
        self._row = functools.lru_cache(CACHED_ROWS)(lambda n: pickle.loads(packed[offsets[n] : offsets[n + 1]]))

    @classmethod
    def of(cls, rows: Sequence[object]) -> "PackedRows":
        packed = [pickle.dumps(row, pickle.HIGHEST_PROTOCOL) for row in rows]
        return cls(b"".join(packed), array("Q", itertools.accumulate(map(len, packed), initial=0)))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        return self._row(index)

    def __reduce__(self) -> tuple[object, ...]:
        return PackedRows, (self._packed, self._offsets)


def read_rows(path: Path) -> list[Any]:
    """Raises ExprError."""
    form = _FORMS.get(path.suffix.lower())
    if not form:
        raise ExprError(f"`data` must be CSV (.csv, .tsv, .txt) or JSON Lines (.jsonl, .ndjson), not {path.name}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ExprError(f"it is beyond the limit of {MAX_BYTES >> 20} MiB; use fewer rows, which then repeat")
        text = path.read_bytes().decode("utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        rows = rows_to_send(text, form)
    except OSError as error:
        hint = "a path is relative to the scenario, and a file that a step writes belongs in ${{ cell.dir }}"
        raise ExprError(f"cannot read `data` at {path}: {error.strerror}; {hint}") from None
    except UnicodeError:
        raise ExprError(f"`data` at {path} is not UTF-8 text: save it as UTF-8") from None
    except ExprError as error:
        raise ExprError(f"`data` at {path}: {error}") from None
    if not rows:
        hint = ": its first line is the header" if form == "csv" else ""
        raise ExprError(f"`data` at {path} has no rows{hint}")
    return rows


def json_as_typed(value: object) -> str:
    """JSON in which a cell, alone or in a row or a list, keeps its spelling: Python would write -0 as -0.0."""
    if isinstance(value, Spelled) and _JSON_NUMBER.fullmatch(value.text):
        return value.text
    if isinstance(value, list) and Spelled in map(type, value):
        return "[" + ", ".join(map(json_as_typed, value)) + "]"
    if isinstance(value, dict) and Spelled in map(type, value.values()) and all(isinstance(key, str) for key in value):
        return "{" + ", ".join(f"{to_json(key)}: {json_as_typed(item)}" for key, item in value.items()) + "}"
    return to_json(value)


def row_shape(rows: Sequence[Any]) -> Shape:
    if not all(isinstance(row, Mapping) for row in rows):
        return ANY
    return record(**{key: ANY for row in rows for key in row})
