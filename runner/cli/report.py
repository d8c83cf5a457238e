"""`runner report`: write a run folder's reports again from its journal."""

from pathlib import Path

import click

from runner.cli.output import say


@click.command("report")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--template", type=click.Path(path_type=Path), help="A Jinja template, in place of the scenario's.")
def command(folder: Path, template: Path | None) -> None:
    """Write a run folder's results.json and reports again.

    It needs only the folder, and works after a crash. The exit code is 0 once they are written, whatever the verdict.
    """
    from runner.report.formats.summary import summary
    from runner.report.write import write
    from runner.results.folder import RunFolder

    run = RunFolder.at(folder)
    results = run.read().results
    run.write_results(results)
    write(results, run, template)
    say(summary(results, run), kept=f"the reports are in {run.path}")
