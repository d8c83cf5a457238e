"""Values as they may be written down: plain JSON, with secrets masked.

A record mixes the runner's own words with users' text, and only that text is masked. A secret that happens to be
`pass` or `100` must not garble a verdict or a count.
"""

import math
import re
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from runner.expr import Missing
from runner.expr.limits import MAX_DEPTH
from runner.expr.marks import Mark, MarkedDict, MarkedList, shown_items
from runner.expr.values import is_list
from runner.masking.credentials import is_credential_key, is_placeholder, secret_variables
from runner.masking.secrets import CUT, MASK
from runner.masking.secrets import Secrets as Secrets

# The fields of a record that hold the runner's own words, or names that the reports look things up by.
_OWN_FIELDS = frozenset(
    {"id", "cell", "status", "verb", "verdict", "kind", "limited_by", "started_at", "where", "file", "identity"}
    | {"target", "targets", "matrix", "planned", "columns", "values", "better", "axis", "from", "template"}
    | {"comparisons", "usage"}
)
# The fields that hold nothing but what a user or a program wrote. All other text is a message of the runner's.
_DATA_FIELDS = frozenset({"value", "stdout", "stderr", "headers", "log_tail", "that"})
_FIELD_NAME = re.compile(r"[a-z][a-z0-9_]{0,23}")


class Own(str):
    """A name or a link that the runner made, which is never masked."""


class Data:
    """Stands in a record for a value that is all a user's, down to the keys of its mappings."""

    def __init__(self, value: object) -> None:
        self.value = value


class Written:
    """Stands in a record for JSON data that has been masked already, or is known to hold no secret."""

    def __init__(self, data: object) -> None:
        self.data = data

    def stored(self) -> object:
        return self.data


class _Text(Enum):
    OWN = "own"
    MESSAGE = "message"
    DATA = "data"


def plain(record: object, secrets: Secrets) -> Any:
    """A record of the runner's as JSON data. NaN and infinity become null.

    Bulk data offers `stored()`, the name of its file, and a step's result `written()`, the part that is no secret.
    """
    return _plain(record, secrets, _Text.MESSAGE, 0)


def _plain(value: object, secrets: Secrets, text: _Text, depth: int) -> object:
    if isinstance(value, str | Path):
        return _masked(value, secrets, text)
    if value is None or isinstance(value, Missing):
        return None
    if isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if value.bit_length() < 1024 else f"<a number of {value.bit_length():,} bits>"
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Data):
        return _plain(value.value, secrets, _Text.DATA, depth)
    if hasattr(value, "stored"):
        return value.stored()
    if depth > MAX_DEPTH:
        return CUT
    if isinstance(value, MarkedDict | MarkedList) and Mark.SECRET in value.marks and not hasattr(value, "written"):
        return MASK
    if isinstance(value, Mapping):
        return _mapping(value, secrets, text, depth + 1)
    if is_list(value):
        return [_plain(item, secrets, text, depth + 1) for item in value]
    return f"<{len(value)} bytes>" if isinstance(value, bytes) else secrets.mask(str(value))


def _mapping(mapping: Mapping[Any, Any], secrets: Secrets, text: _Text, depth: int) -> dict[str, object]:
    if hasattr(mapping, "written"):
        mapping, text = mapping.written(), _Text.MESSAGE
    found: dict[str, object] = {}
    for key, item in shown_items(mapping):
        name, inner = key if isinstance(key, str) else str(key), text
        if text is _Text.MESSAGE and _FIELD_NAME.fullmatch(name):
            inner = _text_of_field(name)
        else:
            name = _masked(name, secrets, text)
        if is_credential_key(name) and isinstance(item, str | list) and not is_placeholder(str(item)):
            item = MASK
        elif name == "env" and text is _Text.DATA and isinstance(item, Mapping):
            item = _without_credentials(item)
        found[_apart(str(name), found)] = _plain(item, secrets, inner, depth)
    return found


def _text_of_field(name: str) -> _Text:
    if name in _OWN_FIELDS:
        return _Text.OWN
    return _Text.DATA if name in _DATA_FIELDS else _Text.MESSAGE


def _apart(name: str, taken: Mapping[str, object]) -> str:
    """Two keys that differ only in a secret look alike once masked, and neither's value may be lost."""
    unique, n = name, 1
    while unique in taken and MASK in name:
        n += 1
        unique = f"{name} ({n})"
    return unique


def _without_credentials(env: Mapping[str, object]) -> Mapping[str, object]:
    """A step's `env` as it was written. A credential in it may be too short to be found by its spelling."""
    if isinstance(env, MarkedDict) and Mark.SECRET in env.marks:
        return env
    shown = dict(shown_items(env))
    return shown | {name: MASK for name, text in secret_variables(shown).items() if not is_placeholder(text)}


def _masked(value: str | Path, secrets: Secrets, text: _Text) -> str:
    if text is _Text.OWN or isinstance(value, Own | Enum):
        return str(value)
    return secrets.mask(str(value)) if text is _Text.DATA else secrets.mask_message(str(value))
