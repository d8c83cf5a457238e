"""`runner trend`: each recorded value over many stored runs, with its steps."""

import json
from pathlib import Path

import click

from runner.cli.output import say, tell
from runner.spec.problems import BadInput


@click.command("trend")
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    default="trend",
    metavar="DIR",
    help="The folder for trend.html.  [default: trend]",
)
@click.option("--any-host", is_flag=True, help="Take machines with the same CPU and memory for one, as in CI.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(folders: tuple[Path, ...], out: Path, any_host: bool, as_json: bool) -> None:
    """Plot each recorded value over commits or time, and find where it stepped.

    Each DIR is a run folder, or has run folders under it. The exit code is 0 once the page is written, whatever it
    shows.
    """
    from runner.judging.trend.groups import groups_of
    from runner.judging.trend.series import series_of
    from runner.report import trend
    from runner.report.tables.trend import overview
    from runner.results.archive import read_archive
    from runner.results.folder import RunFolder

    archive = read_archive(folders, out)
    for skipped in archive.skipped:
        tell(f"Passed over: {skipped.reason}")
    if not archive.runs:
        raise BadInput("found no run that can be read: give run folders, or folders that have them")
    groups = groups_of(archive.runs, any_host=any_host)
    series = series_of(groups)
    seen = overview(groups, series)
    try:
        path = RunFolder(out).write(trend.PAGE, trend.page(archive, groups, series, seen))
    except OSError as error:
        raise BadInput(f"cannot write to {out}: {error.strerror}; choose another --out") from None
    printed = json.dumps(trend.document(archive, series, seen, path), indent=2) if as_json else trend.text(seen, path)
    say(printed, kept=f"the page is {path}")
