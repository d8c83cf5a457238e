import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

import runner
from runner.spec.finding import bundled_names
from tests.support import ROOT


def test_json_is_exactly_the_results_and_progress_starts_with_the_layer(cli):
    outcome = cli.run("layer: real\nsteps: [sleep: 1ms, assert: 1 < 2]\n", "--json")
    assert json.loads(outcome.stdout) == outcome.results
    assert all(line.startswith("[real] ") for line in outcome.stderr.splitlines())


def test_a_dry_run_prints_the_plan_and_starts_nothing(cli):
    cli.write("s.yaml", "params: {name: made}\nsteps: [run: 'touch ${{ params.name }}']")
    assert "touch made" in cli("run", "s.yaml", "--dry-run", code=0).stdout
    assert os.listdir(cli.folder) == ["s.yaml"]


def test_a_folder_runs_every_scenario_and_tags_choose(cli):
    cli.write("suite/a.yaml", "tags: [soak]\nsteps: [assert: 1 > 2]")
    cli.write("suite/b.yaml", "steps: [assert: 1 < 2]")
    cli.write("suite/shared.yaml", "params: {n: 1}")
    outcome = cli.run("suite", code=1)
    assert "1 of 2 scenarios passed" in outcome.stdout
    assert sorted(os.listdir(outcome.folder)) == ["a", "b"]
    assert os.listdir(cli.run("suite", "--skip-tag", "soak").folder) == ["b"]
    cli.run("suite", "--tag", "sock", code=2)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["run", "quickstrat"], "quickstart"),
        (["run", "nova/ladder", "--set", "durtion=1s"], "duration"),
        (["run", "nova/ladder", "--set", "duration=5"], "unit"),
        (["run", "nova/ladder", "--duration", "1s"], "--set"),
        (["run", "etcd/pause", "--", "-rate", "fast"], "number"),
        (["report", "."], "run"),
        (["rnu"], "run"),
    ],
)
def test_a_bad_command_line(cli, args, said):
    assert said in cli(*args, code=2).stderr


def test_help_version_schema_list_and_completion(cli):
    assert "-duration" in cli("run", "nova/ladder", "--", "--help", code=0).stdout
    assert cli("--version", code=0).stdout.startswith("runner 0.")
    assert json.loads(cli("schema", code=0).stdout) == json.loads((ROOT / "schemas/scenario.schema.json").read_text())
    assert "etcd/leader-kill" in cli("list", code=0).stdout
    asking = {"_RUNNER_COMPLETE": "bash_complete", "COMP_WORDS": "runner run quick", "COMP_CWORD": "2"}
    assert "quickstart" in cli(env=asking).stdout


def test_the_starter_runs_and_is_never_overwritten(cli):
    cli("init", code=0)
    assert (cli.folder / "runner.schema.json").exists()
    assert cli.run("scenario.yaml", "--set=duration=200ms", code=None).cell["steps"]["traffic"]["ops"] == 10
    cli("init", code=2)


@pytest.mark.slow
def test_every_bundled_scenario_is_valid_when_copied_out(cli):
    families = {name.split("/")[0]: name for name in bundled_names()}
    for name in families.values():
        cli("init", "--from", name, code=0)
    copies = [path for path in cli.folder.rglob("*.yaml") if re.search("^(steps|extends):", path.read_text(), re.M)]
    assert len(copies) == len([name for name in bundled_names() if (ROOT / f"scenarios/{name}.yaml").exists()]) + 1
    cli("validate", *copies, code=0)


def test_a_copy_comes_with_what_it_extends_unless_that_is_there(cli):
    cli("init", "--from", "objgit", code=0)
    cli("validate", "objgit.yaml", code=0)
    assert (cli.folder / "formatbench/standin/generate.py").exists()
    (cli.folder / "objgit.yaml").unlink()
    edited = cli.write("formatbench/formatbench.yaml", "steps: [sleep: 1ms]\n")
    cli("init", "--from", "objgit", code=0)
    assert edited.read_text() == "steps: [sleep: 1ms]\n"


def test_a_terminal_gets_the_live_display(cli, serve):
    cli.write("s.yaml", f"steps: [{{id: hits, load: {{http: '{serve().url}', rate: 20, duration: 3s}}}}]")
    ours, theirs = pty.openpty()
    process = cli.start("run", "s.yaml", stderr=theirs, env={"TERM": "xterm", "COLUMNS": "120"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while True:
            shown += os.read(ours, 2**16)
    os.close(ours)
    cli.finish(process, code=0)
    assert all(part in shown for part in (b"\x1b[", b"load http", b"p99", b"left"))


def test_the_step_summary_is_appended(cli):
    summary = cli.write("summary.md", "earlier\n")
    cli.run("steps: [assert: 1 < 2]\n", env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert summary.read_text().startswith("earlier\n# scenario: PASSED")


def test_the_python_api(cli):
    path = cli.write("s.yaml", "params: {n: 1}\nsteps: [record: {n: params.n}, assert: params.n < 3]")
    run = runner.run(path, params={"n": 5}, out=cli.folder / "out")
    assert (run.passed, run.cells[0].values) == (False, {"n": 5})
    assert runner.load_results(run.folder) == run
    with pytest.raises(runner.BadInput):
        runner.run(path, params={"m": 5})


@pytest.mark.slow
def test_the_pytest_plugin_is_off_until_it_is_asked_for(cli):
    cli.write("good.yaml", "tags: [smoke]\nsteps: [assert: 1 < 2]")
    cli.write("bad.yaml", "params: {n: 1}\nsteps: [assert: params.n > 2]")
    cli.write("compose.yaml", "services: {}")

    def said(*args):
        return subprocess.run([sys.executable, "-m", "pytest", *args], cwd=cli.folder, capture_output=True).stdout

    plugin = ("-p", "runner.pytest_plugin")
    assert b"no tests ran" in said()
    assert b"1 failed, 1 passed" in said(*plugin)
    assert b"1 passed, 1 deselected" in said(*plugin, "-m", "smoke")
    assert b"2 passed" in said(*plugin, "--runner-set=n=3")
