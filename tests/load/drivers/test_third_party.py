"""A driver and a probe from one file of another package, written as briefly as they can be."""

import pytest

from runner.load.drivers.base import Planner, import_driver
from runner.results.failures import SetupFailure

pytestmark = pytest.mark.slow

PACKAGE = '''
from dataclasses import dataclass
from typing import TypedDict

from runner.load.drivers.base import Planner
from runner.load.drivers.simple import CoroutineDriver
from runner.load.plan import Work
from runner.probes.source import Reading, Source


class Knock(CoroutineDriver):
    async def perform(self, op):
        if op.seq == 0:
            raise ValueError(f"{self.settings['door']} refused {self.settings['code']}")


class KnockPlanner(Planner[object]):
    schema = """
        doc: Knock on a door.
        properties:
          door: {doc: The door., type: string}
          code: {doc: Its code., type: string, secret: true}
    """
    driver = Knock
    described_by = ("door",)


@dataclass
class Own:
    pass


class OwnSettings(KnockPlanner):
    async def prepare(self, value, cell):
        return Work(Own(), ("door",))


class Summarising(Knock):
    def summary(self):
        return Own()


class OwnSummary(KnockPlanner):
    driver = Summarising


class Door(TypedDict):
    asked: int


class Peek(Source[Door]):
    schema = "{doc: Look through a door., type: string}"
    asked = 0

    async def read(self, around):
        self.asked += 1
        if self.asked == 1:
            raise ConnectionRefusedError
        value = {"asked": self.asked}
        return value if self.evaluated(around) == "bare" else Reading(value)
'''
ENTRY_POINTS = """
[runner.drivers]
knock = doors:KnockPlanner
own_settings = doors:OwnSettings
own_summary = doors:OwnSummary
[runner.probes]
peek = doors:Peek
"""


@pytest.fixture(autouse=True)
def installed(cli, monkeypatch):
    cli.write("site/doors-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: doors\nVersion: 1\n")
    cli.write("site/doors-1.dist-info/entry_points.txt", ENTRY_POINTS)
    monkeypatch.setenv("PYTHONPATH", str(cli.write("site/doors.py", PACKAGE).parent))


def test_a_driver_runs_here_and_on_a_cluster_and_a_probe_is_waited_for(cli):
    run = cli.run("""
        params: {code: open-sesame}
        steps:
          - id: here
            load: {knock: {door: front, code: "${{ params.code }}"}, count: 10, allow_errors: true}
          - id: away
            load: {knock: {door: back, code: hunter2}, count: 10, allow_errors: true, machines: 2}
          - id: look
            wait: {peek: front}
        """)
    steps = run.cell["steps"]
    for name, door in (("here", "front"), ("away", "back")):
        assert steps[name]["by_target"] == {door: {"ops": 10, "ok": 9, "errors": 1}}
        assert steps[name]["records"] == 9
        assert steps[name]["error_examples"] == {"ValueError": f"{door} refused ***"}
    assert steps["look"]["value"] == {"asked": 2}
    written = run.stdout + run.stderr + "".join(path.read_text() for path in run.folder.rglob("*") if path.is_file())
    assert "hunter2" not in written and "open-sesame" not in written


def test_a_probes_result_type_says_what_may_be_read(cli):
    assert "did you mean 'asked'" in cli.refused("steps: [{wait: {peek: front, until: value.askde > 1}}]")


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ("load: {own_settings: {}, count: 1}", "doors.Own cannot travel"),
        ("load: {own_summary: {}, count: 1}", "doors.Own cannot travel"),
        ("wait: {peek: bare}", "the probe `peek` must return Reading(value), not dict"),
    ],
)
def test_an_authors_mistake_is_named(cli, step, complaint):
    run = cli.run(f"steps:\n- {step}", code=None)
    assert run.cell["status"] == "error" and complaint in run.stdout


@pytest.mark.parametrize(
    ("reference", "complaint"),
    [("absent:Knock", "install its package on every machine"), ("json:loads", "does not extend Driver")],
)
def test_a_generator_that_lacks_the_driver_says_so(reference, complaint):
    with pytest.raises(SetupFailure, match=complaint):
        import_driver("knock", reference)


def test_a_planner_must_name_its_driver(tmp_path):
    with pytest.raises(SetupFailure, match="must set `driver`"):
        Planner({}, {}, tmp_path).driver_reference()
