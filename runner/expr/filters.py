"""The filters, tests and functions of expressions: Jinja's, made strict where they guess, and our own."""

import base64
import math
import random
import re
import statistics
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from jinja2.sandbox import SandboxedEnvironment

from runner.expr import operators, parsers, units
from runner.expr.errors import ExprError, NoData, suggest
from runner.expr.values import Missing, brief, is_list, is_number, kind, present, to_json, to_text

MAX_PAYLOAD_BYTES = 256 * 2**20
_ABSENT: Any = object()


def _items(values: Any, name: str, attribute: Any = None) -> list[Any]:
    if not is_list(values):
        hint = ": take its `| values` first" if isinstance(values, Mapping) else ""
        raise ExprError(f"`{name}` needs a list, not {kind(values)}{hint}")
    return list(values) if attribute is None else [_path(item, str(attribute)) for item in values]


def _numbers(values: Any, name: str, attribute: Any = None, *, some: bool = True) -> list[Any]:
    items = [present(item, f"an item given to `{name}`") for item in _items(values, name, attribute)]
    for item in items:
        if not isinstance(item, int | float):
            raise ExprError(f"`{name}` needs numbers, not {kind(item)} ({brief(item)})")
    if some and not items:
        raise NoData(f"the {name} of nothing")
    return items


def _path(item: Any, path: str) -> Any:
    for key in filter(None, path.split(".")):
        item = operators.read(item, int(key) if key.isdigit() else key)
    return item


