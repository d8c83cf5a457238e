"""Reading, comparing and arithmetic, stricter than Python's so that no mistake comes out true."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from runner.expr import limits, proofs
from runner.expr.bounds import BOUNDS, after_arithmetic
from runner.expr.errors import BeyondLimit, ExprError, NoData, suggest
from runner.expr.values import Missing, Partial, brief, is_list, is_number, kind, present, to_text


def read(value: object, key: object) -> object:
    """`value.key` and `value[key]` alike. Never an attribute, so `x.items` is the key `items`."""
    if type(value) is dict and type(key) is str and key in value:  # the usual case, which a load meets for each reply
        return value[key]
    if isinstance(value, Missing):
        return value
    present(key, "a key")
    if isinstance(value, Mapping):
        if key in value:
            return value[key]
        if to_text(key) in value:  # YAML and JSON keys are text, also when they spell numbers
            return value[to_text(key)]
        if isinstance(value, Partial) and value.lacking:
            return value.absent()
        return Missing(f"there is no key {brief(key)}{suggest(str(key), value)}")
    if value is None:
        return Missing(f"{brief(key)} was read from null")
    if isinstance(key, int) and (is_list(value) or isinstance(value, str | bytes)):
        try:
            return value[key]
        except IndexError:
            return Missing(f"there is no item {key} among {len(value)}")
    if isinstance(key, str) and key in getattr(value, "_fields", ()):  # the rows of `groupby`
        return getattr(value, key)
    hint = {"text": ": give it a `parse`", "a list": ": pick an item with [0], or use `map(attribute=…)`"}
    raise ExprError(f"cannot read {brief(key)} from {kind(value)}{hint.get(kind(value), '')}")


def _alike(left: object, right: object) -> None:
    if kind(present(left)) != kind(present(right)):
        hint = ": convert the text with `| float`" if {kind(left), kind(right)} == {"text", "a number"} else ""
        raise ExprError(f"cannot compare {kind(left)} ({brief(left)}) with {kind(right)} ({brief(right)}){hint}")


def _comparison(compare: Callable[..., object]) -> Callable[[object, object], bool]:
    def strict(left: object, right: Any) -> bool:
        if type(left) is type(right) and type(left) in (str, int):
            return bool(compare(left, right))
        _alike(left, right)
        if is_list(left):
            left, right = list(left), list(right)
        return bool(compare(left, right))

    return strict


def contains(item: object, container: Any) -> bool:
    present(item)
    present(container)
    if isinstance(container, Partial) and container.lacking:
        container.absent().fail()
    if isinstance(container, Mapping):
        return item in container or to_text(item) in container
    if is_list(container):
        if item in container:
            return True
        known = [other for other in container if other is not None]
        if container and all(kind(other) != kind(item) for other in known):
            _alike(item, known[0] if known else None)
        return False
    _alike(item, container)
    return item in container


COMPARISONS: dict[str, Callable[[object, object], bool]] = {
    "eq": _comparison(operator.eq),
    "ne": _comparison(operator.ne),
    "lt": _comparison(operator.lt),
    "lteq": _comparison(operator.le),
    "gt": _comparison(operator.gt),
    "gteq": _comparison(operator.ge),
    "in": contains,
    "notin": lambda item, container: not contains(item, container),
}

_ARITHMETIC: dict[str, Callable[[object, object], object]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_GROWING = frozenset({"*", "**", "%"})


def calculate(sign: str, left: Any, right: Any) -> object:
    present(left)
    present(right)
    if sign in _GROWING:
        _require_modest(sign, left, right)
    try:
        result = _ARITHMETIC[sign](left, right)
    except ZeroDivisionError:
        raise NoData(f"{brief(left)} {sign} 0 has no value") from None
    except TypeError:
        hint = ": join text with ~, or convert it with `| float`" if "text" in (kind(left), kind(right)) else ""
        raise ExprError(f"cannot compute {kind(left)} {sign} {kind(right)}{hint}") from None
    if isinstance(result, complex):
        raise NoData(f"{left} ** {right} has no value")
    if (type(left) in BOUNDS or type(right) in BOUNDS) and is_number(result):
        return after_arithmetic(sign, left, right, result)
    if sign in _GROWING and not is_number(result):  # a format, or a repetition
        proofs.require_exact(proofs.leaves(right) if sign == "%" else [left, right])
    return result


def _require_modest(sign: str, left: Any, right: Any) -> None:
    """Refuse a product, a power or a `%` format that would fill the memory."""
    if isinstance(left, int) and isinstance(right, int):
        if sign != "%" and _bits(sign, left, right) > limits.MAX_BITS:
            raise BeyondLimit(f"{brief(left)} {sign} {brief(right)} is beyond the limit of {limits.MAX_BITS:,} bits")
    elif sign == "%" and isinstance(left, str | bytes):
        if isinstance(right, Mapping):
            limits.require_narrow_fields(left, values=right)
        else:
            limits.require_narrow_fields(left, *(right if isinstance(right, tuple) else [right]))
    elif sign == "*" and is_number(left) != is_number(right):
        count, items = (left, right) if is_number(left) else (right, left)
        if isinstance(items, str) and items.replace(".", "", 1).strip().isdigit() and len(items) > 1:
            raise ExprError(f"cannot multiply the text {brief(items)}: convert it with `| float`")
        if not isinstance(items, bool):
            limits.require_count(max(count, 0) * len(items), f"the length of {kind(items)} repeated {count:,} times")
            limits.require_size(count * limits.size_of(items), f"{kind(items)} repeated {count:,} times")


def _bits(sign: str, left: int, right: int) -> int:
    return left.bit_length() + right.bit_length() if sign == "*" else left.bit_length() * abs(right)
