"""What builds again though the commit is the same: `inputs` and `--rebuild`."""

import os
from pathlib import Path

import pytest

from runner.builds.inputs import Inputs
from runner.results.failures import SetupFailure
from tests.builds.repos import GIT_ENV, prepared


@pytest.fixture
def build(tmp_path, repo):
    """Gives what the build made of the file `patch`, and how many builds have run."""
    repo.commit("one")
    (tmp_path / "patch").write_text("a")

    def build(*, then=":", rebuild=False, refs=("main",), **keys):
        script = f"cp '{tmp_path}/patch' ${{{{ build.dir }}}}; echo >> '{tmp_path}/built'; {then}"
        section = {"source": str(repo.path), "refs": list(refs), "shell": script} | keys
        made = prepared(tmp_path, rebuild=rebuild, builds=section).values["builds"][0]
        return Path(made["dir"], "patch").read_text(), (tmp_path / "built").read_text().count("\n")

    return build


@pytest.mark.slow
def test_new_contents_of_an_input_build_again_and_a_new_time_does_not(tmp_path, build):
    assert build(inputs="patch") == ("a", 1)
    os.utime(tmp_path / "patch", (1, 1))
    assert build(inputs=["patch", ""]) == ("a", 1)
    (tmp_path / "patch").write_text("b")
    os.utime(tmp_path / "patch", (1, 1))
    assert build(inputs="patch") == ("b", 2)
    (tmp_path / "patch").write_text("a")
    assert build(inputs="patch") == ("a", 2)


@pytest.mark.slow
def test_rebuild_makes_each_build_once_and_later_runs_get_the_new_one(tmp_path, build):
    build()
    (tmp_path / "patch").write_text("b")
    assert build() == ("a", 1)
    assert build(rebuild=True, refs=["main", "same=main"]) == ("b", 2)
    assert build() == ("b", 2)


@pytest.mark.slow
def test_a_build_during_which_an_input_changed_is_not_kept(tmp_path, build):
    once = f"cd '{tmp_path}'; test -e once || {{ touch once; echo -n b > patch; }}"
    with pytest.raises(SetupFailure, match="`inputs` changed during the run"):
        build(inputs="patch", then=once)
    (tmp_path / "patch").write_text("a")
    assert build(inputs="patch", then=once) == ("a", 2)


def test_a_folder_counts_by_the_names_and_contents_of_all_its_files(tmp_path):
    file = tmp_path / "deep/er/one"
    file.parent.mkdir(parents=True)
    (tmp_path / "deep/up").symlink_to(tmp_path)
    digests = []
    for change in (file.touch, lambda: file.write_text("x"), lambda: file.rename(file.with_name("two")), file.touch):
        change()
        digests.append(Inputs.read([tmp_path]).digest)
    assert len(set(digests)) == 4


def test_an_input_that_is_missing_or_no_file_is_named(tmp_path):
    with pytest.raises(SetupFailure, match=r"cannot read .*absent, one of the builds' `inputs`"):
        Inputs.read([tmp_path / "absent"])
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SetupFailure, match=r"pipe, .* is not a file or a folder"):
        Inputs.read([tmp_path / "pipe"])


@pytest.mark.slow
def test_run_reads_inputs_beside_the_scenario_and_takes_rebuild(cli, repo):
    repo.commit("one")
    patch = cli.write("bench/patch", "a")
    scenario = f"""
        builds:
          source: {repo.path}
          refs: [main]
          inputs: [patch]
          shell: echo >> '{cli.folder}/built'
        steps: [{{sleep: 1ms}}]
    """
    cli.write("bench/s.yaml", scenario)

    def builds_after(*flags):
        cli("run", "bench/s.yaml", *flags, code=0, env=GIT_ENV)
        return (cli.folder / "built").read_text().count("\n")

    assert [builds_after(), builds_after(), builds_after("--rebuild")] == [1, 1, 2]
    patch.write_text("b")
    assert builds_after() == 3