def _extreme(name: str, pick: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(values: Any, case_sensitive: bool = False, attribute: Any = None) -> Any:
        keys = [present(key, f"an item given to `{name}`") for key in _items(values, name, attribute)]
        if not keys:
            raise NoData(f"the {name} of nothing")
        if not case_sensitive:
            keys = [key.lower() if isinstance(key, str) else key for key in keys]
        return values[pick(range(len(keys)), key=keys.__getitem__)]

    return extreme


def _sum(values: Any, attribute: Any = None, start: Any = 0) -> Any:
    if is_list(start):
        return [*start, *(item for part in _items(values, "sum", attribute) for item in present(part))]
    return sum(_numbers(values, "sum", attribute, some=False), start)


def _float(value: Any, default: Any = _ABSENT) -> Any:
    try:
        return float(value)
    except (TypeError, ValueError):
        if default is _ABSENT:
            raise ExprError(f"cannot convert {brief(value)} to a number") from None
        return default


def _int(value: Any, default: Any = _ABSENT, base: int = 10) -> Any:
    try:
        return int(value, base) if isinstance(value, str) else int(value)
    except (TypeError, ValueError):
        found = _float(value, default)
        return found if found is default else int(present(found))


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    try:
        return value if present(value) or not boolean else default_value
    except NoData:
        return default_value


def _fill(items: Any, pattern: str) -> list[str]:
    """Format each item: `{addr.peer}` reads a key, `{}` is the item, `{{` is a brace."""

    def one(item: Any) -> str:
        return re.sub(
            r"\{\{|\}\}|\{([^{}]*)\}", lambda m: m[0][0] if m[1] is None else to_text(_path(item, m[1])), pattern
        )

    return [one(item) for item in (items if is_list(items) else [items])]


def _samples(value: Any) -> list[Any]:
    """The samples in a parsed reading, in raw text, in a meter, or in a mapping of readings by instance."""
    if isinstance(present(value), str):
        return list(parsers.parse(value, "prometheus"))
    if isinstance(value, Mapping):
        if "lower_bound" in value:
            return _samples(value["samples"])
        return [sample for reading in value.values() for sample in _samples(reading)]
    samples = _items(value, "metric")
    if samples and not (isinstance(samples[0], Mapping) and "labels" in samples[0]):
        raise ExprError("`metric` needs a reading with `parse: prometheus`, or a step's `meter`")
    return samples


def _metric(value: Any, name: str, /, default: Any = _ABSENT, **labels: Any) -> Any:
    samples = _samples(value)
    wanted = {key: [to_text(one) for one in (want if is_list(want) else [want])] for key, want in labels.items()}
    named = [sample for sample in samples if sample["name"] == name]
    found = [s["value"] for s in named if all(s["labels"].get(key, "") in want for key, want in wanted.items())]
    if found:
        total = sum(_numbers(found, "metric"))
        return int(total) if float(total).is_integer() else total
    if default is not _ABSENT:
        return default
    if named:
        raise NoData(f"no sample of {name} has the labels {brief(labels)}")
    raise NoData(f"there is no metric {name}{suggest(name, sorted({s['name'] for s in samples}))}")


def _parse(text: Any, form: Any = "text", regex: str | None = None) -> Any:
    if not isinstance(text, str):
        raise ExprError(f"`parse` needs text, not {kind(text)}")
    return parsers.parse(text, form if regex is None else {"regex": regex})


def _percentile(values: Any, percent: Any, attribute: Any = None) -> Any:
    """The nearest rank, so the result is always one of the values."""
    if not is_number(percent) or not 0 <= percent <= 100:
        raise ExprError(f"a percentile is a number from 0 to 100, not {brief(percent)}")
    ordered = sorted(_numbers(values, "percentile", attribute))
    return ordered[max(math.ceil(Decimal(str(float(percent))) * len(ordered) / 100), 1) - 1]


def _diff(values: Any) -> list[Any]:
    numbers = _numbers(values, "diff", some=False)
    return [after - before for before, after in zip([0, *numbers], numbers, strict=False)]


def _zip(*lists: Any, shortest: bool = False) -> list[list[Any]]:
    columns = [_items(each, "zip") for each in lists]
    if not shortest and len({len(column) for column in columns}) > 1:
        lengths = " and ".join(str(len(column)) for column in columns)
        raise NoData(f"`zip` got lists of {lengths} items; `shortest=true` drops the extra ones")
    return [list(row) for row in zip(*columns, strict=False)]


def _join(values: Any, d: str = "", attribute: Any = None) -> str:
    items = list(values) if isinstance(values, Mapping | str) else values
    return d.join(to_text(item) for item in _items(items, "join", attribute))


def _binary(value: Any) -> bytes:
    return value if isinstance(value, bytes) else to_text(value).encode()


def _mapping(value: Any) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise ExprError(f"expected a mapping, not {kind(value)}")
    return value


def _payload(size: Any) -> bytes:
    count = units.size(size)
    if count > MAX_PAYLOAD_BYTES:
        raise ExprError(f"a payload of {count:,} bytes is beyond the limit of {MAX_PAYLOAD_BYTES // 2**20} MiB")
    return random.randbytes(count)


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    if len(numbers) > operators.MAX_ITEMS:
        raise ExprError(f"a range of {len(numbers):,} is beyond the limit of {operators.MAX_ITEMS:,} items")
    return list(numbers)


class _Environment(SandboxedEnvironment):
    """Makes Jinja's own filters (`map`, `selectattr`, `sort`) read keys as a dot does."""

    def getitem(self, obj: Any, argument: Any) -> Any:
        return operators.read(obj, argument)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return operators.read(obj, attribute)


def _environment() -> SandboxedEnvironment:
    jinja = _Environment(undefined=Missing)
    del jinja.filters["attr"]
    jinja.filters |= {
        "base64": lambda value: base64.b64encode(_binary(value)).decode(),
        "bytes": units.size,
        "d": _default,
        "default": _default,
        "diff": _diff,
        "fill": _fill,
        "float": _float,
        "hex": lambda value: _binary(value).hex(),
        "int": _int,
        "join": _join,
        "keys": lambda value: list(_mapping(value)),
        "max": _extreme("max", max),
        "mean": lambda values, attribute=None: statistics.fmean(_numbers(values, "mean", attribute)),
        "median": lambda values, attribute=None: statistics.median(_numbers(values, "median", attribute)),
        "metric": _metric,
        "min": _extreme("min", min),
        "parse": _parse,
        "percentile": _percentile,
        "seconds": units.seconds,
        "string": to_text,
        "sum": _sum,
        "tojson": to_json,
        "values": lambda value: list(_mapping(value).values()),
        "zip": _zip,
    }
    spellings = {
        "eq": "== eq equalto",
        "ne": "!= ne",
        "lt": "< lt lessthan",
        "lteq": "<= le",
        "gt": "> gt greaterthan",
        "gteq": ">= ge",
        "in": "in",
    }
    tests: dict[str, Any] = jinja.tests
    tests |= {word: operators.COMPARISONS[name] for name, words in spellings.items() for word in words.split()}
    tests["search"] = lambda text, pattern: re.search(pattern, present(text)) is not None
    return jinja


JINJA = _environment()
FUNCTIONS: dict[str, Callable[..., Any]] = {"payload": _payload, "range": _range, "dict": dict}
TEXT_METHODS = frozenset(
    {"count", "endswith", "find", "lower", "lstrip", "removeprefix", "removesuffix", "replace"}
    | {"rsplit", "rstrip", "split", "splitlines", "startswith", "strip", "upper", "zfill"}
)
MAPPING_METHODS = frozenset({"get", "items", "keys", "values"})
