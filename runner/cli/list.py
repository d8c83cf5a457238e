"""`runner list`: show the bundled scenarios."""

import shutil
import textwrap

import click

from runner.cli.output import say
from runner.spec import source
from runner.spec.finding import bundled_names


@click.command("list")
def command() -> None:
    """Show the bundled scenarios."""
    names = bundled_names()
    width = max(map(len, names)) + 2
    room = max(shutil.get_terminal_size((120, 0)).columns - width, 30)
    for name, path in names.items():
        description = " ".join(source.read(path, []).get("description", "").split()).partition(". ")[0]
        say(f"{name:<{width}}{textwrap.shorten(description.rstrip('.'), room, placeholder='…')}")
