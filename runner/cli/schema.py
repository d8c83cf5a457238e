"""`runner schema`."""

import click

from runner.cli.output import say
from runner.spec.bundled import bundled


@click.command("schema")
@click.argument("kind", type=click.Choice(["scenario", "results"]), default="scenario")
def command(kind: str) -> None:
    """Print the JSON Schema of a scenario, or of results.json."""
    say((bundled("schemas") / f"{kind}.schema.json").read_text(encoding="utf-8").rstrip())
