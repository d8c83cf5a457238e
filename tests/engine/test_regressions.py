"""`fail_on` and `repetitions: {min, max}` in whole runs."""

import json
import signal

import pytest

from tests.support import eventually

SCENARIO = """
    params: {slower: 4.8, fail_on: never, noise: 0.01}
    matrix: {build: [old, new]}
    repetitions: {min: 4, max: 9}
    steps:
      - let: {level: "params.slower * (1 + params.noise * (cell.repetition % 3 - 1)) if matrix.build == 'new' else 1"}
      - record: {push_s: level}
    report:
      compare: {axis: build, fail_on: "${{ params.fail_on }}"}
"""


def test_a_slower_build_fails_every_report_which_leads_with_it(cli):
    summary = cli.folder / "summary.md"
    outcome = cli.run(SCENARIO, "--fail-on-regression", code=1, env={"GITHUB_STEP_SUMMARY": str(summary)})
    said = "4.8 times as high, from 1s to 4.8s"
    assert outcome.stdout.splitlines()[1] == f"Worse: push_s [build=new]: {said}"
    assert said in outcome.markdown.splitlines()[2]
    assert said in summary.read_text().splitlines()[2]
    assert said in (outcome.folder / "report.html").read_text()
    assert "push_s [build=new] is worse" in (outcome.folder / "junit.xml").read_text()
    assert [check["verdict"] for check in outcome.results["checks"]] == ["fail"]


def test_a_settled_run_is_whole_and_its_reports_keep_its_intervals(cli):
    outcome = cli.run(SCENARIO)
    results = outcome.results
    assert (len(outcome.cells), results["settled_after"], results["status"]) == (8, 4, "passed")
    assert [row["repetitions"] for row in results["planned"]] == [4, 4]
    assert "stopped after 4 of at most 9" in outcome.markdown
    assert "not run" not in outcome.markdown
    fixed = cli.run(SCENARIO, "--reps", 4).results
    assert "repetitions" not in fixed["report"]["compare"]
    assert results["comparisons"][0]["interval"][0] < fixed["comparisons"][0]["interval"][0]
    cli("report", outcome.folder, code=0)
    assert outcome.results["comparisons"] == results["comparisons"]


def test_noise_runs_to_the_most_and_the_flag_does_not_weaken_unproven(cli):
    noisy = ["--set=slower=1", "--set=noise=0.3"]
    outcome = cli.run(SCENARIO, *noisy, "--set=fail_on=unproven", "--fail-on-regression", code=1)
    assert (len(outcome.cells), outcome.results["settled_after"]) == (18, None)
    assert "is inconclusive" in outcome.results["checks"][0]["reason"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("axis: build", "run: ''", "needs `report.compare.axis`"),
        ("min: 4", "min: 10", "`min` of 10, which is above its `max` of 9"),
        ("min: 4, max: 9", "min: 4", "max"),
        ("fail_on: never", "fail_on: slower", "unproven"),
    ],
)
def test_mistakes_are_found_by_validate(cli, old, new, message):
    assert message in cli("validate", cli.write("s.yaml", SCENARIO.replace(old, new)), code=2).stderr


def test_the_flag_is_refused_where_it_could_not_fail(cli):
    outcome = cli.run("steps:\n  - record: {a_s: 1}\n", "--fail-on-regression", code=2)
    assert "has nothing to judge" in outcome.stderr


def test_compare_does_not_pass_a_stored_row_whose_load_was_aborted(cli):
    outcome = cli.run("repetitions: 3\nsteps:\n  - record: {a_s: 1}\n")
    results = outcome.results
    results["cells"][0]["aborted"] = True
    stored = cli.write("aborted.json", json.dumps(results))
    assert "aborted load" in cli("compare", outcome.folder, stored, "--fail-on-regression", code=1).stdout


@pytest.mark.slow
@pytest.mark.parametrize("where", ["in the third repetition", "in teardown"])
def test_a_resumed_run_stops_where_it_would_have_and_keeps_its_gate(cli, where):
    pause = "{shell: 'test -e waiting || { touch waiting; sleep 60; }'%s}"
    if where == "in teardown":
        scenario = SCENARIO + f"    teardown: [{pause % ''}]\n"
    else:
        scenario = SCENARIO.replace("    steps:\n", f"    steps:\n      - {pause % ', if: cell.repetition == 3'}\n")
    cli.write("s.yaml", scenario)
    process = cli.start("run", "s.yaml", "--out", "out", "--fail-on-regression")
    eventually((cli.folder / "waiting").exists)
    process.send_signal(signal.SIGKILL)
    outcome = cli.finish(process, "out")
    assert "--fail-on-regression" in cli("run", "s.yaml", "--resume", "out", code=2).stderr
    cli("run", "s.yaml", "--resume", "out", "--fail-on-regression", code=1)
    assert (len(outcome.cells), outcome.results["settled_after"], outcome.results["cause"]) == (8, 4, "check")


def test_only_does_not_move_the_baseline_of_a_gate(cli):
    scenario = SCENARIO.replace("[old, new]", "[old, mid, new]").replace("== 'new'", "!= 'old'")
    gated = cli.run(scenario, "--only=build=mid,new", "--reps=3", "--fail-on-regression", code=1)
    assert {each["reason"] for each in gated.results["comparisons"]} == {"the baseline was not run"}
    (ungated,) = cli.run(scenario, "--only=build=mid,new", "--reps=3").results["comparisons"]
    assert ungated["baseline_matrix"] == {"build": "mid"}


def test_a_gate_that_passes_warns_of_what_it_could_not_tell(cli):
    warning = "1 comparison of 1 could hide a regression"
    outcome = cli.run(SCENARIO, "--set=slower=1.2", "--set=noise=0.3", "--reps=3", "--fail-on-regression")
    assert warning in outcome.stdout and warning in outcome.markdown
    assert warning not in cli.run(SCENARIO, "--set=slower=0.5", "--reps=3", "--fail-on-regression").stdout


def test_of_several_scenarios_the_one_that_got_worse_leads_the_summary(cli):
    summary, equal = cli.folder / "summary.md", SCENARIO.replace("slower: 4.8", "slower: 1")
    files = [cli.write(f"{name}.yaml", text) for name, text in {"a": equal, "b": SCENARIO, "c": equal}.items()]
    cli("run", *files, "--reps=3", "--fail-on-regression", code=1, env={"GITHUB_STEP_SUMMARY": str(summary)})
    titles = [line for line in summary.read_text().splitlines() if line.startswith("# ")]
    assert titles == ["# b: FAILED", "# a: PASSED", "# c: PASSED"]
