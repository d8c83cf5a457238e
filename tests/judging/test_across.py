"""`report.compare` against another run, or along an axis."""

import pytest

from runner.judging.across import judge_across
from runner.judging.assertions import Given
from runner.results.records import Check, Results
from runner.spec.problems import BadInput
from tests.judging.results import cells_of

NOTHING = Given([], {}, {})
FAST, SLOW = [1, 1, 1], [2, 2, 2]


def run_of(*rows, layer=None, **settings):
    cells = [cell for n, samples in enumerate(rows, 1) for cell in cells_of(samples, n=n)]
    return Results(cells=cells, layer=layer, report={"compare": {"run": "earlier", **settings}})


def verdicts(results, baseline=None, only=None):
    checks, comparisons = judge_across(results, NOTHING, baseline, only)
    return [check.verdict for check in checks], len(comparisons)


def test_a_run_is_held_against_its_baseline():
    assert verdicts(run_of(FAST, fail_on="worse", layer="real"), run_of(FAST, layer="real")) == (["pass"], 1)
    assert verdicts(run_of(SLOW, fail_on="worse"), run_of(FAST)) == (["fail"], 1)


def test_without_fail_on_it_is_only_compared():
    assert verdicts(run_of(SLOW), run_of(FAST)) == ([], 1)
    assert verdicts(run_of(SLOW, run="")) == ([], 0)


@pytest.mark.parametrize(
    ("baseline", "reason"),
    [
        (None, "the run of `report.compare.run` was not given"),
        (BadInput("it has no journal"), "it has no journal"),
        (
            run_of(FAST, layer="real"),
            "the baseline has the layer 'real' and the other run has no layer: two layers are never compared",
        ),
    ],
)
def test_a_baseline_that_cannot_be_used_is_no_data(baseline, reason):
    check = Check("report.compare", "report.compare", "no_data", reason=reason)
    assert judge_across(run_of(FAST), NOTHING, baseline) == ([check], [])


@pytest.mark.parametrize(
    ("only", "expected"),
    [
        (None, (["fail"], 2)),
        ({"n": ["1", "2"]}, (["fail"], 2)),
        ({"other": ["1"]}, (["fail"], 2)),
        ({"n": ["1"]}, (["pass"], 1)),
    ],
)
def test_a_row_of_the_baseline_is_missed_unless_only_left_it_out(only, expected):
    assert verdicts(run_of(FAST, fail_on="worse"), run_of(FAST, FAST), only) == expected


@pytest.mark.parametrize(("settings", "verdict"), [({}, "fail"), ({"baseline": "2"}, "pass")])
def test_along_an_axis_the_baseline_is_the_first_value_unless_one_is_named(settings, verdict):
    results = run_of(FAST, SLOW)
    results.report = {"compare": {"axis": "n", "fail_on": "worse", **settings}}
    assert verdicts(results) == ([verdict], 1)
