"""`runner bisect` on real repositories. The values are exact, so that no test depends on the machine's noise."""

import json
import random
import re
import signal
from xml.etree import ElementTree

import pytest

from runner.judging.bisecting.outcome import Outcome
from tests.builds.repos import GIT_ENV, Repo
from tests.support import ROOT, eventually

pytestmark = pytest.mark.slow

SCENARIO = """
    params: {limit: 15}
    builds:
      source: repo
      shell: |
        echo ${{ build.sha }} >> "$BUILT"
        if test -e hold && test -e "$HOLD"; then touch "$HOLD.reached"; sleep 600; fi
        test ! -e broken
    matrix: {build: "${{ builds }}"}
    steps:
      - {id: ran, run: "cat ${{ matrix.build.src }}/cost"}
      - record: {cost_ms: ran.stdout | int}
      - assert: {name: cheap, that: values.cost_ms < params.limit}
"""


class Project:
    """Thirteen commits, of which the eighth doubles the cost."""

    def __init__(self, cli, broken=(), hold=()):
        self.cli, self.repo, self.shas = cli, Repo(cli.folder / "repo"), []
        for n in range(13):
            self.repo("rm", "--quiet", "--ignore-unmatch", "broken", "hold")
            files = {"cost": "20" if n >= 7 else "10"}
            files |= {name: "" for name, places in {"broken": broken, "hold": hold}.items() if n in places}
            self.shas.append(self.repo.commit(f"<i>change {n}</i>", files=files))
        cli.write("s.yaml", SCENARIO)
        self.built, self.hold, self.out = (cli.folder / name for name in ("built", "hold", "out"))
        self.env = GIT_ENV | {"BUILT": str(self.built), "HOLD": str(self.hold)}
        self.words = ["bisect", "s.yaml", "--good", self.shas[0], "--bad", "main", "--out", "out", "--json"]

    def bisect(self, *args, code=0):
        return json.loads(self.cli(*self.words, *args, code=code, env=self.env).stdout)


def test_a_value_is_followed_past_a_broken_commit_and_the_checkout_is_left_alone(cli):
    project = Project(cli, broken=[5, 4])
    (project.repo.path / "cost").write_text("999")
    before = project.repo.contents()
    found = project.bisect("--value", "cost_ms")
    assert (found["status"], found["commit"], found["candidates"]) == ("found", project.shas[7], [project.shas[7]])
    assert found["ratio"] == pytest.approx(2)
    assert project.repo.contents() == before
    built = project.built.read_text().split()
    assert len(built) == len(set(built)) < 11
    assert set(found["skipped"]) == set(built) & set(project.shas[4:6])
    page = (project.out / "report.html").read_text()
    assert page.count("<circle") == found["cells"]
    assert "&lt;i&gt;change 7" in page
    assert "<i>" not in page
    assert json.loads((project.out / "bisect.json").read_text()) == found


def test_a_parent_that_does_not_build_leaves_a_range(cli):
    project = Project(cli, broken=[6])
    found = project.bisect(code=1)
    assert (found["status"], found["commit"], found["candidates"]) == ("range", None, project.shas[6:8])
    assert project.shas[6] in found["skipped"]
    assert found["symptom"] == "the check `cheap` fails"
    assert found["failures"] == {"before": 0, "after": 5, "of": 5}


def test_params_reach_the_cells_and_checks_that_never_fail_blame_nobody(cli):
    found = Project(cli).bisect("--", "-limit", "50", code=1)
    assert (found["status"], found["commit"], found["candidates"]) == ("none", None, [])


