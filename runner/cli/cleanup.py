"""`runner cleanup`: run the deferred steps that a run left undone, and remove what its hosts have kept."""

import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.cli import arguments
from runner.cli.exits import exit_code
from runner.cli.output import say, tell
from runner.report.escaping import printable
from runner.results.folder import RunFolder
from runner.results.history import where
from runner.results.records import Cell
from runner.results.secrets import Secrets
from runner.spec.problems import BadInput

if TYPE_CHECKING:
    from runner.engine.recovery.cleanup import Deferred


@click.command("cleanup")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Only say what would be done.")
@click.option("--set", "sets", multiple=True, metavar="NAME=VALUE", help="Give a secret param that the steps read.")
def command(folder: Path, dry_run: bool, sets: Sequence[str]) -> None:
    """Run the deferred steps that a run left undone, and remove what its hosts have kept.

    The steps are the `manual` ones, and those that failed or that a crash kept from running. A host or container engine
    that was lost may have kept processes, containers and a folder. What succeeds is noted in the run folder, so the
    command can be repeated. The exit code is 1 if something is still left.
    """
    from runner.engine.recovery.cleanup import clean, environment_of, left_undone
    from runner.engine.recovery.sweeping import sweep
    from runner.engine.running.signals import Interrupts

    run = RunFolder.at(folder)
    history = run.read()
    if history.results.status == "running":
        raise BadInput(f"a runner is still at work in {run.path}: wait for it to end")
    if judged := history.results.judged:
        return say(printable(f"Nothing ran in this folder. To clean up, name the run itself: {judged[0]['folder']}"))
    todo = left_undone(history, dict(arguments.pairs("--set", sets)))
    if not todo and not history.unclean:
        return say("Nothing is left to clean up.")
    for deferred in todo:
        lines = [f"From {deferred.cell}:", *deferred.lines()]
        if deferred.obstacle:
            lines.append(f"This cannot run: {deferred.obstacle}")
        say(printable("\n  ".join(lines)))
    for opened in history.unclean.values():
        say(printable(f"Remove {where(opened)}, with the processes and containers of its agent."))
    if dry_run:
        return say("Nothing was changed.")
    done = []

    def note(deferred: "Deferred", outcome: Cell) -> None:
        if outcome.status == "passed":
            done.append(deferred)
        else:
            tell(f"From {deferred.cell}: {outcome.reason}\n{textwrap.indent(outcome.log_tail, '  | ')}".rstrip())

    interrupts, problems = Interrupts(), []
    with interrupts.handled():
        if history.unclean:
            problems = sweep(run, environment_of(history), Secrets(), interrupts)
        for problem in problems:
            tell(printable(problem))
        clean(run, [deferred for deferred in todo if not deferred.obstacle], interrupts, note)
    swept = history.unclean.keys() - run.read().unclean.keys() if problems else history.unclean
    all_done = len(done) == len(todo) and not problems
    tally = f"{len(done) + len(swept)} of {len(todo) + len(history.unclean)} done."
    say(tally if all_done else f"{tally} Run this again for the rest.")
    sys.exit(exit_code("passed" if all_done else "failed", interrupts.received))
