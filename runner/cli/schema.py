"""`runner schema`."""

import json

import click

from runner.cli.output import say, tell
from runner.spec.bundled import bundled
from runner.spec.schema import plugins
from runner.spec.schema.definitions import scenario_schema


@click.command("schema")
@click.argument("kind", type=click.Choice(["scenario", "results"]), default="scenario", metavar="[scenario|results]")
def command(kind: str) -> None:
    """Print the JSON Schema of a scenario, with the keys of installed plugins, or of results.json."""
    if kind == "scenario" and plugins.offered():
        for fault in plugins.load_all():
            tell(f"warning: {fault}")
        say(json.dumps(scenario_schema(), indent=2))
    else:
        say((bundled("schemas") / f"{kind}.schema.json").read_text(encoding="utf-8").rstrip())
