"""`report.assert`: checks on the medians of each row."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from runner.expr import Scope, bare
from runner.judging import checks
from runner.judging.pairs import Pair, obstacle
from runner.judging.rows import Row, value_names
from runner.results.comparisons import Labels
from runner.results.records import Check, Results
from runner.results.settings import RowAssertion


@dataclass(frozen=True)
class Given:
    """What `report.assert` is and reads, beside the rows. A live run has it as it was before secrets were masked.

    `matrix` gives a row's whole values from their labels.
    """

    assertions: Sequence[RowAssertion]
    params: Scope
    thresholds: Scope
    matrix: Callable[[Labels], Scope] = dict

    @classmethod
    def stored_in(cls, results: Results) -> "Given":
        thresholds = {name: threshold["value"] for name, threshold in results.thresholds.items()}
        return cls(results.report.get("assert", []), results.params, thresholds)

    def scope(self, row: Row) -> dict[str, object]:
        """A row that only the baseline has is not in this run's matrix, so its labels are all that is known of it."""
        matrix = self.matrix(row.matrix) if row.repetitions else row.matrix
        return {"params": self.params, "thresholds": self.thresholds, "matrix": matrix, "row": row.medians}


def check_rows(rows: Sequence[Row], given: Given) -> list[Check]:
    """Where nothing is compared."""
    return [_check(each, given, row, None) for row in rows for each in given.assertions]


def check_pairs(pairs: Sequence[Pair], given: Given) -> list[Check]:
    """Each row that is compared, with its baseline. A row that only the baseline has fails the checks that read it."""
    if not pairs:
        return [_without_data(each, {}, "no row was run beside the baseline") for each in given.assertions]
    found = []
    for pair in pairs:
        if pair.row.repetitions:
            found += [_check(each, given, pair.row, pair.baseline) for each in given.assertions]
        elif not obstacle(pair.baseline):
            relative = filter(_reads_baseline, given.assertions)
            found += [_check(each, given, pair.row, pair.baseline) for each in relative]
    return found


def _check(assertion: RowAssertion, given: Given, row: Row, baseline: Row | None) -> Check:
    sides, scope = {"row": row}, given.scope(row)
    if baseline:
        sides["baseline"], scope["baseline"] = baseline, baseline.medians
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


def _reads_baseline(assertion: RowAssertion) -> bool:
    return "baseline" in bare(assertion["that"]).names


def _lack(assertion: RowAssertion, sides: Mapping[str, Row]) -> str | None:
    """Why one of the sides has nothing for the assertion to judge."""
    paths = bare(assertion["that"]).paths
    for side, row in sides.items():
        if why := obstacle(row):
            return f"the {side} {why}"
        for name in value_names(row.cells):
            if any(path[:2] == (side, name) for path in paths) and row.value(name).is_sparse():
                return f"the {side} gave {name} in under half of its repetitions"
    return None


def _writable(value: object) -> object:
    """JSON would write an infinite median as null, which reads as if there were none."""
    return {math.inf: "infinity", -math.inf: "-infinity"}.get(value, value) if isinstance(value, float) else value


def _without_data(assertion: RowAssertion, scope: Scope, reason: str) -> Check:
    check = checks.unjudged(assertion, scope)
    check.verdict, check.reason, check.where = "no_data", reason, assertion.get("where")
    return check
