"""What worked with a release still works. Never edit a folder here.

`598dde9` has that release's scenarios, less the stand-in servers that only a whole run needs.
`598dde9-broken-off` has a run that it began, with the paths in the journal moved to `/example`.
"""

import json
import shutil
from pathlib import Path

import pytest
import yaml

FIRST = Path(__file__).with_name("598dde9")


def test_every_scenario_of_the_first_release_still_validates(cli):
    # The runner is not asked which files are scenarios, since it could pass one over.
    scenarios = [path for path in FIRST.rglob("*.yaml") if "steps" in yaml.load(path.read_bytes(), yaml.CBaseLoader)]
    assert "34 scenarios are valid" in cli("validate", *scenarios, code=0).stdout


@pytest.mark.slow
def test_the_quickstart_of_the_first_release_still_passes(cli):
    cell = cli.run(FIRST / "scenarios/quickstart.yaml").cell
    assert cell["status"] == "passed"
    assert cell["steps"]["traffic"]["ops"] == 4500


@pytest.fixture
def broken_off(cli):
    shutil.copytree(FIRST.with_name("598dde9-broken-off"), cli.folder, dirs_exist_ok=True)
    cli.write("go-on", "")
    return cli.folder / "run"


def test_a_run_that_the_first_release_began_is_resumed(cli, broken_off):
    cli("run", "scenario.yaml", "--resume", broken_off, code=0)
    assert (cli.folder / "ran.txt").read_text().split() == ["1-1", "2-1", "1-2", "1-2", "2-2"]
    results = json.loads((broken_off / "results.json").read_text())
    assert [(cell["status"], cell["values"]) for cell in results["cells"]] == [("passed", {"calls": 20})] * 4
    assert [check["verdict"] for check in results["checks"]] == ["pass"] * 2
    assert all((broken_off / cell["steps"]["calls"]["hlog"]).is_file() for cell in results["cells"])


@pytest.mark.parametrize("name", ["scenario.yaml", "shared.yaml", "page.txt", "work.py"])
def test_it_is_not_resumed_when_an_input_has_changed(cli, broken_off, name):
    with (cli.folder / name).open("a") as file:
        file.write("# changed\n")
    assert "differ from its start" in cli("run", "scenario.yaml", "--resume", broken_off, code=2).stderr
