"""Numbers that are only a bound, such as the rate of a search that never reached the server's limit."""

from enum import StrEnum
from typing import Self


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


def side_of(value: object) -> Side | None:
    """None for an exact value."""
    return value.side if isinstance(value, Bound) else None
