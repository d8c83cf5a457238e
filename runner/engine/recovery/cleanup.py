"""Running the deferred steps that a run left: the `manual` ones, and those that a crash kept from running."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.engine.planning.preview import Outline
from runner.engine.running.cell import CellRun
from runner.engine.running.deferring import expressions_of
from runner.engine.running.interpreter import run_steps
from runner.engine.running.session import Observer, Session
from runner.engine.running.signals import Interrupts
from runner.expr.marks import Mark, MarkedDict
from runner.process.reaper import Reaper
from runner.results.folder import RunFolder
from runner.results.history import Event, History
from runner.results.journal import Journal
from runner.results.records import Cell
from runner.results.secrets import Secrets
from runner.spec.environment import Variables, environment
from runner.spec.problems import BadInput
from runner.spec.reads import Reads

# Services and background steps ended with the run, and a process id may belong to another program by now.
_GONE = frozenset({"start", "stop", "restart", "kill", "pause", "unpause", "shape", "join"})


@dataclass
class Chore:
    """One `defer`, ready to run. `obstacle` says why it cannot."""

    id: str
    cell: str
    folder: Path
    steps: list[Any]
    routines: dict[str, Any]
    scope: dict[str, Any]
    env: Mapping[str, str]
    secrets: Secrets
    left_out: list[str]
    obstacle: str | None

    def lines(self) -> list[str]:
        planned = Outline(self.routines, self.scope, self.folder, self.secrets, width=None).lines(self.steps)
        return [*planned, *(f"({verb} is left out: what it acts on ended with the run)" for verb in self.left_out)]


def chores(history: History, given: Mapping[str, str]) -> list[Chore]:
    """Last first, as the run itself would have done them. `given` has secret params, which no journal holds."""
    env_file = history.identity.get("env_file")
    try:
        env = environment(env_file and Path(env_file))
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot load {env_file}, as UTF-8 text: {error}") from None
    return [_chore(entry, env, given) for entry in reversed(history.deferred.values())]


def _chore(entry: Event, env: Mapping[str, str], given: Mapping[str, str]) -> Chore:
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
    left_out: list[str] = []
    steps = _still_possible(entry["steps"], left_out)
    routines = {name: _still_possible(nodes, left_out) for name, nodes in entry["routines"].items()}
    folder = Path(entry["folder"]) if os.path.isdir(entry["folder"]) else Path.cwd()
    secrets = Secrets([*secret.values(), *variables.credentials()])
    return Chore(entry["id"], entry["cell"], folder, steps, routines, scope, env, secrets, left_out, obstacle)


def _still_possible(nodes: list[Any], left_out: list[str]) -> list[Any]:
    kept = []
    for node in nodes:
        if gone := _GONE & node.keys():
            left_out += gone
        elif verb := next((key for key in ("for_each", "defer") if key in node), None):
            kept.append(node | {verb: node[verb] | {"steps": _still_possible(node[verb]["steps"], left_out)}})
        else:
            kept.append(node)
    return kept


def clean(folder: RunFolder, todo: list[Chore], interrupts: Interrupts, done: Callable[[Chore, Cell], None]) -> None:
    """Each chore that succeeds is journalled as done. Its steps are not: they are no part of the run's results."""
    journal = Journal.reopen(folder, Secrets())

    async def each(scratch: Path) -> None:
        async with Reaper() as reaper:
            interrupts.kill = reaper.end_now
            for chore in todo:
                if interrupts.received:
                    return
                with chore.secrets.in_use():
                    outcome = await _do(chore, reaper, RunFolder(scratch / chore.id), interrupts)
                if outcome.status == "passed":
                    journal.write("defer_done", id=chore.id)
                done(chore, outcome)

    try:
        with tempfile.TemporaryDirectory(prefix="runner-") as scratch:
            asyncio.run(each(Path(scratch)))
    finally:
        journal.close()


async def _do(chore: Chore, reaper: Reaper, scratch: RunFolder, interrupts: Interrupts) -> Cell:
    journal = Journal.create(scratch, chore.secrets, id=chore.id)
    root = {"steps": chore.steps, "routines": chore.routines}
    reads = Reads()
    for expression in expressions_of(root):
        reads.add(expression, {})
    session = Session(journal, Observer(), reaper, root, chore.folder, chore.env, reads)
    loop = asyncio.get_running_loop()
    interrupts.on_first = lambda: loop.call_soon_threadsafe(session.interrupted.set)
    try:
        async with session.resources:
            cell = CellRun(session, "cleanup", chore.scope)
            cell.begin(cell.key, {})
            await run_steps(cell, cell.frame, chore.steps, regardless=True)
            await cell.close()
            cell.conclude()
    finally:
        interrupts.on_first = lambda: None
        journal.close()
    return journal.history.cells[cell.key]
