import pytest

from runner.expr.bounds import Bound, Side, side_of
from runner.judging.rows import absence, key_of, matrix_label, rows_of
from runner.results.records import Results
from tests.judging.results import INF, cells_of, row_of

LEAST, MOST, UNKNOWN = Side.AT_LEAST, Side.AT_MOST, Side.UNKNOWN


@pytest.mark.parametrize(
    ("samples", "median"),
    [
        ([1, 2, 90], 2),
        ([0, 0], 0),
        ([1, INF, INF], INF),
        ([1, 3, INF], 3),
        ([1, -INF, -INF], -INF),
        ([INF, -INF], None),
        ([1, None, None], None),
        ([1, "error", "invalid"], None),
        ([1, 3, None, None], 2),
        ([1, 3, None, None, "dnf"], None),
        ([1, "interrupted", "interrupted"], 1),
        ([1, "text", 1], None),
        ([None], None),
        (["v1", "v1", None], "v1"),
        (["v1"], "v1"),
        (["v1", "v2"], None),
        ([True, None, None], None),
    ],
)
def test_bad_repetitions_do_not_drop_out_of_a_median(samples, median):
    assert row_of(samples).medians == ({} if median is None else {"t_s": median})


def test_a_run_that_is_still_going_has_a_median():
    measure = row_of([4], planned=5).value("t_s")
    assert (measure.median, measure.absent) == (4, {"not run": 4})


def test_no_value_at_all_is_not_sparse():
    assert not row_of([None, None]).value("t_s").is_sparse()


@pytest.mark.parametrize(
    ("samples", "median", "side"),
    [
        ([Bound(5)] * 3, 5, LEAST),
        ([Bound(1), 5, 9], 5, LEAST),
        ([1, 5, Bound(9)], 5, None),
        ([Bound(5), 5, 5], 5, None),
        ([5, Bound(5), 5], 5, None),
        ([4, Bound(6)], 5, LEAST),
        ([1, 5, Bound(9, MOST)], 5, MOST),
        ([Bound(1, MOST), 5, 9], 5, None),
        ([Bound(1), 5, Bound(9, MOST)], 5, UNKNOWN),
        ([Bound(5, UNKNOWN)], 5, UNKNOWN),
        ([Bound(5, UNKNOWN), INF], INF, None),
        ([Bound(5), -INF], -INF, None),
    ],
)
def test_a_median_is_a_bound_when_a_bound_could_move_it(samples, median, side):
    found = row_of(samples).medians["t_s"]
    assert (found, side_of(found)) == (median, side)


def test_only_cells_that_measured_give_numbers():
    row = row_of([1, 2, 3, 4, 5, 6, 7, None, None, None], planned=11)
    statuses = ["passed", "failed", "dnf", "dnf", "invalid", "error", "interrupted", "passed", "failed", "passed"]
    for cell, status in zip(row.cells, statuses, strict=True):
        cell.status = status
    row.cells[3].dnf_values = ["t_s"]
    measure = row.value("t_s")
    assert measure.numbers == {1: 1, 2: 2, 3: 3}
    assert absence(measure.absent) == "1 DNF, 1 INVALID, 1 ERROR, 1 interrupted, 3 no data, 1 not run"
    assert absence({"DNF": 3}) == "DNF"


def test_rows_come_in_the_planned_order_with_those_that_never_ran():
    planned = [{"matrix": {"n": 2}, "repetitions": 3}, {"matrix": {"n": 1}, "repetitions": 3}]
    rows = rows_of(Results(planned=planned, cells=cells_of([1], n=1) + cells_of([1, 2], n=7)))
    assert [(row.label, row.repetitions, len(row.cells)) for row in rows] == [
        ("n=2", 3, 0),
        ("n=1", 3, 1),
        ("n=7", 2, 2),
    ]
    assert rows[2].value("t_s").absent == {}


def test_a_row_is_known_by_its_labels_in_any_order():
    assert key_of({"a": 1, "b": None}) == key_of({"b": "null", "a": "1"}) != key_of({"a": 2, "b": None})
    assert matrix_label({"a": True, "b": None}) == "a=true, b=null"
