"""`runner compare`: hold one run against another, and gate on a regression."""

import json
import math
import sys
from pathlib import Path

import click

from runner.cli.exits import FAILED
from runner.cli.output import say
from runner.results.comparisons import Direction
from runner.spec.problems import BadInput


def _directions(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    found = {name: direction for name, _, direction in (each.rpartition("=") for each in given)}
    if "" in found or not set(found.values()) <= {"higher", "lower"}:
        raise click.BadParameter("write NAME=higher or NAME=lower")
    return found


@click.command("compare")
@click.argument("baseline", metavar="A", type=click.Path(path_type=Path))
@click.argument("candidate", metavar="B", type=click.Path(path_type=Path))
@click.option(
    "--fail-on-regression",
    "gated",
    is_flag=True,
    help="Exit 1 if a value is worse or has gone missing in B, or if none could be judged.",
)
@click.option("--value", "values", metavar="NAME", multiple=True, help="Compare only this value. Can be repeated.")
@click.option(
    "--better", metavar="NAME=higher|lower", multiple=True, callback=_directions, help="A value's better direction."
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    help="The relative change that counts as no difference: 0.05 is 5%.",
)
@click.option("--markdown", "form", flag_value="markdown", help="Print Markdown, for a pull request or a job summary.")
@click.option("--json", "form", flag_value="json", help="Print one JSON object.")
def command(
    baseline: Path,
    candidate: Path,
    gated: bool,
    values: tuple[str, ...],
    better: dict[str, Direction],
    tolerance: float | None,
    form: str | None,
) -> None:
    """Compare the recorded values of run B with those of the baseline A.

    Each is a run folder or its results.json. Options that are not given come from B's `report.compare`.
    """
    from runner.judging.compare import Rules
    from runner.judging.directions import undirected
    from runner.judging.gate import judge_runs
    from runner.report.formats.summary import review_text
    from runner.report.formats.templates import render
    from runner.report.regression import review
    from runner.results.stored import read_stored

    if tolerance is not None and math.isnan(tolerance):  # no range keeps it out
        raise click.BadParameter("nan is not a share", param_hint="--tolerance")
    earlier, later = read_stored(baseline), read_stored(candidate)
    rules = Rules.of(later.report.get("compare", {})).overridden(values, better, tolerance)
    gate = judge_runs(earlier, later, rules)
    if (values or gated) and (names := undirected(rules.values, rules.better)):
        name = names[0]
        raise BadInput(f"'{name}' does not say which way is better: add --better {name}=lower, or {name}=higher")
    found = review(earlier, later, gate, rules.tolerance)
    word = ""
    if gated:
        word = "PASSED" if gate.passed else "FAILED"
    if form == "json":
        whole = {
            "layer": later.layer,
            "comparisons": gate.comparisons,
            "objections": found.objections,
            "warnings": [found.differences.drift, *found.warnings],
            "changed": found.differences.changes,
        }
        say(json.dumps(whole, default=vars, indent=2))
    elif form == "markdown":
        say(render("compare.md", {"results": later, "review": found, "gate": word}).rstrip())
    else:
        say(review_text(later, found, word))
    if gated and not gate.passed:
        sys.exit(FAILED)
