"""A param with `instead`."""

import pytest

SCENARIO = """
    params:
      sweep: {default: "", instead: sweep}
      status: {default: false, instead: status}
    requires: {env: WANTED}
    setup: [file: {path: setup.txt, text: ran}]
    matrix: {n: [1, 2]}
    steps: [record: {n: matrix.n}]
    teardown: [file: {path: teardown.txt, text: ran}]
    routines:
      sweep: [record: {swept: params.sweep}, assert: params.sweep != 'bad']
      status: [record: {fine: 1}]
    report:
      assert: row.n > 0
"""


def test_the_routine_is_the_whole_run(cli):
    run = cli.run(SCENARIO, "--", "-sweep", "attic")
    assert (run.cell["values"], run.cell["matrix"]) == ({"swept": "attic"}, {})
    assert not list(cli.folder.glob("*.txt"))
    assert cli.run(SCENARIO, "--", "-status").cell["values"] == {"fine": 1}
    cli.run(SCENARIO, "--", "-sweep", "bad", code=1)


def test_without_a_value_the_scenario_runs(cli):
    run = cli.run(SCENARIO, env={"WANTED": "yes"})
    assert [cell["values"] for cell in run.cells] == [{"n": 1}, {"n": 2}]
    assert len(list(cli.folder.glob("*.txt"))) == 2


def test_two_at_once_are_refused(cli):
    assert "give one of them" in cli.run(SCENARIO, "--", "-sweep", "attic", "-status", code=2).stderr


@pytest.mark.parametrize(
    ("routines", "message"),
    [
        ("{sweeps: [sleep: 1ms]}", "there is no routine 'sweep'"),
        ("{sweep: [assert: early == 1]}", "'early'"),
        ("{sweep: [assert: matrix.n == 1]}", "'n'"),
        ("{sweep: [start: web]}", "'web'"),
    ],
)
def test_the_routine_is_checked_without_what_it_will_lack(cli, routines, message):
    scenario = f"""
        params: {{sweep: {{default: "", instead: sweep}}}}
        services: {{web: {{command: sleep 1}}}}
        setup: [let: {{early: 1}}]
        matrix: {{n: [1]}}
        steps: [sleep: 1ms]
        routines: {routines}
    """
    assert message in cli.refused(scenario)


def test_an_empty_value_does_not_start_the_whole_run(cli):
    assert "empty value" in cli.run(SCENARIO, "--", "-sweep", "", code=2, env={"WANTED": "1"}).stderr
