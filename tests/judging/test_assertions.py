from dataclasses import replace

import pytest

from runner.expr.bounds import Bound, side_of
from runner.judging.assertions import Given, check_pairs, check_rows
from runner.judging.pairs import pairs_across
from runner.judging.rows import rows_of
from runner.results.records import Results
from tests.judging.results import INF, cells_of


def run_with(cells, *assertions, **fields):
    return Results(
        cells=cells, report={"assert": [{"that": each, "where": "a.yaml:7"} for each in assertions]}, **fields
    )


def alone(results):
    return check_rows(rows_of(results), Given.stored_in(results))


def against(earlier, cells, *assertions):
    results = run_with(cells, *assertions)
    return check_pairs(pairs_across(rows_of(results), Results(cells=earlier)), Given.stored_in(results))


@pytest.mark.parametrize(
    ("samples", "verdict", "read"),
    [
        ([1, 1, INF], "pass", 1),
        ([1, INF, INF], "fail", "infinity"),
        ([-INF], "pass", "-infinity"),
        ([2.5], "fail", 2.5),
    ],
)
def test_infinity_counts_as_large(samples, verdict, read):
    (check,) = alone(run_with(cells_of(samples), "row.t_s < 2"))
    assert (check.name, check.verdict, check.observed, check.where) == (
        "row.t_s < 2",
        verdict,
        {"row.t_s": read},
        "a.yaml:7",
    )


@pytest.mark.parametrize(
    ("samples", "why"),
    [
        ([1, None, None], "gave t_s in under half of its repetitions"),
        ([1, "error", "error"], "gave a number in only 1 of 3 repetitions"),
        ([1, 1, "dnf"], "has a DNF"),
        (["invalid"], "gave no number (INVALID)"),
    ],
)
def test_no_default_carries_a_check_past_bad_repetitions(samples, why):
    that = "row.t_s | default(0) <= baseline.t_s | default(9)"
    (row,) = against(cells_of([1] * 3), cells_of(samples), that)
    (baseline,) = against(cells_of(samples), cells_of([1] * 3), that)
    assert (row.verdict, row.reason) == ("no_data", f"the row {why}")
    assert (baseline.verdict, baseline.reason) == ("no_data", f"the baseline {why}")


def test_a_sparse_value_spoils_only_the_checks_that_read_it():
    cells = cells_of([1, 1, 1])
    cells[0].values["rare_s"] = 1
    checks = alone(run_with(cells, "row.t_s < 2", "row.rare_s < 2"))
    assert [check.verdict for check in checks] == ["pass", "no_data"]


def test_a_check_reads_params_thresholds_and_whole_matrix_values():
    that = "row.t_s + params.p + thresholds.limit + matrix.size.n == 1111"
    results = run_with(cells_of([1], size="big"), that, params={"p": 10}, thresholds={"limit": {"value": 100}})
    pairs = pairs_across(rows_of(results), results)

    def whole(labels):
        return {"size": {"big": {"n": 1000}}[labels["size"]]}

    given = replace(Given.stored_in(results), matrix=whole)
    for (check,) in (check_rows(rows_of(results), given), check_pairs(pairs, given)):
        assert (check.name, check.verdict) == (f"{that} [size=big]", "pass")


def test_a_check_reads_a_bound_as_a_bound():
    (check,) = alone(run_with(cells_of([Bound(20)] * 3), "row.t_s > 10"))
    assert (check.verdict, side_of(check.observed["row.t_s"])) == ("pass", "at_least")


def test_a_row_that_only_the_baseline_has_fails_the_checks_that_read_the_baseline():
    earlier = cells_of([1], n=1) + cells_of([1], n=2) + cells_of(["dnf"], n=3)
    checks = against(earlier, cells_of([1], n=1), "row.t_s <= baseline.t_s", "row.t_s < 2")
    assert [(check.name, check.verdict, check.reason) for check in checks] == [
        ("row.t_s <= baseline.t_s [n=1]", "pass", None),
        ("row.t_s < 2 [n=1]", "pass", None),
        ("row.t_s <= baseline.t_s [n=2]", "no_data", "the row was not run"),
    ]


def test_without_a_baseline_its_checks_are_skipped():
    (check,) = alone(run_with(cells_of([1]), "row.t_s < baseline.t_s"))
    assert (check.verdict, check.reason) == ("skipped", "there is no baseline: `report.compare.run` is empty")


def test_a_baseline_alone_proves_nothing():
    (check,) = check_pairs([], Given.stored_in(run_with(cells_of([1]), "true")))
    assert (check.verdict, check.reason, check.where) == ("no_data", "no row was run beside the baseline", "a.yaml:7")


def test_a_run_without_assertions_has_no_checks():
    assert alone(Results(cells=cells_of([1]))) == check_pairs([], Given.stored_in(Results())) == []


def test_every_compared_row_is_checked():
    cells = cells_of([9], n=1) + cells_of([1], n=2)
    assert [check.verdict for check in against(cells, cells, "row.t_s < 2")] == ["fail", "pass"]


def test_a_sparse_document_is_no_data_in_its_parts_too():
    cells = cells_of([{"a": 1}, {"a": 1}, {"a": 1}], "doc")
    cells[0].values["rare"] = {"a": 9}
    checks = alone(run_with(cells, "row.doc == {'a': 1}", "row.rare.a | default(0) < 2"))
    assert [check.verdict for check in checks] == ["pass", "no_data"]


def test_a_check_that_is_not_judged_still_has_its_name():
    named = {"that": "row.t_s < baseline.t_s", "name": "size ${{ matrix.n }}"}
    results = Results(cells=cells_of(["dnf"], n=1), report={"assert": [named]})
    pairs = pairs_across(rows_of(results), Results(cells=cells_of([1], n=2)))
    checks = alone(results) + check_pairs(pairs, Given.stored_in(results))
    assert [check.name for check in checks] == ["size 1 [n=1]", "size 1 [n=1]", "size 2 [n=2]"]
