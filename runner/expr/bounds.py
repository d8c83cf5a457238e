"""Numbers that are only a bound, such as the rate of a search that never reached the server's limit."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self, TypeVar

T = TypeVar("T")


class Side(StrEnum):
    """Where the true value lies. `UNKNOWN` is what arithmetic leaves of two bounds that pull against each other."""

    AT_LEAST = "at_least"
    AT_MOST = "at_most"
    UNKNOWN = "unknown"


class Bound(float):
    """A number in every way, which also says that the true value lies to one `side` of it."""

    side: Side

    def __new__(cls, value: float, side: Side = Side.AT_LEAST) -> Self:
        self = super().__new__(cls, value)
        self.side = side
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[float, Side]]:
        return type(self), (float(self), self.side)


class WholeBound(int):
    """A Bound that can still stand where a whole number is needed."""

    side: Side

    def __new__(cls, value: int, side: Side) -> Self:
        self = super().__new__(cls, value)
        self.side = side
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[int, Side]]:
        return type(self), (int(self), self.side)


BOUNDS = (Bound, WholeBound)


def side_of(value: object) -> Side | None:
    """None for an exact value."""
    return value.side if isinstance(value, BOUNDS) else None


def bounded(number: T, sides: Iterable[Side | None]) -> T | float:
    """`number`, which rises with each of some inputs, as the bound that the `sides` of those make it."""
    found = {side for side in sides if side}
    if not found or isinstance(number, bool) or not isinstance(number, int | float):
        return number
    side = found.pop() if len(found) == 1 else Side.UNKNOWN
    return WholeBound(number, side) if isinstance(number, int) else Bound(number, side)


def _flipped(side: Side | None) -> Side | None:
    return {Side.AT_LEAST: Side.AT_MOST, Side.AT_MOST: Side.AT_LEAST}.get(side, side) if side else None


def _scaled(side: Side | None, factor: float) -> Side | None:
    """A negative factor or power turns a bound round."""
    return side if factor >= 0 else _flipped(side)


def after_arithmetic(sign: str, left: float, right: float, result: float) -> float:
    """`result` as the bound that it is when an operand is one."""
    first, second = side_of(left), side_of(right)
    if sign == "+":
        return bounded(result, [first, second])
    if sign == "-":
        return bounded(result, [first, _flipped(second)])
    if sign in ("*", "/", "//"):
        # The true value of a bound that points towards zero may have the other sign.
        crosses_zero = second is (Side.AT_MOST if right >= 0 else Side.AT_LEAST)
        if crosses_zero and (first or sign != "*"):
            return bounded(result, [Side.UNKNOWN])
        second = second if sign == "*" else _flipped(second)
        return bounded(result, [_scaled(first, right), _scaled(second, left)])
    if sign == "**" and first is Side.AT_LEAST and not second and left > 0:
        return bounded(result, [_scaled(first, right)])
    return bounded(result, [Side.UNKNOWN])


def proves_order(larger: object, smaller: object) -> bool:
    """Whether `larger`, which is not below `smaller` as it stands, stays so wherever their true values lie."""
    return side_of(larger) in (None, Side.AT_LEAST) and side_of(smaller) in (None, Side.AT_MOST)
