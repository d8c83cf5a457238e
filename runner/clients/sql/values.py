"""Between the plain data of expressions and what asyncpg takes and gives for each of PostgreSQL's types."""

import json
import math
import struct
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from runner.expr import seconds, to_text
from runner.expr.values import is_list, is_number, present

Convert = Callable[[Any], object]

_FLOAT4 = struct.Struct("!f")
_JSONB_VERSION = b"\x01"
_TRUTHS = {"true": True, "t": True, "false": False, "f": False}


def plain(value: Any) -> object:
    """A value of a row, as JSON could hold it."""
    if value is None or type(value) in (int, str, bool):
        return value
    if isinstance(value, float | Decimal):
        return _plain_number(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "items"):  # JSON's objects, and composite types
        return {key: plain(item) for key, item in value.items()}
    if hasattr(value, "lower_inc"):
        return {key: plain(getattr(value, key)) for key in ("lower", "upper", "lower_inc", "upper_inc", "isempty")}
    return value.as_string().replace(" ", "") if hasattr(value, "as_string") else str(value)


def _plain_number(value: float | Decimal) -> object:
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return int(value)
    return float(value) if math.isfinite(value) else str(Decimal(value))


def converter(type_name: str) -> Convert:
    """For an argument of that type. It raises ValueError, TypeError or ArithmeticError for a value that is not one."""
    if type_name.endswith("[]"):
        return _array_of(converter(type_name.removesuffix("[]")))
    convert = _CONVERTERS.get(type_name, present)
    return lambda value: None if value is None else convert(value)


def _array_of(item: Convert) -> Convert:
    def convert(value: object) -> object:
        if value is None:
            return None
        if not is_list(value):
            raise TypeError
        return [convert(each) if is_list(each) else item(each) for each in value]

    return convert


def _whole(value: object) -> int:
    """asyncpg would cut 1.5 down to 1."""
    if type(value) is int:
        return value
    return int(value) if isinstance(value, float) and value.is_integer() else int(to_text(value))


def _truth(value: object) -> bool:
    if (text := to_text(value).lower()) not in _TRUTHS:
        raise ValueError
    return _TRUTHS[text]


def _bytes(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    text = to_text(value)
    return bytes.fromhex(text[2:]) if text.startswith("\\x") else text.encode()


def _moment(value: Any) -> datetime:
    """asyncpg would read one without a zone in this machine's."""
    found = datetime.fromtimestamp(value, UTC) if is_number(value) else datetime.fromisoformat(value)
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else to_text(value)


_CONVERTERS: dict[str, Convert] = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), _whole),
    **dict.fromkeys(("float4", "float8"), lambda value: float(to_text(value))),
    **dict.fromkeys(("text", "varchar", "bpchar", "name", "json", "jsonb"), _text),
    "numeric": lambda value: Decimal(to_text(value)),
    "bool": _truth,
    "bytea": _bytes,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timetz": time.fromisoformat,
    "timestamptz": _moment,
    "timestamp": lambda value: _moment(value).astimezone(UTC).replace(tzinfo=None),
    "interval": lambda value: timedelta(seconds=value if is_number(value) else seconds(value)),
}


def _float4(data: bytes) -> float:
    """The shortest decimal that is this number, as PostgreSQL prints it: 0.1, and not 0.10000000149."""
    (exact,) = _FLOAT4.unpack(data)
    for digits in (6, 7, 8):
        short = float(f"{exact:.{digits}g}")
        if abs(short) <= 3.4028235e38 and _FLOAT4.pack(short) == data:
            return short
    return float(f"{exact:.9g}")


# By type, an encoder and a decoder of its binary form, in place of asyncpg's own.
CODECS: dict[str, tuple[Callable[[Any], bytes], Callable[[bytes], object]]] = {
    "json": (str.encode, json.loads),
    "jsonb": (lambda text: _JSONB_VERSION + text.encode(), lambda data: json.loads(data[1:])),
    "float4": (_FLOAT4.pack, _float4),
}
