"""`runner trend`, from folders to its page. Only the last tests start the command."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from runner.cli.trend import command
from runner.results.folder import RunFolder
from runner.spec.problems import BadInput
from tests.report.runs import cell, run_of

FORMAT_1 = Path(__file__).parent / "format-1"
MACHINE = {"Host": "bench", "System": "Linux 6.1 x86_64", "CPU": "2 × EPYC", "Memory": "15.6 GiB"}
STEP = [1.0] * 4 + [2.0] * 4


class Nights:
    """A folder of runs, one a day, whose ids are their numbers."""

    def __init__(self, folder):
        self.folder, self.count = folder, 0

    def add(self, *cells, conditions=None, **fields):
        self.count += 1
        given = {"id": str(self.count), "started_at": f"2026-01-{self.count:02}T03:00:00+00:00"}
        results = run_of(list(cells), conditions=MACHINE | (conditions or {}), **given | fields)
        path = self.folder / "runs" / str(100 - self.count)  # the names' order is not the runs'
        RunFolder(path).write_results(results)
        return path

    def each(self, numbers, matrix=None, **fields):
        for number in numbers:
            self.add(cell({"wall_s": number}, matrix=matrix), **fields)

    def invoke(self, *args):
        arguments = [self.folder / "runs", "--out", self.folder / "out", *args]
        return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)

    def trend(self, *args):
        return json.loads(self.invoke("--json", *args).stdout)

    def lengths(self, *args):
        return sorted(len(series["points"]) for series in self.trend(*args)["series"])

    @property
    def page(self):
        return (self.folder / "out" / "trend.html").read_text()


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


def test_steps_come_worst_first_with_the_runs_on_their_sides(nights):
    for x in STEP:
        nights.add(cell({"ops_per_s": x**4, "items": x**3, "wall_s": x, "cpu_s": x**2, "flat_s": 1, "word": "a"}))
    changes = nights.trend()["changes"]
    assert [(each["value"], each["ratio"], each["verdict"]) for each in changes] == [
        ("cpu_s", 4, "worse"),
        ("wall_s", 2, "worse"),
        ("items", 8, "changed"),
        ("ops_per_s", 16, "better"),
    ]
    assert {(each["before"], each["after"]) for each in changes} == {("4", "5")}
    assert re.findall('aria-label="(.*?)"', nights.page) == ["cpu_s", "wall_s", "items", "ops_per_s", "flat_s"]
    assert ">4× worse</text>" in nights.page
    assert nights.invoke().stdout.startswith("Trend: 2 steps worse, ")


def test_the_scenarios_direction_and_tolerance_hold(nights):
    for x in STEP:
        nights.add(cell({"items": x * x, "wall_s": 5 + x}), report={"compare": {"better": {"items": "lower"}}})
    nights.add(cell({"items": 4}), report={"compare": {"better": {"items": "higher"}, "tolerance": 0.5}})
    assert [(each["value"], each["verdict"]) for each in nights.trend()["changes"]] == [("items", "better")]


def test_a_step_from_zero_has_no_ratio(nights):
    nights.each([0] * 4 + [3] * 4)
    assert [(each["ratio"], each["verdict"]) for each in nights.trend()["changes"]] == [(None, "worse")]


@pytest.mark.parametrize(
    "other",
    [
        {"scenario": "other"},
        {"layer": "real"},
        {"params": {"rate": 2}},
        {"matrix": {"size": 2}},
        {"conditions": {"Host": "other"}},
        {"conditions": {"CPU": "4 × EPYC"}},
        {"conditions": {"Memory": "31.2 GiB"}},
        {"conditions": {"System": "Linux 6.1 aarch64"}},
    ],
    ids=str,
)
def test_unlike_runs_are_never_one_series(nights, other):
    nights.each(STEP[:4])
    nights.each(STEP[4:], **other)
    assert nights.lengths() == [4, 4]


def test_an_update_continues_the_series_and_is_named_at_the_step(nights):
    nights.each(STEP[:4])
    nights.each(STEP[4:], conditions={"System": "Linux 6.2 x86_64", "Memory": "15.7 GiB"})
    assert nights.trend()["changes"][0]["conditions"]["System"] == ["Linux 6.1 x86_64", "Linux 6.2 x86_64"]


def test_hosts_of_one_kind_share_a_series_only_when_asked(nights):
    nights.each([1], conditions={"Host": "a"})
    nights.each([1], conditions={"Host": "b"})
    assert nights.lengths() == [1, 1]
    nights.each([1], conditions={"Host": "c"})
    nights.each([1], conditions={"Host": "d", "CPU": "2 × Xeon"})
    nights.each([1, 1])
    assert nights.lengths() == [1, 1, 1, 1, 2]
    assert "give --any-host" in nights.page
    assert nights.lengths("--any-host") == [1, 5]
    assert "give --any-host" not in nights.page


@pytest.mark.parametrize("name", ["main", None])
def test_a_build_keeps_its_series_while_its_commit_moves(nights, name):
    for n, number in enumerate(STEP):
        commit = f"abc{n}" * 10
        build = name or commit[:8]
        conditions = {f"Build {build}": f"{commit[:12]} (main)", "Build v1": "111111111111 (v1)"}
        cells = cell({"wall_s": number}, matrix={"build": build}), cell({"wall_s": 1}, matrix={"build": "v1"})
        nights.add(*cells, conditions=conditions, params={"refs": ["v1", f"new={commit}"]})
    (change,) = nights.trend()["changes"]
    assert (change["before_commit"], change["after_commit"]) == ("abc3" * 3, "abc4" * 3)


def test_two_builds_named_by_their_hashes_stay_two_rows(nights):
    names = ["a" * 12, "b" * 12]
    cells = [cell({"wall_s": 1}, matrix={"build": name}) for name in names]
    nights.add(*cells, conditions={f"Build {name}": f"{name} ({name})" for name in names})
    assert nights.lengths() == [1, 1]


@pytest.mark.parametrize(
    "cells",
    [
        [cell({"wall_s": 9}, status="invalid")],
        [cell({"wall_s": 9}, status="error")],
        [cell({"wall_s": 9}, status="interrupted")],
        [cell({"wall_s": 9}), cell({}, 2, status="dnf")],
        [cell({"wall_s": 9}, status="failed", aborted=True)],
        [cell({"wall_s": 0.1}, status="failed")],
        [cell({"wall_s": 9}, bounds={"wall_s": "at_least"})],
        [cell({"wall_s": None}, infinite={"wall_s": 1})],
        [cell({"wall_s": 9}, profiled_values=["wall_s"])],
        [cell({"wall_s": "slow"})],
        [],
    ],
)
def test_what_was_not_measured_gives_no_point_but_a_warning(nights, cells):
    nights.each([1] * 4)
    for _ in range(4):
        nights.add(*cells)
    found = nights.trend()
    assert [point["median"] for point in found["series"][0]["points"]] == [1] * 4
    assert found["warnings"][0].startswith("wall_s has no point in the last 4 runs")
    assert '<header class="warn">' in nights.page


def test_a_slowdown_that_fails_a_check_is_still_a_step(nights):
    for number in STEP:
        nights.add(cell({"wall_s": number}, status="failed" if number > 1 else "passed"))
    assert [each["ratio"] for each in nights.trend()["changes"]] == [2]
    assert "the run after it failed" in nights.page


def test_a_value_that_is_always_profiled_has_a_trend_that_says_so(nights):
    nights.add(cell({"wall_s": 1}, profiled_values=["wall_s"]))
    assert nights.lengths() == [1]
    assert "under a profiler" in nights.page


def test_a_run_counts_once(nights):
    path = nights.add(cell({"wall_s": 1}))
    shutil.copytree(path, path.with_name("copy"))
    (path.parent / "loop").symlink_to(path.parent)
    found = nights.trend(path, path / "results.json")
    assert (found["runs"], len(found["series"][0]["points"])) == (1, 1)


def test_what_cannot_be_read_is_named_and_passed_over(nights):
    good = nights.add(cell({"wall_s": 1}))
    bad = [nights.add(status="running"), nights.add(started_at="soon"), nights.add(format=99), nights.add()]
    (bad[-1] / "results.json").write_text('{"format": 1, "sce')
    bad += [good.with_name("empty"), good.with_name("gutted"), nights.folder / "absent"]
    good.with_name("empty").mkdir()
    (good.with_name("gutted") / "cells").mkdir(parents=True)
    done = nights.invoke("--json", bad[-1])
    found = json.loads(done.stdout)
    assert (found["runs"], {each["path"] for each in found["skipped"]}) == (1, set(map(str, bad)))
    assert all(str(path) in done.stderr and str(path) in nights.page for path in bad)


def test_no_readable_run_is_bad_input_and_writes_nothing(nights):
    with pytest.raises(BadInput, match="found no run"):
        nights.invoke()
    assert not (nights.folder / "out").exists()


def test_users_text_stays_text_and_the_page_fetches_nothing(nights):
    text = '<img src=x>"\x1b[2J'
    for n, number in enumerate(STEP):
        fields = {"scenario": text, "layer": text, "params": {text: text}}
        conditions = {"Host": text, "commit": f"{text}{n}", text: f"{text}{n}"}
        nights.add(cell({text: number}, matrix={text: text}), conditions=conditions, **fields)
    assert "\x1b" not in nights.invoke(nights.folder / text).output + nights.page
    assert "&lt;img" in nights.page
    assert not re.search(r"<img|<script|url\(|@import|href=\"(?!data:|#)", nights.page)


@pytest.mark.slow
def test_the_last_judged_copy_stands_for_its_run(cli):
    shutil.copytree(FORMAT_1, cli.folder / "runs" / "a")
    cli("judge", "runs/a", "--out", "runs/b", "--record", "one=1")
    cli("judge", "runs/b", "--out", "runs/c", "--record", "two=2")
    (cli.folder / "runs" / "c" / "events.jsonl").unlink()
    found = json.loads(cli("trend", "runs", "--json", code=0).stdout)
    assert (found["runs"], found["copies"]) == (1, ["runs/a", "runs/b"])
    assert {series["value"] for series in found["series"]} == {"push_s", "one", "two"}


@pytest.mark.slow
def test_a_format_1_folder_opens(cli):
    found = json.loads(cli("trend", FORMAT_1, "--json", code=0).stdout)
    assert [series["points"][0]["median"] for series in found["series"]] == [10.2, 5.2]
    assert (cli.folder / "trend" / "trend.html").is_file()


@pytest.mark.slow
def test_the_documented_job_keeps_its_runs_from_night_to_night(tmp_path):
    docs = Path(__file__).parents[2] / "docs"
    (scenario,) = re.findall(r"```yaml\n(.*?)```", (docs / "trend.md").read_text(), re.DOTALL)
    (job,) = re.findall(r"```yml\n(name: nightly.*?)```", (docs / "ci.md").read_text(), re.DOTALL)
    commands = [step["run"] for step in yaml.safe_load(job)["jobs"]["trend"]["steps"] if "run" in step][1:]

    def bash(script, folder, **env):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "GIT_CONFIG_GLOBAL": os.devnull} | env
        subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=env, check=True)

    (tmp_path / "origin").mkdir()
    (tmp_path / "origin" / "nightly.yaml").write_text(scenario)
    bash("git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a", tmp_path / "origin")
    for night in "12":
        bash(f"git clone -q origin {night}/checkout", tmp_path)
        env = {"RUNNER_TEMP": str(tmp_path / night), "GITHUB_STEP_SUMMARY": str(tmp_path / night / "summary")}
        env |= {"GITHUB_RUN_ID": night, "GITHUB_RUN_ATTEMPT": "1", "GITHUB_SHA": f"c0ffee{night}"}
        for script in commands:
            bash(script, tmp_path / night / "checkout", **env)
    assert "2 runs, 1 series." in (tmp_path / "2" / "summary").read_text()
    assert "c0ffee1" in (tmp_path / "2" / "checkout" / "trend" / "trend.html").read_text()
