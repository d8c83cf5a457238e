"""Plugins: the package of docs/plugins.md, and packages that are faulty."""

import json
import subprocess
import sys
import tomllib

import pytest
from jsonschema import Draft202012Validator

from tests.support import ROOT
from tests.test_docs import examples

pytestmark = pytest.mark.slow

PLAIN = "steps: [{sleep: 1ms}]\n"
BOOM = "from runner.plugin import Verb\nclass Boom(Verb):\n async def run(self, ctx): pass\n "


@pytest.fixture
def install(cli, monkeypatch):
    """Lays out a package as an installer does, in a folder on the path of the commands that the test starts."""
    cli.warm = None
    monkeypatch.setenv("PYTHONPATH", f"{cli.folder / 'site'}:{cli.folder / 'runner-sqlite'}")

    def install(name, groups, source=""):
        module = name.replace("-", "_")
        cli.write(f"site/{module}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        lines = []
        for group, entries in groups.items():
            lines += [f"[{group}]", *(f"{key} = {value}" for key, value in entries.items())]
        cli.write(f"site/{module}-1.0.dist-info/entry_points.txt", "\n".join(lines))
        if source:
            cli.write(f"site/{module}.py", source)

    return install


@pytest.fixture
def sqlite(cli, install):
    (scenario,) = examples(cli, ROOT / "docs/plugins.md")
    project = tomllib.loads((cli.folder / "runner-sqlite/pyproject.toml").read_text())["project"]
    install(project["name"], project["entry-points"])
    return scenario


def test_the_manuals_package_works_when_pip_installs_it_in_a_clean_environment(cli):
    examples(cli, ROOT / "docs/plugins.md")
    subprocess.run([sys.executable, "-m", "venv", cli.folder / "clean"], check=True)
    pip = [cli.folder / "clean/bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, ROOT], check=True)
    without = cli.shell("clean/bin/runner validate inserts.yaml")
    assert without.code == 2
    assert "sql" in without.stderr

    subprocess.run([*pip, cli.folder / "runner-sqlite"], check=True)
    outcome = cli.shell("clean/bin/runner run inserts.yaml --out out")
    assert outcome.code == 0, outcome.stderr
    (cell,) = json.loads((cli.folder / "out/results.json").read_text())["cells"]
    assert [check["verdict"] for check in cell["checks"]] == ["pass"] * 3


def test_a_verb_a_driver_and_a_probe_work_together_and_their_run_opens_without_them(cli, sqlite, monkeypatch):
    outcome = cli.run(sqlite)
    steps = outcome.cell["steps"]
    assert (steps["writes"]["ok"], steps["stored"]["value"], steps["cleared"]["changed"]) == (50, 50, 50)

    before = outcome.markdown
    monkeypatch.delenv("PYTHONPATH")
    cli("report", outcome.folder, code=0)
    assert outcome.markdown == before


def test_operations_that_a_plugins_driver_fails_do_not_pass(cli, sqlite):
    outcome = cli.run("steps: [{load: {sqlite: {db: a.db, statement: select * from absent}, count: 5}}]\n", code=1)
    assert "OperationalError" in outcome.markdown


def test_a_plugins_keys_and_results_are_validated(cli, sqlite):
    said = cli.refused("""
        steps:
          - sql: {db: a.db, statment: x}
          - scrape: {sqlite: {db: a.db}}
          - load: {sqlite: {db: a.db, statement: x, values: 3}, count: 1}
    """)
    assert "did you mean 'statement'" in said
    assert ":3:" in said
    assert "query" in said
    assert ":4:" in said
    assert "values" in said
    said = cli.refused("steps: [{id: done, sql: {db: a.db, statement: x}}, {assert: done.chnaged == 1}]")
    assert "did you mean 'changed'" in said


def test_the_schema_has_the_keys_of_sound_plugins_and_warns_of_the_others(cli, sqlite, install):
    install("runner-broken", {"runner.verbs": {"boom": "runner_broken:Boom"}}, "import not_installed")
    outcome = cli("schema", code=0)
    assert "runner-broken" in outcome.stderr
    validator = Draft202012Validator(json.loads(outcome.stdout))
    sql = {"db": "a", "statement": "x"}
    assert validator.is_valid({"steps": [{"sql": sql}, {"load": {"sqlite": sql, "count": 1}}]})
    assert validator.is_valid({"steps": [{"wait": {"sqlite": {"db": "a", "query": "x"}}}]})
    assert not validator.is_valid({"steps": [{"sql": {"db": "a"}}]})
    assert not validator.is_valid({"steps": [{"boom": 1}]})


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("raise SystemExit(0)", "SystemExit"),
        ("class Boom: pass", "does not extend"),
        ("from runner.plugin import Source as Boom", "does not extend"),
        (BOOM + "schema = 'type: 7'", "describes itself wrongly"),
        (BOOM + "schema = 'is: nowhere'", "'nowhere', which is not defined"),
        (BOOM + "definitions = 'duration: {type: array}'", "is taken"),
    ],
)
def test_a_faulty_plugin_is_named_and_harms_no_other_scenario(cli, install, source, cause):
    install("runner-broken", {"runner.verbs": {"boom": "runner_broken:Boom"}}, source)
    said = cli.refused("steps: [{boom: 1}]")
    assert "runner-broken" in said
    assert cause in said
    assert cli("validate", cli.write("plain.yaml", PLAIN), code=0).stderr == ""


