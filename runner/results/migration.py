"""What early run folders did not write down, worked out from what they did."""

from collections.abc import Mapping
from typing import Any

from runner.expr.bounds import Side


def guessed_bound(value: object, steps: Mapping[str, Mapping[str, Any]]) -> Side | None:
    """A value with no word on its bound is taken for one if it equals the rate of a search that ended early."""
    for step in steps.values():
        if step.get("max_rate") and step["max_rate"] == value and step.get("limited_by") != "server":
            return Side.AT_LEAST
    return None
