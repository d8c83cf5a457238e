"""Input that would hang the runner, or take it down, ends in good order."""

import json
import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.engine.planning.plan import validate
from runner.engine.running.disk import room_in
from runner.expr.library.patterns import MAX_SEARCH_S
from runner.spec.problems import BadInput
from runner.spec.scenario import load
from tests.engine.in_process import run
from tests.expr.test_limits import EXPRESSIONS
from tests.support import eventually

ENDLESS = "text is search('^(a|aa|\\\\w+\\\\s?)+$')"
TEXT = {"let": {"text": "'a' * 60 ~ '!'"}}
SOON = {"timeout": "100ms"}


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (SOON | {"assert": [ENDLESS, "true"]}, "dnf"),
        (SOON | {"if": ENDLESS, "assert": "true"}, "dnf"),
        (SOON | {"for_each": {"in": [1], "steps": [{"record": {"v": ENDLESS}}]}}, "dnf"),
        (SOON | {"for_each": {"in": [1], "steps": [{"if": ENDLESS, "sleep": "0s"}]}}, "dnf"),
        (SOON | {"shell": {"command": "echo ${{ text }}", "parse": {"regex": "^(?P<w>a|aa|\\w+\\s?)+$"}}}, "dnf"),
        (SOON | {"wait": {"until": ENDLESS}}, "dnf"),
        ({"wait": {"until": ENDLESS, "within": "100ms"}}, "passed"),
        ({"start": "s"}, "error"),
    ],
)
def test_an_endless_search_ends_with_its_step(tmp_path, step, status):
    service = {"command": "sleep 60", "ready": {"command": "true", "until": ENDLESS, "timeout": "1s"}}
    steps = [TEXT, step, {"always": True, "record": {"after": "1"}}]
    (cell,) = run(tmp_path, {"services": {"s": service}, "steps": steps}).cells
    assert (cell.status, cell.values) == (status, {"after": 1})
    assert cell.elapsed_s < MAX_SEARCH_S
    assert {check.verdict for check in cell.checks} == ({"skipped"} if "assert" in step else set())


def test_a_signal_ends_an_endless_search(cli):
    steps = [TEXT, {"assert": "true"}, {"assert": ENDLESS}]
    cli.write("s.yaml", json.dumps({"steps": steps, "teardown": [{"run": "touch torn-down"}]}))
    process = cli.start("run", "s.yaml", "--out", "out")
    journal = cli.folder / "out/events.jsonl"
    eventually(lambda: journal.exists() and "assert-2" in journal.read_text())
    process.send_signal(signal.SIGTERM)
    cell = cli.finish(process, "out", code=143).cell
    assert (cell["reason"], cell["later_errors"]) == ("interrupted by SIGTERM", [])
    assert (cli.folder / "torn-down").exists()


def checked(folder, scenario):
    (folder / "s.yaml").write_text(json.dumps(scenario))
    return validate(load(folder / "s.yaml"), {})


def test_validation_leaves_an_endless_search_to_the_run(tmp_path):
    assert checked(tmp_path, {"steps": [{"assert": ENDLESS.replace("text", "('a' * 60 ~ '!')", 1)}]}) == []


def test_a_huge_axis_is_refused(tmp_path):
    with pytest.raises(BadInput, match="900,000 values are beyond the limit"):
        checked(tmp_path, {"matrix": {"n": "${{ range(900000) }}"}, "steps": [{"sleep": "0s"}]})


def test_exactly_20000_steps(tmp_path):
    scenario = {"routines": {"r": [{"let": {"a": 1}}] * 199}, "steps": [{"call": "r"}] * 100}
    assert checked(tmp_path, scenario) == []
    scenario["steps"].append({"sleep": "0s"})
    with pytest.raises(BadInput, match="beyond the limit of 20,000 steps"):
        checked(tmp_path, scenario)


def test_calls_and_loops_that_nest_too_deep(tmp_path):
    def nested(step):
        for _ in range(15):
            step = {"for_each": {"in": [1], "steps": [step]}}
        return [step]

    routines = {f"r{n}": nested({"call": f"r{n + 1}"}) for n in range(18)} | {"r18": [{"sleep": "0s"}]}
    with pytest.raises(BadInput, match="beyond the limit of 100 levels"):
        checked(tmp_path, {"routines": routines, "steps": [{"call": "r0"}]})


@pytest.mark.parametrize(
    "steps",
    [
        [{"record": {"v": "10**400"}}],
        [{"let": {"v": "[]"}}, {"for_each": {"in": "${{ range(200) }}", "steps": [{"let": {"v": "[v]"}}]}}],
        [{"let": {"v": "[1]"}}, {"for_each": {"in": "${{ range(60) }}", "steps": [{"let": {"v": "[v, v]"}}]}}],
    ],
)
def test_a_value_beyond_the_limits_is_refused(tmp_path, steps):
    assert "beyond the limit" in run(tmp_path, {"steps": steps}).reason


def places(source):
    hole = "${{ " + source + " }}"
    return [
        {"record": {"v": source}},
        {"table": {"name": "t", "in": [hole], "columns": {"a": source}}},
        {"id": "l", "for_each": {"in": hole, "steps": [{"let": {"v": "item"}}]}},
        {"assert": {"that": f"({source}) == x", "name": hole}},
        {"run": ["true", hole]},
        {"sleep": hole},
    ]


@settings(max_examples=int(os.environ.get("EXAMPLES", 30)))
@given(EXPRESSIONS, st.integers(0, len(places("")) - 1))
def test_no_expression_makes_the_runner_report_a_bug(source, place):
    # `x` keeps validation from evaluating it, so that the run and its reports see the value.
    step = places(f"({source}) if x else 0")[place] | {"timeout": "1s"}
    with tempfile.TemporaryDirectory() as folder:
        try:
            results = run(Path(folder), {"steps": [{"let": {"x": {"n": 1}}}, step]})
        except BadInput:
            return
    assert "bug to report" not in repr(results)
    assert "could not be written" not in repr(results)


@pytest.mark.parametrize(
    ("blocks", "free", "available", "files", "free_files", "as_root", "room"),
    [
        (100, 50, 40, 9, 1, False, 40 * 2**20),
        (100, 50, 0, 9, 1, False, 0),
        (100, 50, 0, 9, 1, True, 18 * 2**20),
        (100, 16, 0, 9, 1, True, 0),
        (100, 50, 40, 9, 0, False, 0),
        (100, 50, 40, 0, 0, False, 40 * 2**20),
        (0, 0, 0, 0, 0, False, float("inf")),
    ],
)
def test_the_room_on_a_disk(blocks, free, available, files, free_files, as_root, room):
    disk = os.statvfs_result((2**20, 2**20, blocks, free, available, files, free_files, free_files, 0, 255))
    assert room_in(disk, as_root=as_root) == room