def test_two_packages_with_one_name_are_both_named(cli, sqlite, install):
    install("other-sql", {"runner.verbs": {"sql": "runner_sqlite.verb:Execute"}})
    assert "other-sql and runner-sqlite" in cli.run(sqlite, code=2).stderr
    cli.run(PLAIN)


@pytest.mark.parametrize("name", ["sleep", "timeout"])
def test_a_plugin_cannot_take_a_key_of_the_runners(cli, install, name):
    install("runner-greedy", {"runner.verbs": {name: "runner_greedy:Verb"}}, "open('imported', 'w')")
    warning = f"the verb `{name}` of the package runner-greedy is not used"
    assert warning in cli.run("steps: [{sleep: 1ms, timeout: 1m}]\n").stderr
    assert warning in cli.refused(f"steps: [{{{name}: {{its: keys}}}}]")
    assert not (cli.folder / "imported").exists()


LOGIN = """
    from pathlib import Path
    from typing import TypedDict
    from runner.plugin import Verb

    class Ticket(TypedDict):
        stub: str
        seat: str

    class Enter(Verb[Ticket]):
        schema = "properties: {word: {type: string, secret: true}, roll: {type: string}}"
        secret_keys = ("stub",)
        early_keys = ("seat",)

        def input_files(self):
            return [self.arguments["roll"]] if "roll" in self.arguments else []

        async def run(self, ctx):
            ctx.result.update(stub="stub-" + "5f3a9c71", seat="12c")
            ctx.note(f"said {self.evaluated(ctx).get('word')}")
            (self.folder / "entered").touch()
            ctx.proceed()
"""


@pytest.fixture
def login(install):
    install("runner-login", {"runner.verbs": {"enter": "runner_login:Enter"}}, LOGIN)


def test_what_a_plugin_declares_secret_is_written_nowhere(cli, login):
    outcome = cli.run("""
        steps:
          - {id: door, enter: {word: swordfish-77}}
          - assert: door.stub | length == 13
          - record: {seat: door.seat}
          - {id: echoed, run: [echo, "${{ door.stub }}"]}
    """)
    written = [path for path in outcome.folder.iterdir() if path.is_file()]
    everything = outcome.stdout + outcome.stderr + "".join(path.read_text() for path in written)
    assert "12c" in everything
    assert "5f3a9c71" not in everything
    assert "swordfish" not in everything


def test_only_a_plugins_early_keys_can_be_read_before_its_join(cli, login):
    scenario = "steps: [{id: door, enter: {}, background: true}, {assert: door.%s != ''}, {join: door}]\n"
    cli.run(scenario % "seat")
    assert "join" in cli.refused(scenario % "stub")


def test_resume_refuses_when_a_plugins_input_file_has_changed(cli, login):
    cli.write("roll.txt", "a")
    outcome = cli.run("steps: [{enter: {roll: roll.txt}}]\n")
    cli("run", "scenario.yaml", "--resume", outcome.folder, code=0)
    cli.write("roll.txt", "b")
    assert "roll.txt" in cli("run", "scenario.yaml", "--resume", outcome.folder, code=2).stderr


def test_cleanup_keeps_a_deferred_step_until_its_plugin_is_installed(cli, login):
    outcome = cli.run("steps: [{defer: {manual: true, steps: [{enter: {}}]}}]\n")
    without = cli("cleanup", outcome.folder, env={"PYTHONPATH": ""})
    assert without.code != 0
    assert "no installed package adds the verb `enter`" in without.stdout + without.stderr
    assert not (cli.folder / "entered").exists()
    cli("cleanup", outcome.folder, code=0)
    assert (cli.folder / "entered").exists()


