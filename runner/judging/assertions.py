"""`report.assert`: checks on the medians of each row."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from runner.expr import bare
from runner.expr.marks import Mark, MarkedDict
from runner.judging import checks
from runner.judging.pairs import Pair, obstacle
from runner.judging.rows import Row, rows_of, value_names
from runner.results.records import Check, Results

Matrix = Mapping[str, Any]

_COMPLAINTS = {"fail": "failed", "no_data": "had no data", "gap_closed": "holds, so its known gap is closed"}


def complaint(check: Check) -> str:
    """The reason of a cell that this check failed."""
    return f"the {'gate' if check.gate else 'check'} `{check.name}` {_COMPLAINTS[check.verdict]}"


def check_rows(results: Results, whole: Callable[[Matrix], Matrix]) -> list[Check]:
    """Where nothing is compared. `whole` gives a row's matrix values from their labels."""
    assertions = results.report.get("assert", [])
    return [_check(each, results, row, whole(row.matrix), None) for row in rows_of(results) for each in assertions]


def check_pairs(results: Results, pairs: Sequence[Pair], whole: Callable[[Matrix], Matrix]) -> list[Check]:
    """Each row that is compared, with its baseline. A row that only the baseline has fails the checks that read it."""
    assertions = results.report.get("assert", [])
    if not pairs:
        return [_without_data(each, {}, "no row was run beside the baseline") for each in assertions]
    found = []
    for pair in pairs:
        if pair.row.repetitions:
            found += [_check(each, results, pair.row, whole(pair.row.matrix), pair.baseline) for each in assertions]
        elif not obstacle(pair.baseline):
            relative = [each for each in assertions if _reads_baseline(each)]
            found += [_check(each, results, pair.row, pair.row.matrix, pair.baseline) for each in relative]
    return found


def _check(assertion: Mapping[str, Any], results: Results, row: Row, matrix: Matrix, baseline: Row | None) -> Check:
    thresholds = MarkedDict()
    for name, threshold in results.thresholds.items():
        thresholds.put(name, threshold["value"], threshold.get("marks", Mark.NONE))
    sides = {"row": row, "baseline": baseline} if baseline else {"row": row}
    scope = {"params": results.params, "thresholds": thresholds, "matrix": matrix}
    scope |= {name: side.medians for name, side in sides.items()}
    # Decided here and not by the expression, which `or` and `default` could carry past a missing number.
    if not baseline and _reads_baseline(assertion):
        check = checks.unjudged(assertion, scope)
        check.reason = "there is no baseline: `report.compare.run` is empty"
    elif why := _lack(assertion, sides):
        check = _without_data(assertion, scope, why)
    else:
        check, _ = checks.judge(assertion, scope)
    check.observed = {read: _writable(value) for read, value in check.observed.items()}
    check.where = assertion.get("where")
    if row.label:
        check.name = f"{check.name} [{row.label}]"
    return check


def _reads_baseline(assertion: Mapping[str, Any]) -> bool:
    return "baseline" in bare(assertion["that"]).names


def _lack(assertion: Mapping[str, Any], sides: Mapping[str, Row]) -> str | None:
    """Why one of the sides has nothing for the assertion to judge."""
    paths = bare(assertion["that"]).paths
    for side, row in sides.items():
        if why := obstacle(row):
            return f"the {side} {why}"
        for name in value_names(row.cells):
            if any(path[:2] == (side, name) for path in paths) and row.value(name).is_sparse():
                return f"the {side} gave {name} in under half of its repetitions"
    return None


def _writable(value: Any) -> Any:
    """JSON would write an infinite median as null, which reads as if there were none."""
    return {math.inf: "infinity", -math.inf: "-infinity"}.get(value, value) if isinstance(value, float) else value


def _without_data(assertion: Mapping[str, Any], scope: Mapping[str, Any], reason: str) -> Check:
    check = checks.unjudged(assertion, scope)
    check.verdict, check.reason, check.where = "no_data", reason, assertion.get("where")
    return check
