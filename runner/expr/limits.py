"""How large a computed value may be. What would grow beyond that is refused before it is made."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from runner.expr.deadline import check_time
from runner.expr.errors import BeyondLimit

T = TypeVar("T")

MAX_ITEMS = 10_000_000
MAX_SIZE = 2**29  # characters, bytes and items together
MAX_BITS = 4096
MAX_DECIMALS = 400
MAX_DEPTH = 100
MAX_LAID_OUT = 200_000  # the filters that lay text out take quadratic time


def paced(items: Iterable[T]) -> Iterator[T]:
    """The items, with a look at the deadline now and then."""
    rest = iter(items)
    while batch := list(itertools.islice(rest, 4096)):
        check_time()
        yield from batch


def size_of(value: object) -> int:
    """The characters, bytes and items that `value` has once it is written out."""
    return _size(value, {}, 0)


def _size(value: object, known: dict[int, int], depth: int) -> int:
    if isinstance(value, str | bytes):
        return len(value) + 1
    if not isinstance(value, dict | list | tuple):
        return 1
    if depth > MAX_DEPTH:
        raise BeyondLimit(f"a value is beyond the limit of {MAX_DEPTH} levels of nesting")
    if id(value) not in known:  # one list may stand in another many times
        # The plain types' own iterators, since measuring a value is not reading it.
        parts = [*dict.keys(value), *dict.values(value)] if isinstance(value, dict) else _members(value)
        known[id(value)] = 1 + sum(_size(part, known, depth + 1) for part in paced(parts))
    return known[id(value)]


def _members(items: list[object] | tuple[object, ...]) -> Iterator[object]:
    return list.__iter__(items) if isinstance(items, list) else iter(items)


def require_size(size: float, what: str) -> None:
    if size > MAX_SIZE:
        raise BeyondLimit(f"{what} would be beyond the limit of {MAX_SIZE // 2**20} MiB for a value")


def require_count(count: object, what: str) -> None:
    if isinstance(count, int | float) and abs(count) > MAX_ITEMS:
        raise BeyondLimit(f"{what} is beyond the limit of {MAX_ITEMS:,}")


def _padding(text: object, width: object = 0) -> None:
    require_count(width, "a width")


def _indent(s: object, width: object = 4, first: bool = False, blank: bool = False) -> None:
    each = len(width) if isinstance(width, str) else width
    require_count(each, "an indent")
    if isinstance(s, str) and isinstance(each, int):
        require_size(len(s.splitlines()) * each, "the indented text")


def _replace(s: object, old: object, new: object, count: object = None) -> None:
    if len(str(new)) > len(str(old)):
        found = str(s).count(str(old))
        times = min(found, count) if isinstance(count, int) and count >= 0 else found
        require_size(times * len(str(new)), "the replaced text")


def require_narrow_fields(pattern: object, *values: object, **named: object) -> None:
    """For `%` and `format`, in which `%1000000000d` is a gigabyte."""
    fields = re.findall(r"%[^a-zA-Z%(]*|\)[-+ #0-9.*]*", str(pattern))
    widths = [float(digits) for field in fields if "%" in str(pattern) for digits in re.findall("[0-9]+", field)]
    if any("*" in field for field in fields):
        widths += [abs(value) for value in values if isinstance(value, int)]
    require_count(sum(widths), "the width of the fields")
    require_size(len(fields) * size_of(named), "the formatted text")


def _round(value: object, precision: object = 0, method: object = None) -> None:
    if isinstance(precision, int | float) and abs(precision) > MAX_DECIMALS:
        raise BeyondLimit(f"the precision of `round` is beyond the limit of {MAX_DECIMALS} digits")


def _batch(value: object, linecount: object, fill_with: object = None) -> None:
    if fill_with is not None and isinstance(linecount, int):
        require_count(linecount, "a batch")
        require_size(linecount * size_of(fill_with), "a batch")


def _slice(value: object, slices: object, fill_with: object = None) -> None:
    require_count(slices, "the number of slices")


def _tojson(value: object, indent: object = None) -> None:
    if indent:
        each = len(indent) if isinstance(indent, str) else indent
        require_size(size_of(value) * each if isinstance(each, int) else 0, "the indented JSON")


def _laid_out(*values: object, **named: object) -> None:
    size = size_of([values, named])
    if size > MAX_LAID_OUT:
        raise BeyondLimit(f"laying out {size:,} characters is beyond the limit of {MAX_LAID_OUT:,}")
    require_size(size_of(values[0]) * size_of([values[1:], named]), "the text")


# The filters and methods whose result can be far larger than what they are given. Each guard takes their arguments.
GUARDS: Mapping[str, Callable[..., object]] = {
    "batch": _batch,
    "center": _padding,
    "format": require_narrow_fields,
    "indent": _indent,
    "pprint": _laid_out,
    "replace": _replace,
    "round": _round,
    "slice": _slice,
    "tojson": _tojson,
    "urlize": _laid_out,
    "wordwrap": _laid_out,
    "zfill": _padding,
}
