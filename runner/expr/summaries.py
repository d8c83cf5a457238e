"""A summary of many numbers, such as `latency_ms`, of which an expression may read any percentile."""

import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from runner.expr.errors import ExprError

KEPT = ("p50", "p75", "p90", "p95", "p99", "p999")  # the percentiles that are written down
_PERCENTILE = re.compile(r"p([0-9]{1,30})")


def percent_of(key: object) -> Fraction | None:
    """99.99 for `p9999`, and None for a key that is not like it. Raises ExprError if it could be misread."""
    if not (isinstance(key, str) and (found := _PERCENTILE.fullmatch(key))):
        return None
    digits = found[1]
    if len(digits) == 1:
        raise ExprError(f"a percentile has two digits, then decimals: for `{key}` write p0{digits} or p{digits}0")
    if digits[2:].endswith("0"):
        shorter = f"p{digits[:2]}{digits[2:].rstrip('0')}"
        advice = "for the highest, use `max`" if shorter == "p10" else f"write `{shorter}`"
        raise ExprError(f"`{key}` would be the percentile {digits[:2]}.{digits[2:]}: {advice}")
    return Fraction(int(digits), 10 ** (len(digits) - 2))


def percentiles_in(source: str) -> list[Fraction]:
    """The percentiles that the text of an expression spells out, beyond those that every summary lists."""
    keys = re.findall(r"\bp[0-9]{2}(?:[0-9]{0,27}[1-9])?\b", source)
    return sorted({percent for key in keys if key not in KEPT and (percent := percent_of(key)) is not None})


class Summary(dict[str, Any]):
    """It lists the usual `figures`. Any other percentile is computed when it is read, and is null without a sample.

    `as_text` gives the buckets behind it, for the run folder.
    """

    def __init__(
        self,
        figures: Mapping[str, object],
        percentile: Callable[[Fraction], object],
        as_text: Callable[[], str] | None = None,
    ) -> None:
        super().__init__(figures)
        self.percentile, self.as_text = percentile, as_text

    def __missing__(self, key: str) -> object:
        if (percent := percent_of(key)) is None:
            raise KeyError(key)
        return self.percentile(percent)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or percent_of(key) is not None

    def get(self, key: str, default: object = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401
