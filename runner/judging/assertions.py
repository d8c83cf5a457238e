"""`report.assert`: checks on the medians of each row."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from runner.expr import bare
from runner.judging.compare import Pair, obstacle
from runner.judging.rows import Row, rows_of
from runner.results import checks
from runner.results.records import Check, Results

Matrix = Mapping[str, Any]


def check_rows(results: Results, whole: Callable[[Matrix], Matrix]) -> list[Check]:
    """Where nothing is compared. `whole` gives a row's matrix values from their labels."""
    assertions = results.report.get("assert", [])
    return [_check(each, results, row, whole(row.matrix), None) for row in rows_of(results) for each in assertions]


def check_pairs(results: Results, pairs: Sequence[Pair], whole: Callable[[Matrix], Matrix]) -> list[Check]:
    """Each row that is compared, with its baseline."""
    assertions = results.report.get("assert", [])
    if not pairs:
        return [_without_data(each, {}, "no row was run beside the baseline") for each in assertions]
    return [
        _check(each, results, pair.row, whole(pair.row.matrix), pair.baseline) for pair in pairs for each in assertions
    ]


def _check(assertion: Mapping[str, Any], results: Results, row: Row, matrix: Matrix, baseline: Row | None) -> Check:
    thresholds = {name: threshold["value"] for name, threshold in results.thresholds.items()}
    scope = {"params": results.params, "thresholds": thresholds, "matrix": matrix, "row": row.medians}
    if baseline:
        scope["baseline"] = baseline.medians
    # Decided here and not by the expression, which `or` and `default` could carry past a missing number.
    if not baseline and any(path[0] == "baseline" for path in bare(assertion["that"]).paths):
        check = checks.unjudged(assertion, scope)
        check.reason = "there is no baseline: `report.compare.run` is empty"
    elif why := obstacle(row):
        check = _without_data(assertion, scope, f"the row {why}")
    elif baseline and (why := obstacle(baseline)):
        check = _without_data(assertion, scope, f"the baseline {why}")
    else:
        check, _ = checks.judge(assertion, scope)
    check.where = assertion.get("where")
    if row.label:
        check.name = f"{check.name} [{row.label}]"
    return check


def _without_data(assertion: Mapping[str, Any], scope: Mapping[str, Any], reason: str) -> Check:
    check = checks.unjudged(assertion, scope)
    check.verdict, check.reason, check.where = "no_data", reason, assertion.get("where")
    return check
