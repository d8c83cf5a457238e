"""`runner compare` and a scenario's baseline, on stored runs."""

import copy
import json
from contextlib import suppress

import pytest
from click.testing import CliRunner

from runner.cli.compare import command
from runner.expr.bounds import Bound
from runner.results.folder import RunFolder, to_json
from runner.spec.problems import BadInput
from tests.judging.results import INF, cells_of
from tests.report.runs import judge, run_of, with_step

GATE = "--fail-on-regression"
STEADY = cells_of([1, 1, 1], n=1)


@pytest.fixture
def compare(tmp_path):
    """The command in this process, on two runs or the texts of two files."""

    def invoke(earlier, later, *flags):
        for name, run in (("a.json", earlier), ("b.json", later)):
            (tmp_path / name).write_text(run if isinstance(run, str) else to_json(run))
        files = [str(tmp_path / "a.json"), str(tmp_path / "b.json")]
        return CliRunner().invoke(command, [*files, *flags], catch_exceptions=False)

    return invoke


@pytest.mark.parametrize(
    ("name", "before", "after", "said"),
    [
        ("throughput", [1000, 1300, 700], [0, 0, 0], "it fell to zero"),
        ("throughput", [1000, 1300, 700], [], "it was not run"),
        ("throughput", [1000, 1300, 700], [None] * 3, "gave no number"),
        ("p99", [1, 1.1, 0.9], [100, 110, 90], "100×"),
        ("failures_per_s", [5, 5, 5], [10, 10, 10], "2×"),
        ("lost_ops", [5, 5, 5], [10, 10, 10], "2×"),
        ("t_s", [1, 1, 1], [1, INF, INF], "infinite"),
    ],
)
def test_the_gate_fails_although_another_row_is_fine(compare, name, before, after, said):
    done = compare(run_of(STEADY + cells_of(before, name, n=2)), run_of(STEADY + cells_of(after, name, n=2)), GATE)
    assert done.exit_code == 1
    assert said in done.stdout.partition("Regression gate: FAILED")[2]


def test_a_value_that_is_asked_for_by_name_needs_a_direction(compare):
    run = run_of(cells_of([1, 1, 1], "widgets"))
    with pytest.raises(BadInput, match="--better widgets=lower"):
        compare(run, run, "--value", "widgets")
    assert compare(run, run, "--value", "widgets", "--better", "widgets=lower", GATE).exit_code == 0
    run.report = {"compare": {"values": ["widgets"]}}
    assert compare(run, run).exit_code == 0
    with pytest.raises(BadInput, match="which way is better"):
        compare(run, run, GATE)


@pytest.mark.slow
def test_a_scenario_names_no_value_without_a_direction(cli):
    scenario = "params: {v: widgets}\nsteps: [record: {widgets: 1}]\nreport: {compare: {run: '', values: ['%s']}}\n"
    assert "better: {widgets: lower}" in cli.refused(scenario % "widgets")
    assert "better: {widgets: lower}" in cli.run(scenario % "${{ params.v }}", code=2).stderr


def test_a_tolerance_of_nan_is_refused(compare):
    assert compare(run_of(STEADY), run_of(STEADY), "--tolerance", "nan").exit_code == 2


def test_a_bound_stays_one_in_a_stored_run(compare):
    earlier, later = (run_of(cells_of([Bound(to)] * 3, "max_rate")) for to in (20, 10))
    line = next(line for line in compare(earlier, later).stdout.splitlines() if "max_rate" in line)
    assert line.split()[:6] == ["max_rate", "≥20", "≥10", "3", "–", "inconclusive"]
    assert "≤0.5×" in compare(earlier, run_of(cells_of([10] * 3, "max_rate"))).stdout


