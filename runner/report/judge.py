"""`report.compare` and `report.assert`, applied to a finished run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from runner.expr import bare
from runner.report.compare import Pair, Rules, compare, obstacle, pairs_across, pairs_along
from runner.report.rows import Row, rows_of
from runner.report.stored import BASELINE, read_stored, require_one_layer
from runner.results import checks
from runner.results.folder import RunFolder
from runner.results.records import Check, Results
from runner.spec.problems import BadInput

Matrix = Mapping[str, Any]


def judge(
    results: Results, run: RunFolder, whole: Callable[[Matrix], Matrix] = dict
) -> tuple[list[Check], list[dict[str, Any]]]:
    """The checks of `report.assert`, and the comparisons. `whole` gives a row's matrix values from their labels."""
    settings, assertions = results.report.get("compare"), results.report.get("assert", [])
    if not settings and not assertions:
        return [], []
    rows = rows_of(results)
    if not settings or settings.get("run") == "":
        return [_check(each, results, row, whole(row.matrix), None) for row in rows for each in assertions], []
    try:
        pairs = _pairs(results, rows, settings, run)
    except BadInput as error:
        return [Check("report.compare", "report.compare", "no_data", reason=str(error))], []
    found = [
        _check(each, results, pair.row, whole(pair.row.matrix), pair.baseline) for pair in pairs for each in assertions
    ]
    if not pairs:
        found = [_without_data(each, {}, "no row was run beside the baseline") for each in assertions]
    return found, [vars(comparison) for comparison in compare(pairs, Rules.of(settings))]


def _pairs(results: Results, rows: Sequence[Row], settings: Mapping[str, Any], run: RunFolder) -> list[Pair]:
    if "axis" in settings:
        return pairs_along(rows, settings["axis"], settings.get("baseline"))
    earlier = read_stored(run.path / BASELINE)
    require_one_layer(earlier, results.layer)
    return pairs_across(rows, earlier)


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
