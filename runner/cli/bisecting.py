"""A planned bisect, run in its folder, and what is printed of it."""

import json
import os
import shlex
from pathlib import Path

from runner.cli.display import display
from runner.cli.exits import FAILED, PASSED, exit_code
from runner.cli.output import say, tell
from runner.engine.planning.placement import folders_for, require_unused
from runner.engine.planning.plan import Plan
from runner.engine.recovery import resume
from runner.engine.run import run_plan
from runner.engine.running.signals import Interrupts
from runner.judging.bisecting.outcome import not_begun, outcome
from runner.judging.bisecting.replay import Replay
from runner.report import bisect as report
from runner.report.escaping import printable
from runner.results.folder import RunFolder
from runner.spec.problems import BadInput


def earlier_seed(out: Path | None) -> int | None:
    earlier = _earlier(out)
    return earlier.read().results.seed if earlier else None


def _earlier(out: Path | None) -> RunFolder | None:
    run = RunFolder(Path(os.path.abspath(out), report.RUN)) if out else None
    return run if run and run.journal.is_file() else None


def _new_run(plan: Plan, out: Path | None) -> RunFolder:
    if out:
        require_unused(out, resumable=False)  # a run that is there is not a bisect
    (folder,) = folders_for([plan], out, several=False)
    if taken := [name for name in (report.JSON, report.HTML, report.PLOT) if os.path.lexists(folder.path / name)]:
        raise BadInput(f"{folder.path} already holds {taken[0]}, which a bisect would replace: choose another --out")
    return folders_for([plan], folder.path / report.RUN, several=False)[0]


def run_bisect(plan: Plan, out: Path | None, *, as_json: bool) -> int:
    """Gives the exit code."""
    earlier = _earlier(out)
    if earlier:
        resume.require_same(plan, earlier)
    run = earlier or _new_run(plan, out)
    folder = RunFolder(run.path.parent)
    interrupts = Interrupts()
    with interrupts.handled():
        with display() as observer:
            results = run_plan(plan, run, observer, interrupts, resuming=earlier is not None)
        if observer.deferred:
            tell(f"Deferred steps are left. To run them: runner cleanup {shlex.quote(str(run.path))}")
        history = run.read()
        if not history.bisect:
            tell(f"runner: the bisect did not begin: {results.reason}")
            if results.setup and results.setup.log_tail:
                tell(results.setup.log_tail)
            if as_json:
                assert plan.options.bisect
                say(json.dumps(not_begun(plan.options.bisect.value, results.reason), indent=2))
            return exit_code("setup_failed", interrupts.received)
        replay = Replay(history)
        report.write(replay, folder)
        found = outcome(replay)
        layer = f"[{results.layer}] " if results.layer else ""
        lines = [*report.sentences(replay), f"Report: {folder.path / report.HTML}"]
        text = json.dumps(found, indent=2) if as_json else printable(layer + "\n  ".join(lines))
        say(text, kept=f"the results are in {folder.path}")
        if not found["finished"]:
            tell(f"To go on, give the same command with --out {shlex.quote(str(folder.path))}")
            return exit_code("setup_failed" if results.status == "setup_failed" else "failed", interrupts.received)
    return PASSED if found["status"] == "found" else FAILED
