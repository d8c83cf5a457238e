import json
import random

import pytest

from runner.judging.compare import Rules, compare
from runner.judging.pairs import pairs_across, pairs_along
from runner.judging.rows import rows_of
from runner.load.control.search import Bracket
from tests.report.runs import cell, run_of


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
