"""Where params get their values and their help, and the run folder that they can place."""

import json

import pytest


def params(cli, *flags, env=None):
    return json.loads(cli("run", "s.yaml", "--dry-run", "--json", "--", *flags, code=0, env=env).stdout)["params"]


@pytest.mark.parametrize(
    ("given", "found"),
    [("a/b/c", "a/b"), ("a/b", "a/b"), ("a/d", "a"), ("e", "e"), ("a/absent", "a/absent")],
)
def test_a_marker_finds_the_nearest_root(cli, given, found):
    for name in ("a/root.mark", "a/b/root.mark", "a/b/c/file", "a/d/file", "e/file"):
        cli.write(name, "")
    cli.write("s.yaml", "params: {project: {default: a/d, type: path, marker: root.mark}}\nsteps: [sleep: 1ms]\n")
    assert params(cli, "-project", given) == {"project": str(cli.folder / found)}
    assert params(cli) == {"project": str(cli.folder / "a")}


def test_a_marker_needs_a_path(cli):
    assert "needs `type: path`" in cli.refused("params: {a: {default: ., marker: x}}\nsteps: [sleep: 1ms]\n")


def test_results_dir_holds_a_folder_for_each_run(cli):
    cli.write("lib/s.yaml", "params: {under: runs}\nresults_dir: ${{ params.under }}\nsteps: [sleep: 1ms]\n")
    for flags in ([], [], ["--set=under="], ["--out=named"]):
        cli("run", "lib/s.yaml", *flags, code=0)
    found = [len(list(cli.folder.glob(f"{folder}/results.json"))) for folder in ("lib/runs/*", "results/s/*", "named")]
    assert found == [2, 1, 1]
    assert "'nope'" in cli.refused("results_dir: ${{ nope }}\nsteps: [sleep: 1ms]\n")
