"""Every file of a run folder that people read."""

import re
from pathlib import Path

from runner.report.csvs import write_csvs
from runner.report.templates import MARKDOWN, render, render_users, target_of
from runner.report.view import view
from runner.results.folder import RunFolder
from runner.results.records import Results


def write(results: Results, run: RunFolder, template: Path | None = None, *, plots: bool = True) -> None:
    """Everything but results.json. `template` takes the place of the scenario's own.

    The bundled reports are written first, so that they are there when a user's template raises BadInput.
    """
    seen = view(results, run)
    data = vars(seen) | {"files": write_csvs(seen.results, run), "plots": []}
    run.write(MARKDOWN, re.sub(r"\n{3,}", "\n\n", render(MARKDOWN, data)))
    stored = results.report.get("template")
    if template := template or (run.path / stored if stored else None):
        run.write(target_of(template), render_users(template, data))


def step_summary(results: Results, run: RunFolder) -> str:
    return render(MARKDOWN, vars(view(results, run)) | {"files": [], "plots": []})
