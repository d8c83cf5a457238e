"""What early run folders did not write down, guessed from what they did. No run of today's comes here."""

from collections.abc import Mapping

from runner.expr.bounds import Side
from runner.results.records import Cell


def guessed_bound(value: object, steps: Mapping[str, Mapping[str, object]]) -> Side | None:
    """A value with no word on its bound is taken for one if it equals the rate of a search that ended early."""
    for step in steps.values():
        if step.get("max_rate") and step["max_rate"] == value and step.get("limited_by") != "server":
            return Side.AT_LEAST
    return None


def guessed_reason_is_check(cell: Cell) -> bool:
    """By the words that those runs wrote, which stay as they are here when today's change."""
    endings = {"fail": "failed", "no_data": "had no data", "gap_closed": "holds, so its known gap is closed"}
    return any(
        cell.reason == f"the {'gate' if check.gate else 'check'} `{check.name}` {endings[check.verdict]}"
        for check in cell.checks
        if check.failed
    )
