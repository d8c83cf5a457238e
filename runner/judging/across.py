"""`report.compare` and `report.assert`: the judging across a finished run's cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from runner.judging import gate
from runner.judging.assertions import Given, check_pairs, check_rows
from runner.judging.compare import Rules, compare
from runner.judging.pairs import Pair, pairs_across, pairs_along, require_one_layer
from runner.judging.rows import label, rows_of
from runner.results.comparisons import ComparisonRecord, Labels
from runner.results.records import Check, Results
from runner.results.settings import CompareSettings, cut_short
from runner.spec.problems import BadInput

Only = Mapping[str, Sequence[str]]
Baseline = Results | BadInput | None  # the run that `report.compare.run` names, or why it could not be read


def judge_across(
    results: Results, given: Given, baseline: Baseline = None, only: Only | None = None
) -> tuple[list[Check], list[ComparisonRecord]]:
    """The checks of `fail_on` and `report.assert`, and the comparisons.

    `only` is `--only`: the rows that it left out are not missed.
    """
    settings = results.report.get("compare")
    if not settings:
        return check_rows(rows_of(results), given), []
    fail_on = settings.get("fail_on", "never")
    if settings.get("run") == "":
        return [*gate.without_baseline(fail_on), *check_rows(rows_of(results), given)], []
    try:
        pairs = _pairs(results, settings, baseline)
    except BadInput as error:
        return [Check("report.compare", "report.compare", "no_data", reason=str(error))], []
    pairs = [pair for pair in pairs if pair.row.repetitions or _is_wanted(pair.row.matrix, only or {})]
    rules = Rules.of(settings)
    comparisons = compare(pairs, rules)
    cells = results.cells + (baseline.cells if isinstance(baseline, Results) else [])
    checks = [*gate.as_checks(fail_on, comparisons, cells, rules), *check_pairs(pairs, given)]
    return checks, [comparison.record() for comparison in comparisons]


def is_settled(results: Results, repetitions: int) -> bool:
    """Whether a run that may stop early can do so, now that it has made this many whole repetitions."""
    settings = results.report.get("compare", {})
    if "repetitions" not in settings or repetitions < settings["repetitions"]["min"]:
        return False
    so_far = replace(results, planned=cut_short(results.planned, repetitions))
    comparisons = compare(_pairs(so_far, settings, None), Rules.of(settings))
    return bool(comparisons) and all(each.verdict != "inconclusive" for each in comparisons)


def _is_wanted(matrix: Labels, only: Only) -> bool:
    return all(label(value) in only[axis] for axis, value in matrix.items() if axis in only)


def _pairs(results: Results, settings: CompareSettings, baseline: Baseline) -> list[Pair]:
    if "axis" in settings:
        return pairs_along(rows_of(results), settings["axis"], settings.get("baseline"))
    if not isinstance(baseline, Results):
        raise baseline or BadInput("the run of `report.compare.run` was not given")
    require_one_layer(baseline, results.layer)
    return pairs_across(rows_of(results), baseline)
