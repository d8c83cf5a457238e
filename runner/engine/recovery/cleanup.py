"""Running the deferred steps that a run left: the `manual` ones, and those that a crash kept from running."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from runner.engine.planning.preview import Outline
from runner.engine.running.cell import CellRun
from runner.engine.running.interpreter import run_steps
from runner.engine.running.session import Observer, RunSession
from runner.engine.running.signals import Interrupts
from runner.expr.marks import Mark, MarkedDict
from runner.process import words
from runner.process.reaper import Reaper
from runner.results.folder import RunFolder
from runner.results.history import Event, History
from runner.results.journal import Journal
from runner.results.records import Cell
from runner.results.secrets import Secrets
from runner.spec.environment import Variables, environment
from runner.spec.problems import BadInput
from runner.spec.reads import Reads
from runner.spec.schema.plugins import BadPlugin
from runner.spec.step import Step, StepTree
from runner.steps.declared import expressions
from runner.steps.tree import parse_tree
from runner.steps.verbs import VERBS, verb_for


@dataclass
class Deferred:
    """One `defer`, ready to run. `obstacle` says why it cannot."""

    id: str
    cell: str
    tree: StepTree
    scope: dict[str, Any]
    env: Mapping[str, str]
    secrets: Secrets
    left_out: list[str]
    obstacle: str | None

    def lines(self) -> list[str]:
        planned = Outline(self.tree, self.scope, self.secrets, width=None).lines(self.tree.steps)
        return [*planned, *(f"({verb} is left out: what it acts on ended with the run)" for verb in self.left_out)]


def left_undone(history: History, given: Mapping[str, str]) -> list[Deferred]:
    """Last first, as the run itself would have done them. `given` has secret params, which no journal holds."""
    env = environment_of(history)
    return [_deferred(entry, env, given) for entry in reversed(history.deferred.values())]


def environment_of(history: History) -> Mapping[str, str]:
    env_file = history.identity.get("env_file")
    try:
        return environment(env_file and Path(env_file))
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot load {env_file}, as UTF-8 text: {error}") from None


def _deferred(entry: Event, env: Mapping[str, str], given: Mapping[str, str]) -> Deferred:
    secret = {name: given.get(name) or env.get(variable or "", "") for name, variable in entry["needs"].items()}
    scope = {} if entry["hidden"] else dict(entry["values"])
    params, variables = MarkedDict(scope.get("params", {})), Variables(env)
    for name in filter(secret.get, secret):
        params.put(name, secret[name], Mark.SECRET)
    scope |= {"env": variables, "params": params}
    obstacle = None
    if entry["hidden"]:
        obstacle = "it reads a value made from a secret or a password, which the journal does not hold: do it by hand"
    elif missing := [name for name, text in secret.items() if not text]:
        obstacle = f"it needs the secret param '{missing[0]}': give --set {missing[0]}=VALUE"
    folder = Path(entry["folder"]) if os.path.isdir(entry["folder"]) else Path.cwd()
    try:
        tree = parse_tree(entry, folder)
    except BadPlugin as error:
        tree, obstacle = StepTree(), str(error)
    left_out: list[str] = []
    possible = StepTree(
        steps=_still_possible(tree.steps, left_out),
        routines={name: _still_possible(steps, left_out) for name, steps in tree.routines.items()},
    )
    secrets = Secrets([*secret.values(), *variables.credentials()])
    env = words.changed(env, entry.get("exports", {}))
    return Deferred(entry["id"], entry["cell"], possible, scope, env, secrets, left_out, obstacle)


def _still_possible(steps: Sequence[Step], left_out: list[str]) -> list[Step]:
    kept = []
    for step in steps:
        if VERBS[step.verb].needs_the_run or step.modifiers.at is not None:
            left_out.append(step.verb)
        else:
            kept.append(replace(step, children=_still_possible(step.children, left_out)))
    return kept


def clean(
    folder: RunFolder, todo: list[Deferred], interrupts: Interrupts, done: Callable[[Deferred, Cell], None]
) -> None:
    """Each one that succeeds is journalled as done. Its steps are not: they are no part of the run's results."""
    journal = Journal.reopen(folder, Secrets())

    async def each(scratch: Path) -> None:
        async with Reaper() as reaper:
            interrupts.kill = reaper.end_now
            for deferred in todo:
                if interrupts.received:
                    return
                with deferred.secrets.in_use():
                    outcome = await _do(deferred, reaper, RunFolder(scratch / deferred.id), interrupts)
                if outcome.status == "passed":
                    journal.write("defer_done", id=deferred.id)
                done(deferred, outcome)

    try:
        with tempfile.TemporaryDirectory(prefix="runner-") as scratch:
            asyncio.run(each(Path(scratch)))
    finally:
        journal.close()


async def _do(deferred: Deferred, reaper: Reaper, scratch: RunFolder, interrupts: Interrupts) -> Cell:
    journal = Journal.create(scratch, deferred.secrets, id=deferred.id)
    reads = Reads()
    for step in deferred.tree.every_step():
        for expression in expressions(verb_for(step)):
            reads.add(expression, {})
    session = RunSession(journal, Observer(), reaper, deferred.tree, {}, deferred.env, reads)
    loop = asyncio.get_running_loop()
    interrupts.on_first = lambda: loop.call_soon_threadsafe(session.interrupted.set)
    try:
        async with session.resources:
            cell = CellRun(session, "cleanup", deferred.scope)
            cell.begin(cell.key, {})
            await run_steps(cell, cell.frame, deferred.tree.steps, all_always=True)
            await cell.close()
            cell.conclude()
    finally:
        interrupts.on_first = lambda: None
        journal.close()
    return journal.history.cells[cell.key]
