"""Planned scenarios, run one after another, and what is printed of them."""

import json
import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from runner.cli.display import display
from runner.cli.exits import exit_code
from runner.cli.output import say, tell
from runner.engine.planning.placement import folders_for
from runner.engine.planning.plan import Plan
from runner.engine.recovery import resume
from runner.engine.run import run_plan
from runner.engine.running.session import Observer
from runner.engine.running.signals import Interrupts
from runner.judging.verdict import status_of_all, was_checked
from runner.report.escaping import one_line
from runner.report.formats import step_summary
from runner.report.formats.summary import summary
from runner.report.tables.verdict import RUN_WORDS
from runner.report.units import counted
from runner.report.write import unlinked_markdown
from runner.results.folder import RunFolder, to_json
from runner.results.records import FORMAT, Results, RunStatus
from runner.spec.problems import BadInput


def run_all(
    plans: Sequence[Plan],
    out: Path | None,
    *,
    several: bool,
    resuming: bool,
    as_json: bool,
    observing: Callable[[Plan, Observer], Observer] = lambda plan, display: display,
) -> int:
    """Every scenario runs even if one fails. Gives the exit code."""
    if resuming and out:
        if len(plans) > 1:
            raise BadInput("--resume takes one scenario and its own run folder")
        folders = [RunFolder.at(out)]
        resume.require_same(plans[0], folders[0])
    else:
        folders = folders_for(plans, out, several=several)
    interrupts = Interrupts()
    runs: list[tuple[Results, RunFolder]] = []
    held: list[tuple[Results, RunFolder]] = []  # reports that wait, so that a regression leads the step's summary
    with interrupts.handled(), ExitStack() as ending:
        ending.callback(_step_summaries, held, 0)
        for plan, folder in zip(plans, folders, strict=True):
            if interrupts.received and runs:
                break
            try:
                with display() as observer:
                    results = run_plan(plan, folder, observing(plan, observer), interrupts, resuming=resuming)
            except BadInput as error:
                if not several:
                    raise
                tell(str(error))
                results = Results(scenario=plan.name, layer=plan.layer, status="setup_failed", reason=str(error))
            runs.append((results, folder))
            if results.id:
                later = plans[len(runs) :]
                if _leads(results):
                    _step_summary(results, folder, len(later) + len(held))
                else:
                    held.append((results, folder))
                if not any("compare" in each.root.get("report", {}) for each in later):
                    _step_summaries(held, len(later))
                if not as_json:
                    gap = "\n" if several else ""
                    say(summary(results, folder) + gap, kept=f"the results are in {folder.path}")
                if observer.deferred:
                    tell(f"Deferred steps are left. To run them: runner cleanup {shlex.quote(str(folder.path))}")
        signal = interrupts.received  # read once, so that the printed status and the exit code agree
        status = status_of_all([results.status for results, _ in runs], interrupted=bool(signal))
        if as_json:
            text = _together(runs, status) if several else to_json(runs[0][0])
            say(text, kept=f"the results are in {', '.join(str(folder.path) for _, folder in runs)}")
        elif several:
            say(_verdicts(plans, [results for results, _ in runs]))
    return exit_code(status, signal)


def _together(runs: Sequence[tuple[Results, RunFolder]], status: RunStatus) -> str:
    whole = {"format": FORMAT, "status": status, "runs": [results for results, _ in runs]}
    return json.dumps(whole | {"folders": [str(folder.path) for _, folder in runs]}, default=vars, indent=2)


def _verdicts(plans: Sequence[Plan], runs: Sequence[Results]) -> str:
    rows = [[each.layer or "", each.scenario, _verdict(each), f"{each.elapsed_s or 0:.1f} s"] for each in runs]
    rows += [[plan.layer or "", plan.name, "NOT RUN", ""] for plan in plans[len(runs) :]]
    rows = [list(map(one_line, row)) for row in rows]
    layer_width, name_width, verdict_width, time_width = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = []
    for layer, name, verdict, time in rows:
        line = f"{name:<{name_width}}  {verdict:<{verdict_width}}  {time:>{time_width}}"
        lines.append(f"{layer:<{layer_width}}  {line}" if layer_width else line)
    passed, total_s = sum(each.status == "passed" for each in runs), sum(each.elapsed_s or 0 for each in runs)
    return "\n  ".join([f"{passed} of {len(plans)} scenarios passed, in {total_s:.1f} s", *map(str.rstrip, lines)])


def _verdict(results: Results) -> str:
    if results.status == "passed" and not was_checked(results):
        return "MEASURED, NOT CHECKED"
    word = RUN_WORDS[results.status]
    gaps = sum(check.verdict == "known_gap" for check in results.all_checks())
    return f"{word}, {counted(gaps, 'known gap')}" if gaps else word


def _leads(results: Results) -> bool:
    return results.status != "passed" or any(each["verdict"] == "worse" for each in results.comparisons)


def _step_summaries(held: list[tuple[Results, RunFolder]], to_come: int) -> None:
    """Empties `held`."""
    while held:
        results, folder = held.pop(0)
        _step_summary(results, folder, to_come + len(held))


def _step_summary(results: Results, folder: RunFolder, to_come: int) -> None:
    if target := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            step_summary.append(Path(target), unlinked_markdown(results, folder), to_come)
        except (OSError, BadInput) as error:
            tell(f"runner: nothing was added to $GITHUB_STEP_SUMMARY: {error}")