def test_a_bound_is_recognised_in_a_file_that_does_not_list_bounds(compare):
    def released(to):
        cells = [with_step(each, "s", "load", max_rate=to, limited_by="to") for each in cells_of([to] * 3, "max_rate")]
        data = json.loads(to_json(run_of(cells)))
        for cell in data["cells"]:
            del cell["bounds"], cell["infinite"]
        return json.dumps(data)

    assert json.loads(compare(released(20), released(10), "--json").stdout)["comparisons"][0]["cause"] == "bounded"


def test_a_scenario_misses_a_row_of_its_baseline_unless_only_left_it_out(tmp_path):
    run = RunFolder(tmp_path)
    run.write("baseline.json", to_json(run_of(STEADY + cells_of([1, 1, 1], n=2))))
    results = run_of(STEADY, report={"compare": {"run": "x"}, "assert": [{"that": "row.t_s <= baseline.t_s"}]})
    assert [check.verdict for check in judge(results, run)[0]] == ["pass", "no_data"]
    assert [check.verdict for check in judge(results, run, only={"n": ["1", "2"]})[0]] == ["pass", "no_data"]
    assert [check.verdict for check in judge(results, run, only={"n": ["1"]})[0]] == ["pass"]


def places(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from places(node[key], (*path, key))


@pytest.mark.slow
@pytest.mark.parametrize(
    "junk", ["x", None, -1, 10**400, 1e308, float("nan"), [[]], {"x": {}}], ids=lambda x: f"{x!s:.9}"
)
def test_no_damage_to_a_stored_run_is_a_bug_of_the_runner(compare, junk):
    report = {"notes": ["n"], "compare": {"values": ["t_s"], "better": {"t_s": "lower"}, "tolerance": 0.1}}
    planned = [{"matrix": {"n": 1}, "repetitions": 4}]
    good = run_of(cells_of([Bound(1), 0, 2, 3], n=1), report=report, planned=planned, params={"p": 1})
    whole = json.loads(to_json(good))
    for *path, last in (each for each in places(whole) if each and each[:2] not in (("cells", 2), ("cells", 3))):
        damaged = parent = copy.deepcopy(whole)
        for key in path:
            parent = parent[key]
        parent[last] = junk
        for runs, form in (((json.dumps(damaged), good), "--json"), ((good, json.dumps(damaged)), "--markdown")):
            with suppress(BadInput):
                assert compare(*runs, GATE, form).exit_code in (0, 1)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"status": "passed"', '"status": "flaky"', "$.status: 'flaky' is not one of"),
        ('   "status": "passed"', '   "status": "flaky"', "$.cells[0].status: 'flaky' is not one of"),
        ('"t_s": 1', '"t_s": NaN', "not the results.json"),
        ('"t_s": 1', '"t_s": 1e999', "values.t_s"),
        ('"cells": [', '"cells": ' + "[" * 100_000, "not the results.json"),
    ],
    ids=range(5),
)
def test_a_damaged_baseline_is_bad_input(compare, old, new, said):
    with pytest.raises(BadInput) as refusal:
        compare(to_json(run_of(STEADY)).replace(old, new, 1), run_of(STEADY))
    assert said in str(refusal.value)


@pytest.mark.slow
def test_infinity_and_a_lost_row_fail_a_real_run(cli):
    scenario = """
        params: {sizes: [1, 2], t: "1", against: ""}
        matrix: {n: "${{ params.sizes }}"}
        repetitions: 3
        steps: [record: {t_s: "1 if cell.repetition == 1 else params.t | float"}]
        report: {compare: {run: "${{ params.against }}"}, assert: [row.t_s <= baseline.t_s]}
    """
    stored = cli.run(scenario).folder
    assert "∞" in cli.run(scenario, "--set=against=out1", "--set=t=inf", code=1).markdown
    assert "the row was not run" in cli.run(scenario, "--set=against=out1", "--set=sizes=1", code=1).stdout
    cli.write("bad.json", (stored / "results.json").read_text().replace('"passed"', '"flaky"'))
    assert "flaky" in cli.run(scenario, "--set=against=bad.json", code=2).stderr
