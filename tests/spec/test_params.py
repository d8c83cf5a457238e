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
    assert "not a URL" in cli.refused(
        "params: {a: {default: 'file:///a', type: path, marker: x}}\nsteps: [sleep: 1ms]\n"
    )
    assert "needs `type: path`" in cli.refused("params: {a: {default: ., marker: x}}\nsteps: [sleep: 1ms]\n")


def test_results_dir_holds_a_folder_for_each_run(cli):
    cli.write("lib/s.yaml", "params: {under: runs}\nresults_dir: ${{ params.under }}\nsteps: [sleep: 1ms]\n")
    for flags in ([], [], ["--set=under="], ["--out=named"]):
        cli("run", "lib/s.yaml", *flags, code=0)
    found = [len(list(cli.folder.glob(f"{folder}/results.json"))) for folder in ("lib/runs/*", "results/s/*", "named")]
    assert found == [2, 1, 1]
    assert "'nope'" in cli.refused("results_dir: ${{ nope }}\nsteps: [sleep: 1ms]\n")


def test_env_prefix_names_a_variable_for_each_param_of_its_own_file(cli):
    cli.write("lib.yaml", "env_prefix: MY_\nparams: {max-rate: 1, named: {default: 1, env: OWN}, replaced: 1}\n")
    cli.write("s.yaml", "extends: lib.yaml\nparams: {replaced: 1, mine: 1}\nsteps: [sleep: 1ms]\n")
    env = {"MY_MAX_RATE": "2", "MY_NAMED": "3", "OWN": "4", "MY_REPLACED": "5", "MY_MINE": "6", "MINE": "7"}
    assert params(cli, env=env) == {"max-rate": 2, "named": 4, "replaced": 1, "mine": 1}
    assert params(cli, "-max-rate", "9", env=env)["max-rate"] == 9


def test_a_comment_is_a_params_help(cli):
    cli.write("lib.yaml", "params: {first: 1, second: 2} # about neither\n")
    scenario = """
        include: lib.yaml
        params:
          plain: a#b # it's plain # twice
          quoted: "a #b" # after the quotes
          none: 'a #b'
          folded: >- # beside the header
            text # of the value
          own: {default: 1, help: its own} # not this
          wanted: {} # the one to give
        steps: [sleep: 1ms]
    """
    cli.write("s.yaml", scenario)
    lines = cli("run", "s.yaml", "--", "--help", code=0).stdout.splitlines()
    helps = ["it's plain # twice", "after the quotes", "beside the header", "its own", "the one to give"]
    assert [line.strip() for line in lines if line.startswith("      ")] == helps
    assert "'wanted' (the one to give) is required" in cli("run", "s.yaml", code=2).stderr
