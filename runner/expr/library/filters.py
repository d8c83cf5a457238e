"""The filters, tests and functions of expressions: Jinja's, made strict where they guess, and our own."""

import base64
import math
import os
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any, Literal

from jinja2.filters import do_round
from jinja2.sandbox import SandboxedEnvironment

from runner.expr import limits, operators, proofs, units
from runner.expr.bounds import Side, bounded, side_of
from runner.expr.chance import current_chance
from runner.expr.deadline import check_time
from runner.expr.errors import BeyondLimit, ExprError, Mismatch, NoData
from runner.expr.library import parsers, stretches
from runner.expr.library.metrics import metric, metric_by
from runner.expr.library.patterns import Pattern
from runner.expr.limits import paced
from runner.expr.marks import notice_respelling
from runner.expr.values import Missing, brief, is_list, is_number, kind, present, to_json, to_text

MAX_PAYLOAD_BYTES = 256 * 2**20
_ABSENT = object()
_INTO_LETTERS = frozenset({"batch", "join", "list", "map", "reject", "select", "slice", "sort", "unique"})
_RESPELLING = frozenset(
    {"base64", "hex", "upper", "lower", "title", "capitalize", "reverse", "replace", "truncate", "wordwrap"}
    | {"e", "escape", "forceescape", "striptags", "urlencode", "urlize", "xmlattr", "pprint"}
)
# These give a bound for a bound, or only move it. What any other filter makes of one is not known.
_KEEP_BOUNDS = frozenset(
    {"abs", "d", "default", "diff", "float", "int", "max", "mean", "median", "metric", "min", "percentile", "round"}
    | {"batch", "count", "first", "items", "keys", "last", "length", "list", "map", "random", "reverse", "slice"}
    | {"metric_by", "sum", "values", "zip", *stretches.NAMES}
)
_SELECTING = {"select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}  # the place of the test among the arguments
_ATTRIBUTE_AT = {"groupby": 0, "join": 1, "sort": 2, "unique": 1}
_COMPARING = {
    word: name
    for name, words in {
        "eq": "== eq equalto",
        "ne": "!= ne",
        "lt": "< lt lessthan",
        "lteq": "<= le",
        "gt": "> gt greaterthan",
        "gteq": ">= ge",
        "in": "in",
    }.items()
    for word in words.split()
}
_OF_EXACT_NUMBERS = frozenset({"odd", "even", "divisibleby", "sameas"})


def _items(values: object, name: str, attribute: object = None) -> list[Any]:
    if not is_list(values):
        hint = ": take its `| values` first" if isinstance(values, Mapping) else ""
        raise ExprError(f"`{name}` needs a list, not {kind(values)}{hint}")
    return list(values) if attribute is None else [_path(item, str(attribute)) for item in paced(values)]


def _numbers(values: object, name: str, attribute: object = None, *, some: bool = True) -> list[float]:
    items, what = _items(values, name, attribute), f"an item given to `{name}`"
    for item in paced(items):
        if not isinstance(present(item, what), int | float):
            raise ExprError(f"`{name}` needs numbers, not {kind(item)} ({brief(item)})")
    if some and not items:
        raise NoData(f"the {name} of nothing")
    return items


def _of_all(compute: Callable[[list[float]], float], numbers: list[float]) -> float:
    """A sum, an average or a rank, which is only a bound if one of the numbers is."""
    return bounded(compute(numbers), map(side_of, paced(numbers)))


def _path(item: object, path: str) -> object:
    for key in filter(None, path.split(".")):
        item = operators.read(item, int(key) if key.isdigit() else key)
    return item


def _extreme(name: str, pick: Callable[..., int], harmless: Side) -> Callable[..., object]:
    """An item that was passed over cannot change the answer if its true value lies on the `harmless` side."""

    def extreme(values: Sequence[object], case_sensitive: bool = False, attribute: object = None) -> object:
        what = f"an item given to `{name}`"
        keys = [present(key, what) for key in paced(_items(values, name, attribute))]
        if not keys:
            raise NoData(f"the {name} of nothing")
        if not case_sensitive:
            keys = [key.lower() if isinstance(key, str) else key for key in paced(keys)]
        chosen = values[pick(range(len(keys)), key=keys.__getitem__)]
        return bounded(chosen, [side_of(chosen), *(set(map(side_of, paced(keys))) - {harmless})])

    return extreme


def _sum(values: object, attribute: object = None, start: Any = 0) -> object:
    if is_list(start):
        return [*start, *(item for part in _items(values, "sum", attribute) for item in present(part))]
    return _of_all(sum, [start, *_numbers(values, "sum", attribute, some=False)])


def _float(value: Any, default: object = _ABSENT) -> Any:
    try:
        return bounded(float(value), [side_of(value)])
    except (TypeError, ValueError):
        if default is _ABSENT:
            raise ExprError(f"cannot convert {brief(value)} to a number") from None
        return default


def _int(value: Any, default: object = _ABSENT, base: int = 10) -> object:
    try:
        whole = int(value, base) if isinstance(value, str) else int(value)
    except (TypeError, ValueError):
        found = _float(value, default)
        return found if found is default else int(present(found))
    if whole.bit_length() > limits.MAX_BITS:
        raise BeyondLimit(f"{brief(value)} is beyond the limit of {limits.MAX_BITS:,} bits")
    return bounded(whole, [side_of(value)])


def _round(value: float, precision: int = 0, method: Literal["common", "ceil", "floor"] = "common") -> float:
    return bounded(do_round(value, precision, method), [side_of(value)])


def _abs(value: float) -> float:
    if not side_of(value):
        return abs(value)
    away_from_zero = side_of(value) is (Side.AT_LEAST if value >= 0 else Side.AT_MOST)
    return bounded(abs(value), [Side.AT_LEAST if away_from_zero else Side.UNKNOWN])


def _default(value: object, default_value: object = "", boolean: bool = False) -> object:
    try:
        present(value)
        return default_value if boolean and not proofs.truth(value) else value
    except Mismatch:
        raise
    except NoData:
        return default_value


def _fill(items: object, pattern: str) -> list[str]:
    """Format each item: `{addr.peer}` reads a key, `{}` is the item, `{{` is a brace."""

    size = 0

    def field(item: object, match: re.Match[str]) -> str:
        nonlocal size
        text = match[0][0] if match[1] is None else to_text(_path(item, match[1]))
        size += len(text)
        limits.require_size(size, "the filled texts")
        return text

    items = items if is_list(items) else [items]
    limits.require_size(len(items) * len(pattern), "the filled texts")
    return [re.sub(r"\{\{|\}\}|\{([^{}]*)\}", partial(field, item), pattern) for item in paced(items)]


def _parse(text: object, form: str | Mapping[str, object] = "text", regex: str | None = None) -> object:
    if not isinstance(text, str):
        raise ExprError(f"`parse` needs text, not {kind(text)}")
    return parsers.parse(text, form if regex is None else {"regex": regex})


def _seconds(value: object) -> float:
    """A duration, also in the form in which programs print one: 00:01:30.5."""
    clock = re.fullmatch(r"([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)", to_text(value).strip())
    return units.seconds(f"{clock[1]}h{clock[2]}m{clock[3]}s" if clock else value)


def _percentile(values: object, percent: object, attribute: object = None) -> object:
    """The nearest rank, so the result is always one of the values."""
    if not is_number(percent) or not 0 <= percent <= 100:
        raise ExprError(f"a percentile is a number from 0 to 100, not {brief(percent)}")
    numbers = _numbers(values, "percentile", attribute)
    rank = max(math.ceil(Decimal(str(float(percent))) * len(numbers) / 100), 1)
    return _of_all(lambda each: sorted(each)[rank - 1], numbers)


def _diff(values: object) -> list[object]:
    numbers = _numbers(values, "diff", some=False)
    return [operators.calculate("-", after, before) for before, after in paced(pairwise([0, *numbers]))]


def _zip(*lists: object, shortest: bool = False) -> list[list[object]]:
    columns = [_items(each, "zip") for each in lists]
    if not shortest and len({len(column) for column in columns}) > 1:
        lengths = " and ".join(str(len(column)) for column in columns)
        raise NoData(f"`zip` got lists of {lengths} items; `shortest=true` drops the extra ones")
    return [list(row) for row in paced(zip(*columns, strict=False))]


def _join(values: object, d: str = "", attribute: object = None) -> str:
    items = list(values) if isinstance(values, Mapping | str) else values
    items = _items(items, "join", attribute)
    limits.require_size(len(items) * len(d), "the joined text")
    return d.join(to_text(item) for item in paced(items))


def _binary(value: object) -> bytes:
    return value if isinstance(value, bytes) else to_text(value).encode()


def _mapping(value: object) -> Mapping[object, object]:
    if not isinstance(value, Mapping):
        raise ExprError(f"expected a mapping, not {kind(value)}")
    return value


def _payload(size: object) -> bytes:
    count = units.size(size)
    if count > MAX_PAYLOAD_BYTES:
        raise BeyondLimit(f"a payload of {count:,} bytes is beyond the limit of {MAX_PAYLOAD_BYTES // 2**20} MiB")
    return os.urandom(count)


def _range(*bounds: int) -> list[int]:
    proofs.require_exact(bounds)
    numbers = range(*bounds)
    if numbers[limits.MAX_ITEMS :]:
        raise BeyondLimit(f"the range is beyond the limit of {limits.MAX_ITEMS:,} items")
    return list(numbers)


def _require_no_lost_bound(name: str, value: object, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
    """Refuse a filter whose result would depend on a bound and not show it."""
    if name in _SELECTING:
        if len(args) == _SELECTING[name] and is_list(value):  # without a test, it asks which items are true
            for item in paced(_items(value, name, args[0] if args else None)):
                if side_of(item):
                    proofs.truth(item)
        return
    place = _ATTRIBUTE_AT.get(name, len(args))
    attribute = args[place] if place < len(args) else kwargs.get("attribute")
    if name == "dictsort" and "value" not in (*args, *kwargs.values()):
        return
    if name == "fill":
        attribute = ",".join(re.findall(r"\{([^{}]*)\}", str(args[0] if args else kwargs.get("pattern"))))
        value = value if is_list(value) else [value]
    if attribute is not None and is_list(value):
        value = [_found_at(item, path) for path in str(attribute).split(",") for item in paced(value)]
    proofs.require_exact(proofs.leaves([value, args, kwargs]))


def _found_at(item: object, path: str) -> object:
    """A path that leads nowhere is for the filter to complain of."""
    try:
        return present(_path(item, path))
    except ExprError:
        return None


def _random(items: Sequence[object]) -> object:
    return current_chance().choice(items) if len(items) else Missing("a random item of nothing")


class _Environment(SandboxedEnvironment):
    """Makes Jinja's own filters (`map`, `selectattr`, `sort`) read keys as a dot does, and keep to the limits."""

    def call_filter(
        self,
        name: str,
        value: object,
        args: Sequence[object] | None = None,
        kwargs: Mapping[str, object] | None = None,
        *rest: Any,
        **named: Any,
    ) -> object:
        check_time()
        if guard := limits.GUARDS.get(name):
            guard(value, *(args or ()), **(kwargs or {}))
        if name in _RESPELLING or (name in _INTO_LETTERS and isinstance(value, str)):
            notice_respelling(value)
        if name not in _KEEP_BOUNDS and proofs.in_check():
            _require_no_lost_bound(name, value, args or (), kwargs or {})
        return super().call_filter(name, value, args, kwargs, *rest, **named)

    def call_test(
        self,
        name: str,
        value: object,
        args: Sequence[object] | None = None,
        kwargs: Mapping[str, object] | None = None,
        *rest: Any,
        **named: Any,
    ) -> object:
        """`select` and its like do not say which answer is `helpful`, so there both need proof."""
        check_time()
        helpful = named.pop("helpful", proofs.EITHER)
        outcome = super().call_test(name, value, args, kwargs, *rest, **named)
        if proofs.in_check():
            operands = [value, *(args or ()), *(kwargs or {}).values()]
            if name in _COMPARING:
                proofs.require_proof(_COMPARING[name], operands[0], operands[1], outcome, helpful)
            elif name in _OF_EXACT_NUMBERS and outcome in helpful:
                proofs.require_exact(operands)
        return outcome

    def getitem(self, obj: object, argument: object) -> object:
        check_time()
        return operators.read(obj, argument)

    def getattr(self, obj: object, attribute: str) -> object:
        return operators.read(obj, attribute)


def _environment() -> _Environment:
    jinja = _Environment(undefined=Missing)
    del jinja.filters["attr"]
    jinja.filters |= {
        "abs": _abs,
        "base64": lambda value: base64.b64encode(_binary(value)).decode(),
        "between": stretches.between,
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
        "max": _extreme("max", max, harmless=Side.AT_MOST),
        "mean": lambda values, attribute=None: _of_all(statistics.fmean, _numbers(values, "mean", attribute)),
        "median": lambda values, attribute=None: _of_all(statistics.median, _numbers(values, "median", attribute)),
        "metric": metric,
        "metric_by": metric_by,
        "min": _extreme("min", min, harmless=Side.AT_LEAST),
        "parse": _parse,
        "percentile": _percentile,
        "random": _random,
        "round": _round,
        "seconds": _seconds,
        "string": to_text,
        "sum": _sum,
        "tojson": to_json,
        "values": lambda value: list(_mapping(value).values()),
        "windows": stretches.windows,
        "zip": _zip,
    }
    tests: dict[str, Any] = jinja.tests
    tests |= {word: operators.COMPARISONS[name] for word, name in _COMPARING.items()}
    tests["search"] = lambda text, pattern: Pattern(pattern).is_in(present(text))
    return jinja


JINJA = _environment()
FUNCTIONS: dict[str, Callable[..., object]] = {"payload": _payload, "range": _range, "dict": dict}
TEXT_METHODS = frozenset(
    {"count", "endswith", "find", "lower", "lstrip", "removeprefix", "removesuffix", "replace"}
    | {"rsplit", "rstrip", "split", "splitlines", "startswith", "strip", "upper", "zfill"}
)
MAPPING_METHODS = frozenset({"get", "items", "keys", "values"})
