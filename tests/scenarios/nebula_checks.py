"""What the tests of both Nebula layers ask about checks and CSVs."""

import csv
import fnmatch
import re
from pathlib import Path

import yaml

from tests.support import ROOT

SUITE = ROOT / "scenarios/nebula"
CAPTURES = Path(__file__).with_name("nebula_captures")


def named(outcome, *verdicts):
    return {check["name"] for check in outcome.cell["checks"] if check["verdict"] in verdicts}


def table(folder, name):
    with (folder / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def written_checks(node):
    """The names of the assertions in a scenario's YAML, with `*` for each expression."""
    if isinstance(node, list):
        return {name for item in node for name in written_checks(item)}
    if not isinstance(node, dict):
        return set()
    if "that" in node:
        return {re.sub(r"\$\{\{.*?\}\}", "*", node["name"])}
    return written_checks(list(node.values()))


def never_red(layer, red):
    """The checks of a layer that are not among `red`, which has pairs of a scenario and a check's name."""
    shared = ("mesh", "baseline")
    return [
        (path.stem, pattern)
        for path in [*sorted((SUITE / layer).glob("*.yaml")), SUITE / "baseline.yaml"]
        for pattern in written_checks(yaml.safe_load(path.read_text()))
        if not any(path.stem in (scenario, *shared) and fnmatch.fnmatchcase(name, pattern) for scenario, name in red)
    ]
