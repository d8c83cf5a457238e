import pytest

from runner.judging.compare import Rules
from runner.judging.gate import judge_runs
from runner.results.records import Results
from runner.spec.problems import BadInput
from tests.judging.results import cells_of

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
