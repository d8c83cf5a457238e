"""Every file of a run folder that people read."""

import re
from pathlib import Path

from runner.report.formats.csvs import write_csvs
from runner.report.formats.junit import test_cases
from runner.report.formats.templates import HTML, JUNIT, MARKDOWN, render, render_users, target_of
from runner.report.formats.view import View, view
from runner.report.plots.flames import flame_graph
from runner.report.plots.gallery import galleries
from runner.report.tables.kept_files import without_links
from runner.results.folder import RunFolder
from runner.results.records import Results


def write(results: Results, run: RunFolder, template: Path | None = None, *, plots: bool = True) -> None:
    """Everything but results.json. `template` takes the place of the scenario's own.

    The bundled reports are written first, so that they are there when a user's template raises BadInput.
    """
    seen = view(results, run)
    drawn = galleries(seen, run) if plots else []
    data = _data(seen) | {"files": write_csvs(seen.results, run), "galleries": drawn}
    for gallery in drawn:
        for plot in gallery.plots:
            run.write(plot.file, plot.svg)
    for profile in seen.row_profiles:
        if profile.stacks:
            run.write(profile.file, flame_graph(profile.title, profile.stacks))
    for report in (MARKDOWN, JUNIT, HTML):
        run.write(report, _tidy(render(report, data), report))
    if template := template or _own_template(results, run):
        run.write(target_of(template), _tidy(render_users(template, data), target_of(template)))


def unlinked_markdown(results: Results, run: RunFolder) -> str:
    """results.md without its links into the run folder, which lead nowhere on a CI job's page."""
    seen, own = view(results, run), _own_template(results, run)
    data = _data(seen) | {"profiles": without_links(seen.profiles), "attachments": without_links(seen.attachments)}
    return _tidy(render_users(own, data) if own and target_of(own) == MARKDOWN else render(MARKDOWN, data), MARKDOWN)


def _data(seen: View) -> dict[str, object]:
    return vars(seen) | {"cases": test_cases(seen.results), "files": [], "galleries": []}


def _own_template(results: Results, run: RunFolder) -> Path | None:
    stored = results.report.get("template")
    return run.path / stored if stored else None


def _tidy(text: str, report: str) -> str:
    """A Markdown template may be generous with blank lines."""
    return re.sub(r"\n{3,}", "\n\n", text).rstrip("\n") + "\n" if report == MARKDOWN else text
