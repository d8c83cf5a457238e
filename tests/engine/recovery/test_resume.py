"""A resumed run forgets no failure, and mixes no conditions."""

import json

import pytest

import runner
from runner.engine.planning.plan import Options, make_plans
from runner.engine.recovery import resume
from runner.engine.run import run_plan
from runner.engine.running.session import Observer
from runner.engine.running.signals import Interrupts
from runner.results.folder import RunFolder
from runner.spec.problems import BadInput
from runner.spec.scenario import load
from tests.engine.in_process import run
from tests.support import eventually


def resumed(results, **params):
    (plan,) = make_plans([load(results.folder.parent / "scenario.yaml")], Options(params))
    resume.require_same(plan, folder := RunFolder(results.folder))
    run_plan(plan, folder, Observer(), Interrupts(), resuming=True)
    return runner.load_results(results.folder)


def crash(results, event, cell):
    """Leave the journal as a runner would that was killed just before that event."""
    journal = results.folder / "events.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    events = [(each["event"], each.get("cell")) for each in map(json.loads, lines)]
    journal.write_text("".join(lines[: events.index((event, cell))]))
    return results


def test_a_finished_run_runs_nothing_and_keeps_its_verdict(cli):
    scenario = """
        setup: [shell: echo setup >> ran]
        steps: [shell: echo cell >> ran]
        teardown: [shell: test -e mended]
        """
    before = cli.run(scenario, code=1).results
    (cli.folder / "mended").touch()
    again = cli.finish(cli.start("run", "scenario.yaml", "--resume", "out1"), "out1", code=1)
    assert again.results == before
    assert (cli.folder / "ran").read_text().split() == ["setup", "cell"]
    assert "nothing is run again" in again.stderr
    assert "FAILED" in again.stdout


def test_a_teardown_that_failed_after_a_signal_still_fails_the_resumed_run(cli):
    cli.write(
        "s.yaml",
        """
        setup: [{id: made, shell: "seq 9000; ls"}]
        steps: [shell: "test -e held || { touch held; sleep 600; }"]
        teardown: [shell: test -e mended]
        """,
    )
    process = cli.start("run", "s.yaml", "--out", "out")
    eventually((cli.folder / "held").exists)
    process.terminate()
    cli.finish(process, code=143)
    (cli.folder / "mended").touch()
    outcome = cli.finish(cli.start("run", "s.yaml", "--resume", "out"), "out", code=1)
    assert (outcome.cell["status"], outcome.results["teardown"]["status"]) == ("passed", "passed")
    setup, cell, teardown = outcome.results["earlier"]
    assert (cell["status"], teardown["status"]) == ("interrupted", "error")
    assert "mended" not in (outcome.folder / setup["steps"]["made"]["stdout"]["file"]).read_text()
    assert "before the run was resumed, teardown failed" in outcome.markdown.lower()


def test_a_check_that_failed_in_the_cell_that_was_broken_off_is_not_forgotten(tmp_path):
    scenario = "steps: [{id: a, shell: 'ls; touch flaky'}, assert: \"'flaky' in a.stdout\"]"
    results = resumed(crash(run(tmp_path, scenario), "cell_ended", "001-r1"))
    assert [cell.status for cell in results.cells] == ["passed"]
    assert (results.status, results.earlier[1].checks[0].verdict) == ("failed", "fail")


def test_a_setup_that_failed_can_be_mended(tmp_path):
    first = run(tmp_path, "setup: [run: test -e mended]\nsteps: [record: {n: 1}]")
    (tmp_path / "mended").touch()
    results = resumed(first)
    assert (first.status, results.status, results.earlier[0].status) == ("setup_failed", "passed", "error")
    assert any("setup failed" in warning for warning in results.warnings)


@pytest.mark.parametrize(
    ("part", "named"),
    [
        ("thresholds: {t: {value: '${{ env.LIM }}', basis: b}}\nsteps: [assert: thresholds.t != '']", "variable LIM"),
        ("steps: [assert: env.LIM | int < 50]", "variable LIM"),
        ("steps: [let: {name: \"'LI' ~ 'M'\"}, record: {n: 'env[name]'}]", "variable LIM"),
        ("steps: [record: {n: env.UNSET | default(1)}]", "variable UNSET"),
        ("setup: [run: 'true ${{ env.LIM }}']\nsteps: [record: {n: 1}]", "variable LIM"),
        ("thresholds: {t: {value: '${{ payload(9) | hex }}', basis: b}}\nsteps: [record: {n: 1}]", "threshold t"),
        ("matrix: {m: ['${{ range(10**6) | random }}']}\nsteps: [record: {n: 1}]", "the matrix"),
    ],
)
def test_an_evaluated_input_that_differs_is_refused(tmp_path, monkeypatch, part, named):
    monkeypatch.setenv("LIM", "10")
    first = run(tmp_path, f"repetitions: 2\n{part}")
    crash(first, "cell_started", first.cells[1].key)
    monkeypatch.setenv("LIM", "99")
    monkeypatch.setenv("UNSET", "2")
    with pytest.raises(BadInput, match=named):
        resumed(first)


def test_a_new_password_or_a_variable_that_nothing_read_is_no_change(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "old-token")
    scenario = "repetitions: 2\nparams: {url: {}}\nsteps: [run: 'true ${{ env.MY_TOKEN }} ${{ params.url }}']"
    first = crash(run(tmp_path, scenario, url="db://a:old@h"), "cell_started", "002-r2")
    monkeypatch.setenv("MY_TOKEN", "new-token")
    monkeypatch.setenv("UNREAD", "1")
    with pytest.raises(BadInput, match="param url"):
        resumed(first, url="db://a:old@other")
    assert resumed(first, url="db://a:new@h").passed


def test_a_journal_with_an_unknown_status_is_called_damaged(tmp_path):
    journal = run(tmp_path, "steps: [assert: 1 == 1]").folder / "events.jsonl"
    whole = journal.read_text()
    for word in ('"passed"', '"pass"'):
        journal.write_text(whole.replace(word, '"fine"'))
        with pytest.raises(BadInput, match="damaged"):
            runner.load_results(journal.parent)
