"""`runner validate`."""

import os
from collections.abc import Sequence

import click

from runner.cli import arguments
from runner.cli.output import say, tell
from runner.engine.planning.plan import require_known, validate
from runner.report.escaping import printable
from runner.spec.problems import BadInput, Problem


@click.command("validate", cls=arguments.WithFlags)
@arguments.scenarios_argument
@arguments.set_option
@click.option("--skip-others", is_flag=True, help="Pass over named files that have no `steps`, as a folder does.")
def command(scenarios: Sequence[str], sets: Sequence[str], skip_others: bool) -> None:
    """Report every mistake in scenarios. Start nothing.

    Each is printed as file:line:column: message, and the exit code is then 2. Required params may be left out.
    """
    problems: list[Problem] = []
    try:
        found = arguments.documents(scenarios, skip_others=skip_others)
        given = dict(arguments.pairs("--set", sets)) | arguments.from_flags(
            arguments.flags(), arguments.declared(found)
        )
        require_known(given, found)
    except arguments.BadScenarios as error:
        found, given, problems = error.readable, {}, error.problems
    for document in found:
        try:
            for warning in validate(document, given):
                tell(warning)
        except BadInput as error:
            problems += error.problems
    if problems:
        arguments.warn_of_shadowed_plugins()  # only now, since looking takes a twentieth of the command's time
        raise BadInput(problems)
    say(
        printable(
            f"{os.path.basename(found[0].path)} is valid" if len(found) == 1 else f"{len(found)} scenarios are valid"
        )
    )
