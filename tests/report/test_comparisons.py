import json
import math
import random

import pytest
from scipy import stats

from runner.judging import intervals
from runner.judging.compare import Rules, compare, pairs_across, pairs_along
from runner.judging.rows import rows_of
from runner.load.search import Bracket
from tests.report.runs import cell, run_of, series, with_step


def compared(before, after, name="push_s", **rules):
    rows = rows_of(run_of(series(name, before, build="a") + series(name, after, build="b")))
    (comparison,) = compare(pairs_along(rows, "build", "a"), Rules(**rules))
    return comparison


@pytest.mark.parametrize("freedom", [1, 2, 2.7, 9, 300])
@pytest.mark.parametrize("alpha", [0.05, 0.001, 1e-6])
def test_students_t_is_scipys(alpha, freedom):
    assert intervals.critical_t(alpha, freedom) == pytest.approx(stats.t.isf(alpha / 2, freedom), rel=1e-6)


def test_the_intervals_are_scipys():
    before, after = [10, 12, 9, 14, 11], [12, 13, 11, 19, 12.5]
    logs = [list(map(math.log, side)) for side in (after, before)]
    assert compared(before, after).interval == pytest.approx(
        list(map(math.exp, stats.ttest_rel(*logs).confidence_interval()))
    )
    ours = intervals.unpaired(before, after[:3], 0.05)
    tests = [stats.ttest_ind(after[:3], before, equal_var=equal).confidence_interval() for equal in (True, False)]
    assert (ours.low, ours.high) == pytest.approx((min(t.low for t in tests), max(t.high for t in tests)))


@pytest.mark.parametrize(
    ("after", "name", "verdict"),
    [
        ([5, 10.1, 19.9], "push_s", "better"),
        ([5, 10.1, 19.9], "ops_per_s", "worse"),
        ([5, 10.1, 19.9], "widgets", "inconclusive"),
        ([10.01, 20, 39.99], "push_s", "no_difference"),
        ([8, 25, 40], "push_s", "inconclusive"),
    ],
)
def test_pairing_sees_through_drift_and_the_suffix_gives_the_direction(after, name, verdict):
    assert compared([10, 20, 40], after, name).verdict == verdict


def test_too_few_repetitions_say_how_many_would_do():
    found = compared([10, 10], [5, 5])
    assert (found.verdict, found.repetitions_needed, found.ratio) == ("inconclusive", 3, pytest.approx(0.5))


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ((100, "to"), (100, "to"), "inconclusive"),
        ((100, "to"), (50, "server"), "worse"),
        ((100, "server"), (50, "generator"), "inconclusive"),
        ((50, "server"), (100, "to"), "better"),
    ],
)
def test_a_search_that_the_server_did_not_limit_is_only_a_lower_bound(before, after, verdict):
    cells = [
        with_step(each, "search", "load", max_rate=rate, limited_by=limit)
        for build, (rate, limit) in {"a": before, "b": after}.items()
        for each in series("max_rate", [rate] * 3, build=build)
    ]
    assert [each.verdict for each in compare(pairs_along(rows_of(run_of(cells)), "build", "a"), Rules())] == [verdict]


def test_repeated_searches_do_not_land_on_one_grid():
    answers = set()
    for _ in range(30):
        bracket = Bracket(100, 10_000, 0.05)
        while rate := bracket.next():
            bracket.note(rate, rate <= 1234)
        answers.add(bracket.held[-1])
    assert len(answers) > 3
    assert 1234 / 1.05 <= min(answers) <= max(answers) <= 1234


NOISE = {
    "normal": lambda r: r.gauss(100, 10),
    "skewed": lambda r: 50 + r.expovariate(0.05),
    "outliers": lambda r: r.gauss(100, 3) * (3 if r.random() < 0.1 else 1),
}


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(("noise", "repetitions"), [("normal", 3), ("skewed", 5), ("outliers", 10)])
def test_identical_builds_are_called_different_in_at_most_one_trial_of_twenty(noise, repetitions, paired):
    seeded, alarms = random.Random(1), 0

    def cells(**matrix):
        values = ({f"v{k}_s": NOISE[noise](seeded) for k in range(4)} for _ in range(repetitions))
        return [cell(each, n, matrix=matrix) for n, each in enumerate(values, 1)]

    for _ in range(600):
        if paired:
            pairs = pairs_along(rows_of(run_of(cells(build="a") + cells(build="b"))), "build", "a")
        else:
            pairs = pairs_across(rows_of(run_of(cells())), run_of(cells()))
        alarms += any(each.verdict in ("better", "worse") for each in compare(pairs, Rules()))
    assert alarms <= 30


SCENARIO = """
    params: {base: 10, layer: real, against: ""}
    layer: ${{ params.layer }}
    repetitions: 4
    steps: [record: {push_s: params.base + cell.repetition / 100}]
    report:
      conditions: {Base: params.base}
      compare: {run: "${{ params.against }}"}
      assert: row.push_s <= 1.1 * baseline.push_s
"""


def test_two_runs_are_compared_and_gated_and_layers_are_kept_apart(cli):
    old, slow = cli.run(SCENARIO).folder, cli.run(SCENARIO, "--set=base=20", "--set=against=out1", code=1).folder
    said = cli("compare", old, slow, code=0).stdout
    assert all(word in said for word in ("worse", "drift", "Base"))
    cli("compare", old, slow, "--fail-on-regression", code=1)
    found = json.loads(cli("compare", slow, old, "--fail-on-regression", "--json", code=0).stdout)
    assert [each["verdict"] for each in found["comparisons"]] == ["better"]
    assert "layer" in cli("compare", old, cli.run(SCENARIO, "--set=layer=synthetic").folder, code=2).stderr
