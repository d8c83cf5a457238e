from dataclasses import replace

import pytest

from runner.judging.across import judge_across
from runner.judging.assertions import Given
from runner.judging.compare import Rules
from runner.judging.gate import how_far, judge_runs, objections
from runner.results.records import Results
from runner.spec.problems import BadInput
from tests.judging.results import along, cells_of

STEADY = [1, 1, 1]


def run_of(first, second=STEADY, name="t_s", **fields):
    return Results(cells=cells_of(first, name, n=1) + cells_of(second, name, n=2), **fields)


@pytest.mark.parametrize(
    ("samples", "passed"), [(STEADY, True), ([0.5] * 3, True), ([2] * 3, False), (["dnf"] * 3, False), ([], False)]
)
def test_one_row_that_regressed_fails_the_gate(samples, passed):
    gate = judge_runs(run_of(STEADY), run_of(samples), Rules())
    assert (gate.passed, gate.blind, len(gate.comparisons)) == (passed, False, 2)
    assert [each.matrix for each in gate.regressions] == ([] if passed else [{"n": 1}])


@pytest.mark.parametrize("run", [run_of([1], [1]), Results()], ids=["too few", "no values"])
def test_a_gate_that_could_judge_nothing_fails(run):
    gate = judge_runs(run, run, Rules(values=["t_s"]))
    assert (gate.passed, gate.blind, gate.regressions) == (False, True, [])


@pytest.mark.parametrize("rules", [Rules(values=["pull_s"]), Rules(better={"pull_s": "lower"})])
def test_a_value_that_neither_run_has_is_refused(rules):
    pushing, pulling = run_of(STEADY, name="push_s"), run_of(STEADY, name="pull_s")
    with pytest.raises(BadInput, match="neither run recorded a value 'pull_s'.*push_s"):
        judge_runs(pushing, pushing, rules)
    assert judge_runs(pulling, pushing, rules).regressions


def test_two_layers_are_never_compared():
    assert judge_runs(run_of(STEADY, layer="real"), run_of(STEADY, layer="real"), Rules()).passed
    with pytest.raises(BadInput, match="two layers"):
        judge_runs(run_of(STEADY, layer="real"), run_of(STEADY, layer="synthetic"), Rules())


NOISY = [1, 2, 0.5]


def checks_of(before, after, fail_on="worse", other=STEADY, **settings):
    cells = cells_of(before, n=1, build="a") + cells_of(after, n=1, build="b")
    cells += cells_of(other, n=2, build="a") + cells_of(other, n=2, build="b")
    report = {"compare": {"axis": "build", "fail_on": fail_on, **settings}}
    return judge_across(Results(cells=cells, report=report), Given([], {}, {}))[0]


@pytest.mark.parametrize("other", [STEADY, [1]])
@pytest.mark.parametrize("before", [STEADY, [1], ["dnf"] * 3])
@pytest.mark.parametrize("after", [STEADY, NOISY, [0.5] * 3, [2] * 3, [2], ["dnf"] * 3, ["invalid"] * 3, [None] * 3])
def test_fail_on_worse_fails_exactly_when_compare_would(before, after, other):
    gate = judge_runs(run_of(before, other), run_of(after, other), Rules())
    (check,) = checks_of(before, after, other=other)
    assert check.verdict != "skipped"
    assert check.failed == (not gate.passed)


def test_unproven_also_fails_what_is_inconclusive():
    (lenient,), (strict,) = checks_of(STEADY, NOISY), checks_of(STEADY, NOISY, "unproven")
    assert (lenient.verdict, lenient.observed) == ("pass", {"comparisons": 2, "inconclusive": 1})
    assert (strict.verdict, strict.failed) == ("no_data", True)
    assert strict.reason.startswith("t_s [n=1, build=b] is inconclusive")
    assert checks_of(STEADY, [0.5] * 3, "unproven")[0].verdict == "pass"
    assert checks_of(STEADY, [2] * 3, "unproven")[0].verdict == "fail"
    assert checks_of(STEADY, [2] * 3, "never") == []


