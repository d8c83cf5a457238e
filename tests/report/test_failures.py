"""Each thing that went wrong is told, and told once."""

import json

import pytest

from runner.report.tables.verdict import MAX_FAILURES, troubles
from runner.results.records import Check
from tests.report.runs import cell, reports, run_of


def test_a_reason_that_reads_like_a_checks_is_still_listed():
    reason = "the check `ok` failed"
    assert troubles(cell(status="failed", reason=reason, checks=[Check("ok", "ok", "fail")])) == [reason]


@pytest.mark.parametrize(
    ("scenario", "code", "cause"),
    [
        ("steps: [assert: 1 > 2]\n", 1, "cell"),
        ("steps: [gate: 1 > 2]\n", 1, "cell"),
        ("setup: [assert: 1 > 2]\nsteps: [record: {n: 1}]", 3, "setup"),
        ("steps: [record: {n: 1}]\nteardown: [assert: 1 > 2]", 1, "teardown"),
        ("steps: [record: {n: 1}]\nreport: {assert: 1 > 2}", 1, "check"),
    ],
)
def test_a_failed_check_is_listed_once(cli, scenario, code, cause):
    run = cli.run(scenario, code=code)
    assert run.stdout.count("1 > 2") == 1
    assert run.results["cause"] == cause


def test_a_requirement_that_is_not_met_is_told(cli):
    run = cli.run("requires: {commands: [absent-program]}\nsteps: [record: {n: 1}]", code=3)
    assert "requirement not met" in run.stdout


def test_a_journal_that_does_not_say_what_a_reason_is_still_has_one_case_for_a_check(cli):
    folder = cli.run("steps: [assert: 1 > 2]\n", code=1).folder
    before = (folder / "junit.xml").read_text()
    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    older = [{key: value for key, value in each.items() if key not in ("cause", "reason_is_check")} for each in events]
    (folder / "events.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in older))
    cli("report", folder, code=0)
    assert (folder / "junit.xml").read_text() == before


def test_a_runs_reason_is_told_although_a_checks_name_is_part_of_it(tmp_path):
    failed = cell(status="failed", reason_is_check=True, checks=[Check("space", "free > 0", "fail")])
    results = run_of([failed], reason="cannot write to out: No space left on device", cause="journal")
    assert "No space left" in reports(results, tmp_path)["stdout"]


def test_a_runs_reason_is_told_when_its_failure_may_be_among_those_left_out(tmp_path):
    cells = [cell(None, n, "error", reason=f"error {n}") for n in range(MAX_FAILURES + 1)]
    assert "the run's reason" in reports(run_of(cells, reason="the run's reason", cause="cell"), tmp_path)["stdout"]
