"""`builds` and `corpus` through the command line."""

import os
import shutil
import signal

import psutil
import pytest

from tests.builds.repos import GIT_ENV, Repo
from tests.support import alive, eventually

pytestmark = pytest.mark.slow

VERSIONS = """
    params: {builds: [all]}
    builds:
      refs: {float: 1.10, octal: 0123456, boolean: no, branch: topic/x, checkout: ""}
      select: ${{ params.builds }}
      command: cp version ${{ build.dir }}
    matrix:
      build: ${{ builds }}
    steps:
      - {id: ran, run: "cat ${{ matrix.build.dir }}/version"}
      - record: {version: ran.stdout, sha: matrix.build.sha, dirty: matrix.build.dirty}
"""


def held_build(tmp_path):
    """A build that notes its pid in `started`, and is half done until the file `go` exists."""
    return f"""
        builds:
          source: my répo
          refs: [main]
          shell: |
            echo -n half >> ${{{{ build.dir }}}}/product
            echo $$ >> '{tmp_path}/started'
            until test -e '{tmp_path}/go'; do sleep 0.05; done
            echo -n ' and half' >> ${{{{ build.dir }}}}/product
        steps:
          - {{id: ran, run: "cat ${{{{ builds[0].dir }}}}/product"}}
          - assert: ran.stdout == 'half and half'
    """


def lines(path):
    return path.read_text().split() if path.exists() else []


def test_each_cell_runs_and_records_its_own_commit(cli, tmp_path):
    """The refs look like numbers to YAML, a branch moves, and the runs' own folders lie in the checkout."""
    repo = Repo(tmp_path)
    cli.write("scenario.yaml", VERSIONS)
    repo("add", "scenario.yaml")
    repo.commit("a decoy", tag="1.1")
    commits = {name: repo.commit(name, tag=tag) for name, tag in {"float": "1.10", "octal": "0123456"}.items()}
    commits |= {"boolean": repo.commit("boolean", tag="no"), "branch": repo.commit("branch")}
    repo("branch", "topic/x")
    commits["checkout"] = repo.commit("checkout")

    first = cli.run("scenario.yaml", env=GIT_ENV)
    assert {cell["matrix"]["build"]: cell["values"] for cell in first.cells} == {
        name: {"version": name, "sha": sha, "dirty": False} for name, sha in commits.items()
    }
    assert all(sha[:12] in first.markdown for sha in commits.values())

    moved = repo.commit("moved")
    repo("branch", "--force", "topic/x")
    (tmp_path / "version").write_text("edited")
    second = cli.run("scenario.yaml", "--", "-builds", "branch,mine=,old=1.10", env=GIT_ENV)
    assert [cell["values"] for cell in second.cells] == [
        {"version": "moved", "sha": moved, "dirty": False},
        {"version": "edited", "sha": moved, "dirty": True},
        {"version": "float", "sha": commits["float"], "dirty": False},
    ]
    assert "dirty" in second.results["conditions"]["Build mine"]
    assert repo("status", "--porcelain").splitlines() == ["M version", "?? out1/", "?? out2/"]


def test_a_builds_warning_is_the_runs(cli, repo):
    repo.commit("1", tag="main")
    run = cli.run("builds: {source: my répo, refs: [main]}\nsteps: [{sleep: 1ms}]", env=GIT_ENV)
    (warning,) = run.results["warnings"]
    assert "refs/tags/main or refs/heads/main" in warning


def test_a_failed_build_is_exit_3_with_its_logs_tail(cli, repo):
    repo.commit("1")
    scenario = """
        builds: {source: my répo, refs: [main], shell: "seq 1000; echo undefined $((6 * 7)) >&2; exit 2"}
        steps: [{run: touch measured}]
        teardown: [{run: touch torn-down}]
    """
    run = cli.run(scenario, code=3, env=GIT_ENV)
    assert "exited with code 2" in run.results["reason"]
    assert "undefined 42" in run.stdout + run.stderr
    assert "undefined 42" in run.markdown
    assert (run.cells, (cli.folder / "measured").exists(), (cli.folder / "torn-down").exists()) == ([], False, True)


def test_two_runs_at_once_share_one_build(cli, repo, tmp_path):
    repo.commit("1")
    cli.write("scenario.yaml", held_build(tmp_path))
    runs = {out: cli.start("run", "scenario.yaml", "--out", out, env=GIT_ENV) for out in ("a", "b")}
    try:
        journals = [tmp_path / out / "events.jsonl" for out in runs]
        eventually(lambda: any(j.exists() and "another run that is building" in j.read_text() for j in journals))
    finally:
        (tmp_path / "go").touch()
    for out, process in runs.items():
        cli.finish(process, out, code=0)
    assert len(lines(tmp_path / "started")) == 1


