"""What a value is to an expression: numbers as spelled, absent data, and the text of each."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn, Self, TypeGuard, TypeVar

from jinja2 import StrictUndefined

from runner.expr.errors import ExprError, NeverRan, NoData
from runner.expr.marks import MarkedDict
from runner.masking.secrets import CUT, current_secrets

T = TypeVar("T")

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_QUOTED_CHARACTERS = 200


class Spelled(float):
    """A number that remembers how it was typed, so that the git ref 1.10 never becomes 1.1."""

    text: str

    def __new__(cls, text: str) -> Self:
        self = super().__new__(cls, text)
        self.text = text
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.text,)


def number(text: str) -> int | float | None:
    """The number that `text` spells, or None. Leading zeros mark an identifier, not a number."""
    if _WHOLE.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return Spelled(text)
    return None


class Missing(StrictUndefined):
    """An absent key. `default` and `is defined` accept it; any other use is NoData."""

    __slots__ = ()

    def __init__(self, hint: str | None = None, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("exc", NoData)
        super().__init__(hint, *args, **kwargs)

    @classmethod
    def because(cls, error: NoData) -> "Missing":
        return cls(str(error), exc=type(error))

    def fail(self) -> NoReturn:
        self._fail_with_undefined_error()


class Partial(MarkedDict):
    """A mapping that may lack keys because a step did not run, or not to its end. `lacking` then says why."""

    lacking: str | None = None

    def absent(self) -> Missing:
        return Missing(self.lacking, exc=NeverRan)


def as_typed(value: object) -> object:
    """`value` for a JSON file: a number that JSON would respell, such as 1.10, becomes its text."""
    if isinstance(value, Mapping):
        return {key: as_typed(item) for key, item in value.items()}
    if is_list(value):
        return [as_typed(item) for item in value]
    return value.text if isinstance(value, Spelled) and value.text != repr(float(value)) else value


def present(value: T | None, what: str = "a value") -> T:
    """`value`, unless it is absent, null or NaN."""
    if value is None:
        raise NoData(f"{what} is null")
    if isinstance(value, float):
        if value != value:
            raise NoData(f"{what} is NaN")
    elif isinstance(value, Missing):
        value.fail()
    return value


def is_list(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def is_number(value: object) -> TypeGuard[int | float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def kind(value: object) -> str:
    """The user's word for the type of `value`."""
    if isinstance(value, bool):
        return "true or false"
    if isinstance(value, int | float):
        return "a number"
    if isinstance(value, str):
        return "text"
    if isinstance(value, bytes):
        return "bytes"
    if isinstance(value, Mapping):
        return "a mapping"
    if value is None:
        return "null"
    return "a list" if is_list(value) else "a function"


def brief(value: object) -> str:
    """A value as a message quotes it. It is masked before it is cut, so that no half of a secret is left."""
    mask = current_secrets().mask
    enough = 2 * _QUOTED_CHARACTERS
    text = repr(mask(str(value))[:enough]) if isinstance(value, str) else mask(_start_of_json(value))
    return text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + CUT


def _start_of_json(value: object) -> str:
    text = ""
    try:
        for part in json.JSONEncoder(default=lambda other: f"<{kind(other)}>").iterencode(value):
            text += part
            if len(text) > 2 * _QUOTED_CHARACTERS:
                return text + CUT
    except (TypeError, ValueError, RecursionError):
        return f"<{kind(value)}>"
    return text


def _jsonable(value: object) -> object:
    present(value)
    if isinstance(value, Mapping):
        return dict(value)
    if is_list(value) or isinstance(value, Iterator):
        return list(value)
    raise ExprError(f"{kind(value)} cannot be written as text" + (": add `| base64`" if type(value) is bytes else ""))


def to_json(value: object, indent: int | None = None) -> str:
    try:
        return json.dumps(value, default=_jsonable, ensure_ascii=False, indent=indent)
    except (TypeError, ValueError, RecursionError) as error:
        raise ExprError(f"{kind(value)} cannot be written as JSON: {error}") from None


def to_text(value: object) -> str:
    """A value as it stands in text: `true`, `3` for 3.0, a number as it was typed, JSON for a list or mapping."""
    if isinstance(value, str):
        return str(value)
    present(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Spelled):
        return value.text
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value)
    return str(value) if isinstance(value, int) else to_json(value)
