"""`export`."""

import pytest

from tests import buckets
from tests.builds.repos import GIT_ENV, Repo


def test_it_holds_for_the_rest_of_the_cell_and_from_setup_for_every_cell(cli):
    scenario = """
        repetitions: 2
        services:
          echo: {shell: 'echo "$A $B"; exec sleep 60', env: {B: own}, ready: {log: echo, until: value != ''}}
        routines:
          change: [export: {B: "cell ${{ cell.repetition }}", C: null}]
        setup: [export: {A: setup}]
        steps:
          - {id: before, shell: &show 'echo -n "$A/${B-unset}/${C-unset}"'}
          - call: change
          - {id: after, shell: *show}
          - start: echo
          - {id: log, scrape: {log: echo}}
          - record: {before: before.stdout, after: after.stdout, service: log.value | trim}
    """
    assert [cell["values"] for cell in cli.run(scenario, env={"C": "outside"}).cells] == [
        {"before": "setup/unset/outside", "after": f"setup/cell {n}/unset", "service": "setup own"} for n in (1, 2)
    ]


def test_s3_steps_see_it(cli):
    with buckets.moto() as s3:
        scenario = f"""
            steps:
              - export: {{AWS_ENDPOINT_URL_S3: "{s3.endpoint}", AWS_ACCESS_KEY_ID: exported-id}}
              - s3: {{bucket: made-here, create: true}}
        """
        cli.run(scenario, env={"AWS_ENDPOINT_URL_S3": "http://127.0.0.1:1"})
        assert "=exported-id/" in s3.requests[-1].headers["Authorization"]


@pytest.mark.parametrize("manual", ["true", "false"])
def test_a_deferred_step_keeps_the_variables_of_its_time(cli, manual):
    scenario = f"""
        steps:
          - export: {{A: then, B: null}}
          - defer: {{manual: {manual}, steps: [shell: 'echo "$A ${{B-unset}}" > seen.txt']}}
          - export: {{A: later}}
    """
    run = cli.run(scenario, env={"B": "outside"})
    cli("cleanup", run.folder, code=0, env={"A": "now", "B": "outside"})
    assert (cli.folder / "seen.txt").read_text() == "then unset\n"


@pytest.mark.parametrize(
    ("step", "secret"),
    [
        ("export: {API_TOKEN: written-in-the-file}", "written-in-the-file"),
        ("export: {API_TOKEN: zq7}", "zq7"),
        ("export: {PLAIN: '${{ params.pin }}'}", "zq7"),
        ("{export: {PLAIN: marked-by-its-step}, secret: true}", "marked-by-its-step"),
    ],
)
def test_a_secret_is_not_written_down_and_cleanup_does_not_go_on_without_it(cli, step, secret):
    scenario = f"""
        params: {{pin: {{default: "", secret: true}}}}
        steps:
          - {step}
          - {{id: shown, shell: 'value=${{API_TOKEN-$PLAIN}}; test ${{#value}} -lt 8 || echo $value'}}
          - defer: {{manual: true, steps: [run: touch cleaned.txt]}}
    """
    run = cli.run(scenario, *["--set=pin=zq7"] * ("pin" in step))
    assert secret not in (run.folder / "events.jsonl").read_text()
    assert "secret" in cli("cleanup", run.folder, code=1).stdout
    assert not (cli.folder / "cleaned.txt").exists()


def test_its_expressions_are_checked(cli):
    assert "'absent'" in cli.refused("steps: [export: {A: '${{ absent }}'}]\n")


def test_builds_do_not_see_it(cli):
    Repo(cli.folder / "project").commit("1")
    scenario = """
        setup: [export: {A: exported}]
        builds: {source: project, refs: [main], shell: 'test "$A" = outside'}
        steps: [shell: 'test "$A" = exported']
    """
    assert cli.run(scenario, env=GIT_ENV | {"A": "outside"}).cell["status"] == "passed"
