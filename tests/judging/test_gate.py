import pytest

from runner.judging.across import judge_across
from runner.judging.assertions import Given
from runner.judging.compare import Rules
from runner.judging.gate import how_far, judge_runs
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