def faulty(install, kind, body):
    source = "import asyncio, sys, time\nfrom typing import TypedDict\nfrom runner.plugin import *\n" + body
    install("runner-slip", {f"runner.{kind}s": {"slip": "runner_slip:Slip"}}, source)


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("verb", "class Slip(Verb): pass", "it has no `run`"),
        ("verb", "class Slip(Verb):\n def run(self, ctx): pass", "`run` must be an `async def`"),
        ("verb", "class Slip(Verb[TypedDict('R', {'status': str})]):\n async def run(self, ctx): pass", "`status`"),
        ("verb", "class Slip(Verb):\n async def run(self, ctx): pass\n def check(self, names): 1 / 0", "ZeroDiv"),
        ("verb", "class Slip(Verb):\n async def run(self, ctx): pass\n def check(self, names): sys.exit(0)", "Exit"),
        ("probe", "class Slip(Source): pass", "it has no `read`"),
        ("driver", "class Slip(Planner[TypedDict('R', {'errors': int})]): pass", "`errors`"),
    ],
)
def test_a_slip_that_can_be_seen_early_is_refused(cli, install, kind, body, cause):
    faulty(install, kind, body)
    step = {"verb": "slip: 1", "probe": "scrape: {slip: 1}", "driver": "load: {slip: 1, count: 1}"}[kind]
    said = cli.refused(f"steps:\n  - {step}")
    assert "runner-slip" in said
    assert cause in said


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("return False", "returned a bool"),
        ("return Failure('bad')", "returned a Failure"),
        ("ctx.result['status'] = 'degraded'", "set `status`"),
        ("1 / 0", "the package runner-slip failed"),
        ("sys.exit(0)", "the package runner-slip failed"),
        ("time.sleep(1.1)", "did not finish in 1 s"),
    ],
)
def test_a_verb_that_slips_fails_its_cell_and_teardown_runs(cli, install, line, cause):
    faulty(install, "verb", f"class Slip(Verb):\n async def run(self, ctx): {line}")
    timeout = "1s" if "sleep" in line else "1m"
    outcome = cli.run(f"steps: [{{slip: 1, timeout: {timeout}}}]\nteardown: [{{run: touch down}}]\n", code=1)
    assert cause in outcome.cell["reason"]
    assert (cli.folder / "down").exists()


def test_a_verb_that_exits_while_it_is_described_does_not_pass(cli, install):
    faulty(install, "verb", "class Slip(Verb):\n async def run(self, ctx): pass\n def describe(self): sys.exit(0)")
    assert "runner-slip" in cli.run("steps: [{slip: 1}]\n", "--dry-run", code=1).stderr
    assert "runner-slip" in cli.run("steps: [{slip: 1}]\n", code=1).results["reason"]


def test_a_task_that_exits_fails_the_run(cli, install):
    body = "async def leave(): sys.exit(0)\nclass Slip(Verb):\n async def run(self, ctx): await asyncio.gather(leave())"
    faulty(install, "verb", body)
    process = cli.start("run", cli.write("scenario.yaml", "steps: [{slip: 1}]"), "--out", "out")
    process.communicate()
    assert process.returncode == 1
    assert json.loads((cli.folder / "out/results.json").read_text())["status"] == "failed"


def test_debugging_shows_where_a_step_failed(cli, install):
    faulty(install, "verb", "class Slip(Verb):\n async def run(self, ctx): 1 / 0")
    cli.write("scenario.yaml", "steps: [{slip: 1}]")
    process = cli.start("run", "scenario.yaml", env={"RUNNER_DEBUG": "1"})
    assert 'runner_slip.py", line 5' in process.communicate()[1]


def test_a_reading_that_was_not_awaited_is_not_ready(cli, install):
    faulty(install, "probe", "class Slip(Source):\n async def read(self, around): return Reading(asyncio.sleep(0))")
    assert "not awaited" in cli.run("steps: [{wait: {slip: 1}}]\n", code=1).cell["reason"]


@pytest.mark.parametrize(
    ("method", "finish", "cause"),
    [
        ("async def perform(self, op): op.ok()", "pass", "twice"),
        ("async def perform(self, op): op.fail('bad')", "pass", "twice"),
        ("async def perform(self, op): op.fail('bad'); 1 / 0", "pass", "twice"),
        ("def call(self, op): op.ok()", "pass", "twice"),
        ("def call(self, op): op.fail('bad')", "pass", "twice"),
        ("def call(self, op): return False", "pass", "not bool"),
        ("async def call(self, op): pass", "pass", "not coroutine"),
        ("def call(self, op): f'GET {self.settings}'", "pass", "needs `text_maker`"),
        ("def call(self, op): 1 / 0", "ctx.result['errors'] = 0", "changed `errors`"),
    ],
)
def test_a_driver_that_slips_gives_no_pass_even_where_errors_are_allowed(cli, install, method, finish, cause):
    planner = "class Slip(Planner):\n driver = Slipping\n def per_operation(self): return ['']\n"
    finishing = f" async def finish(self, summaries, ctx): {finish}"
    faulty(install, "driver", f"class Slipping(ThreadDriver):\n {method}\n{planner}{finishing}")
    outcome = cli.run("steps: [{load: {slip: 'k${{ op.seq }}', count: 5, allow_errors: true}}]\n", code=1)
    assert cause in outcome.cell["reason"]