def test_what_fails_at_both_ends_is_named(cli):
    repo = Repo(cli.folder / "repo")
    good = repo.commit("start")
    repo.commit("last")
    cli.write("s.yaml", "builds: {source: repo}\nsteps: [{assert: 1 < 2}, {id: tested, shell: exit 7}]\n")
    said = cli("bisect", "s.yaml", "--good", good, "--bad", "HEAD", code=1, env=GIT_ENV).stdout
    assert "At both ends, in every cell, the step `tested` ends in an error." in said
    assert re.search("At the good commit: .*code 7", said)
    assert said.count("At both ends") == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_it_goes_on_from_its_folder_though_the_branch_has_moved(cli, how):
    project = Project(cli, hold=range(1, 12))
    project.hold.touch()
    process = cli.start(*project.words, "--value", "cost_ms", env=project.env)
    eventually(project.hold.with_suffix(".reached").exists)
    process.send_signal(how)
    first = cli.finish(process)
    if how == signal.SIGINT:
        stopped = json.loads(first.stdout)
        assert (first.code, stopped["status"], stopped["finished"], stopped["cells"]) == (130, "none", False, 8)
    project.hold.unlink()
    project.repo.commit("mended", files={"cost": "10"})
    assert "--value" in cli(*project.words, code=2, env=project.env).stderr
    found = project.bisect("--value", "cost_ms")
    assert (found["commit"], found["skipped"]) == (project.shas[7], [])
    assert project.bisect("--value", "cost_ms") == found
    events = [json.loads(line) for line in (project.out / "run/events.jsonl").read_text().splitlines()]
    begun = [each for each in events if each["event"] == "cell_started" and each["matrix"]]
    assert len(begun) == found["cells"]


def test_a_merge_is_one_commit_and_a_failing_command_is_a_symptom(cli):
    repo = Repo(cli.folder / "repo")
    good = repo.commit("start")
    repo("checkout", "--quiet", "-b", "topic")
    side = repo.commit("start", files={"bug": ""})
    repo("checkout", "--quiet", "main")
    repo.commit("more")
    repo("merge", "--quiet", "--no-edit", "topic")
    merge = repo("rev-parse", "HEAD")
    repo.commit("last")
    cli.write("s.yaml", "builds: {source: repo}\nsteps:\n  - run: test ! -e ${{ builds[0].src }}/bug\n")
    said = cli("bisect", "s.yaml", "--good", good, "--bad", "HEAD", code=0, env=GIT_ENV).stdout
    assert f"FOUND {merge[:12]}" in said
    assert f"--bad {side[:12]}" in said
    swapped = cli("bisect", "s.yaml", "--good", "HEAD", "--bad", good, code=3, env=GIT_ENV)
    assert "give the older commit first" in swapped.stderr


@pytest.mark.parametrize(
    ("scenario", "args", "message"),
    [
        ("steps: [{sleep: 1ms}]", [], "has no `builds`"),
        ("builds: {}\nsteps: [{record: {score: 1}}]", ["--value", "scor"], "no `record` step gives 'scor'"),
        ("builds: {}\nsteps: [{record: {score: 1}}]", ["--value", "score"], "--better"),
        ("builds: {}\nmatrix: {n: [1, 2]}\nsteps: [{sleep: 1ms}]", [], "--only"),
    ],
)
def test_what_cannot_be_bisected_is_refused_before_anything_starts(cli, scenario, args, message):
    cli.write("s.yaml", scenario)
    assert message in cli("bisect", "s.yaml", "--good", "a", "--bad", "b", "--out", "out", *args, code=2).stderr
    assert not (cli.folder / "out").exists()


def test_a_noisy_value_on_a_drifting_machine_is_followed_to_its_commit(cli):
    """The noise and the drift come from the number of the cell, so they are the same in every run."""
    project = Project(cli)
    noise = random.Random(1)
    cli.write("machine", "\n".join(str(1.005**n * noise.gauss(1, 0.03)) for n in range(500)) + "\n")
    scenario = """
        builds: {source: repo}
        steps:
          - {id: cost, run: "cat ${{ builds[0].src }}/cost"}
          - {id: machine, shell: "cd $(dirname $BUILT); head -1 machine; sed -i 1d machine"}
          - record: {score: (machine.stdout | float) * 1000 / (90 + (cost.stdout | int))}
    """
    cli.write("s.yaml", scenario)
    found = project.bisect("--value", "score", "--better", "higher")
    assert found["commit"] == project.shas[7]
    assert found["interval"][0] < 100 / 110 < found["interval"][1] < 1
    plot = ElementTree.parse(project.out / "commits.svg")
    dots = [(dot.findtext("{*}title"), float(dot.get("cx"))) for dot in plot.iterfind(".//{*}circle")]
    assert len(dots) == found["cells"]
    places = [int(re.search(r"change (\d+)", tip)[1]) for tip, _ in sorted(dots, key=lambda dot: dot[1])]
    assert places == sorted(places)
    assert {0, 6, 7, 12} <= set(places)
    assert "](commits.svg)" in (project.out / "results.md").read_text()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_cell_that_was_broken_off_is_no_failure_and_only_it_is_run_again(cli, how):
    project = Project(cli)
    wait = 'echo >> "$HOLD"; if test $(wc -l < "$HOLD") = 12; then touch "$HOLD.reached"; sleep 600; fi'
    cli.write("s.yaml", SCENARIO.replace("    steps:\n", f"    steps:\n      - shell: {wait}\n"))
    process = cli.start(*project.words, env=project.env)
    eventually(project.hold.with_suffix(".reached").exists)
    process.send_signal(how)
    first = cli.finish(process)
    if how == signal.SIGTERM:
        assert (first.code, json.loads(first.stdout)["cells"]) == (143, 11)
        assert "To go on" in first.stderr
    found = project.bisect()
    assert found["commit"] == project.shas[7]
    assert project.hold.read_text().count("\n") == found["cells"] + 1