def test_a_named_value_that_no_cell_recorded_fails_the_gate():
    (check,) = checks_of(STEADY, STEADY, values=["t_s", "other_s"])
    assert (check.verdict, check.reason) == ("no_data", "no cell recorded other_s")


def test_without_a_baseline_the_gate_is_skipped_and_not_passed():
    results = run_of(STEADY, report={"compare": {"run": "", "fail_on": "worse"}})
    assert [check.verdict for check in judge_across(results, Given([], {}, {}))[0]] == ["skipped"]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (1, 4.8, "4.8 times as high"),
        (1, 1.12, "up 12%"),
        (1, 1.031, "up 3.1%"),
        (1, 0.75, "down 25%"),
        (1, 0.0001, "down 99.99%"),
        (0, 3, "up by 3"),
        (2, -1, "down by 3"),
    ],
)
def test_how_far_a_value_moved(before, after, words):
    assert how_far(along([before] * 3, [after] * 3)) == words


def two_values(before, after, name, steady_name, **rules):
    """The check of a run with a steady value beside `name`, which must agree with `runner compare`."""
    sides = [cells_of(before, name, build="a"), cells_of(after, name, build="b")]
    for cell in sides[0] + sides[1]:
        cell.values[steady_name] = 100
    report = {"compare": {"axis": "build", "fail_on": "worse", **rules}}
    (check,) = judge_across(Results(cells=sides[0] + sides[1], report=report), Given([], {}, {}))[0]
    runs = [Results(cells=[replace(cell, matrix={}) for cell in cells]) for cells in sides]
    assert judge_runs(*runs, Rules.of(rules)).passed == (not check.failed)
    return check


def test_a_steady_value_without_a_direction_does_not_vouch_for_one_that_changed():
    assert "no value could be judged" in two_values(STEADY, [5] * 3, "time", "items").reason
    assert not two_values(STEADY, STEADY, "time", "items").failed
    assert not two_values(STEADY, [5] * 3, "items", "size_bytes").failed


@pytest.mark.parametrize("rules", [{}, {"values": ["t_s", "size_bytes"]}])
def test_a_number_that_was_recorded_as_text_fails_the_gate(rules):
    assert "t_s is text" in two_values(["1\n"] * 3, ["5\n"] * 3, "t_s", "size_bytes", **rules).reason


def test_text_that_is_not_meant_to_be_judged_passes():
    assert not two_values(["1.1"] * 3, ["1.2"] * 3, "version", "size_bytes").failed
    assert not two_values(["low"] * 3, ["low"] * 3, "latency", "size_bytes").failed
    assert not two_values(["1"] * 3, ["5"] * 3, "t_s", "size_bytes", values=["size_bytes"]).failed


def test_a_named_value_that_is_never_a_number_fails_the_gate():
    check = two_values([None] * 3, [None] * 3, "t_s", "size_bytes", values=["t_s", "size_bytes"])
    assert check.reason == "no cell recorded a number for t_s"


@pytest.mark.parametrize(
    ("before", "after", "settings"),
    [
        ([1, 1, 1, 1, None, None], [None, None, 50, 50, 50, 50], {}),
        ([1] * 8, [50, None] * 4, {"repetitions": {"min": 5, "max": 8}}),
    ],
)
def test_a_row_that_lost_the_pairs_for_an_interval_fails_the_gate(before, after, settings):
    (check,) = checks_of(before, after, other=[1] * 8, **settings)
    assert check.verdict == "fail"
    assert "too few of its repetitions gave a number" in check.reason


def test_the_largest_regression_is_the_first_objection():
    gate = judge_runs(run_of(STEADY), run_of([1.1] * 3, [5] * 3), Rules())
    assert list(objections(gate, how_far)) == ["t_s [n=2] is worse: 5.0 times as high", "t_s [n=1] is worse: up 10%"]
