"""A scenario that a release took for valid stays valid.

Each folder here is a copy of a release's files, less the stand-in servers that only a whole run needs. Never edit one.
"""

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