@pytest.mark.parametrize(("signum", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_an_interrupted_build_is_ended_and_never_used(cli, repo, tmp_path, signum, code):
    repo.commit("1")
    process = cli.start("run", cli.write("scenario.yaml", held_build(tmp_path)), "--out", "first", env=GIT_ENV)
    (pid,) = eventually(lambda: lines(tmp_path / "started"))
    process.send_signal(signum)
    cli.finish(process, code=code)
    eventually(lambda: not alive(pid))
    (tmp_path / "go").touch()
    cli.run("scenario.yaml", env=GIT_ENV)


def test_an_interrupted_mirror_is_never_taken_for_a_whole_one(cli, repo, tmp_path):
    repo.commit("1")
    repo.commit("2")
    # git runs this hook in place of pack-objects, so the clone has begun and has no objects yet.
    hook = cli.write("hook", f"#!/bin/sh\necho $$ > '{tmp_path}/stalled'\nexec sleep 600\n")
    hook.chmod(0o755)
    stalling = GIT_ENV | {"GIT_CONFIG_GLOBAL": str(cli.write("config", f"[uploadpack]\npackObjectsHook = {hook}\n"))}
    cli.write("scenario.yaml", "corpus: {repos: {one: my répo}}\nsteps:\n- assert: corpus[0].commits == 2")
    process = cli.start("run", "scenario.yaml", "--out", "first", env=stalling)
    (pid,) = eventually(lambda: lines(tmp_path / "stalled"))
    os.kill(int(pid), signal.SIGSTOP)
    (draft,) = (tmp_path / ".runner/corpus").glob("*/HEAD")
    shutil.copytree(draft.parent, tmp_path / "left")  # git tidies up at a signal, but not at a power cut
    gits = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    process.kill()
    cli.finish(process)
    eventually(lambda: not any(map(alive, gits)))
    shutil.rmtree(draft.parent, ignore_errors=True)
    (tmp_path / "left").rename(draft.parent)
    assert "mirroring one" in cli.run("scenario.yaml", env=GIT_ENV).stderr


def test_each_repository_has_its_own_repetitions_and_the_order_is_interleaved(cli, repo):
    repo.commit("1")
    scenario = """
        builds: {source: my répo, refs: {a: main, b: ""}}
        corpus:
          repos: {twice: {url: my répo, repetitions: 2}, once: my répo}
        matrix: {repo: "${{ corpus }}", build: "${{ builds }}"}
        steps:
          - file: {path: order, append: true, text: "${{ matrix.repo.name }}-${{ matrix.build.name }} "}
    """
    plan = cli.run(scenario, "--dry-run", env=GIT_ENV)
    assert "twice" in plan.stdout
    assert not (cli.folder / ".runner").exists()
    cli.run(scenario, env=GIT_ENV)
    assert lines(cli.folder / "order") == ["twice-a", "twice-b", "once-a", "once-b", "twice-a", "twice-b"]


def test_resume_refuses_a_build_that_has_changed(cli, repo):
    repo.commit("1")
    run = cli.run("builds: {source: my répo, refs: [main]}\nsteps: [{sleep: 1ms}]", env=GIT_ENV)
    journal = run.folder / "events.jsonl"
    events = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(events[: next(n for n, event in enumerate(events) if '"001-r1"' in event)]))
    repo.commit("2")
    assert (
        "builds or corpus have changed" in cli("run", "scenario.yaml", "--resume", "out1", code=2, env=GIT_ENV).stderr
    )


def test_a_selection_that_matches_nothing_is_exit_2(cli):
    run = cli.run(VERSIONS, "--", "-builds", "brnch", code=2)
    assert "'brnch' is not among the refs" in run.stderr
    assert not run.folder.exists()


def test_validate_finds_mistakes_in_both_sections(cli):
    said = cli.refused("""
        setup: [{let: {chosen: "'a'"}}]
        builds:
          refs: {a: main}
          command: make && cp app ${{ build.dir }}
          env: {OUT: "${{ build.folder }}"}
        corpus: {repos: {a: a.git}, select: "${{ chosen }}"}
        matrix: {build: "${{ builds }}"}
        steps: [{run: "${{ matrix.build.binary }}"}]
    """)
    for expected in ("`&&` needs a shell", "folder", "can read params but not 'chosen'", "binary"):
        assert expected in said