def test_a_bisect_from_within_the_checkout_leaves_its_branch_and_changes_alone(cli):
    project = Project(cli)
    project.repo("checkout", "--quiet", "-b", "mine", project.shas[3])
    (project.repo.path / "cost").write_text("999")
    project.repo("add", "cost")
    scenario = cli.write("s.yaml", SCENARIO.replace("source: repo", "source: repo\n      cache: cache"))
    before = project.repo.contents()
    words = ["bisect", scenario, "--good", "mine", "--bad", "main", "--out", project.out, "--json"]
    done = cli.finish(cli.start(*words, env=project.env, cwd=project.repo.path), code=0)
    assert json.loads(done.stdout)["commit"] == project.shas[7]
    assert project.repo.contents() == before


@pytest.mark.parametrize(
    ("broken", "args", "message"),
    [
        ([0], [], "exited with code 1"),
        ([12], [], "exited with code 1"),
        ([], ["--bad", "mian"], "mian"),
        ([], ["--good", "main"], "the same commit"),
    ],
)
def test_ends_that_cannot_be_used_are_exit_3_and_the_json_has_every_key(cli, broken, args, message):
    found = Project(cli, broken=broken).bisect(*args, code=3)
    assert (found["status"], found["commit"], found["finished"]) == ("none", None, False)
    assert message in found["reason"]
    assert found.keys() == Outcome.__annotations__.keys()


def test_the_page_names_every_key():
    page = (ROOT / "docs/bisect.md").read_text()
    assert [key for key in Outcome.__annotations__ if f"`{key}`" not in page] == []


def test_a_second_bisect_takes_its_builds_from_the_cache_unless_it_is_to_rebuild(cli):
    project = Project(cli)
    project.bisect()
    built = project.built.read_text()
    project.bisect("--out", "second")
    assert project.built.read_text() == built
    project.bisect("--out", "third", "--rebuild")
    assert project.built.read_text() == built * 2


@pytest.mark.parametrize("name", ["report.html", "events.jsonl"])
def test_a_folder_with_other_results_is_refused(cli, name):
    project = Project(cli)
    kept = cli.write(f"out/{name}", "mine")
    said = cli(*project.words, code=2, env=project.env).stderr
    assert "choose another --out" in said
    assert "--resume" not in said
    assert (list(project.out.iterdir()), kept.read_text()) == ([kept], "mine")


def test_a_teardown_that_fails_is_told_beside_the_answer(cli):
    project = Project(cli)
    cli.write("s.yaml", SCENARIO + "    teardown:\n      - run: 'false'\n")
    said = cli(*project.words[:-1], code=0, env=project.env).stdout
    assert "FOUND" in said
    assert "Its teardown failed" in said
    assert "Its teardown failed" in (project.out / "results.md").read_text()


def test_the_scenario_of_a_gate_with_another_axis_needs_no_change(cli):
    project = Project(cli)
    scenario = """
        builds: {source: repo, refs: {before: elsewhere, after: ""}}
        matrix: {build: "${{ builds }}", size: [0, 1]}
        repetitions: {min: 3, max: 9}
        steps:
          - {id: ran, run: "cat ${{ matrix.build.src }}/cost"}
          - record: {score: (ran.stdout | int) * matrix.size}
        report:
          compare: {axis: build, baseline: before, fail_on: worse, better: {score: lower}}
    """
    cli.write("s.yaml", scenario)
    assert project.bisect("--value", "score", "--only", "size=1")["commit"] == project.shas[7]
    assert project.bisect("--value", "score", "--only", "size=0", "--out", "flat", code=1)["status"] == "none"
