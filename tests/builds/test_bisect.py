"""`runner bisect` on real repositories. The values are exact, so that no test depends on the machine's noise."""

import json
import signal

import pytest

from tests.builds.repos import GIT_ENV, Repo
from tests.support import eventually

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
