"""Deferred steps in the journal, with all that `runner cleanup` needs to run them after the run is gone."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from runner.engine.running.step_run import StepRun
from runner.expr import Expression, Scope
from runner.expr.marks import Watcher, shown_items, unmarked
from runner.expr.values import as_typed
from runner.masking.secrets import MASK
from runner.results.failures import Failure
from runner.results.secrets import Data, Written, plain
from runner.spec.step import Step
from runner.steps.declared import expressions
from runner.steps.verbs import verb_for


def journal(run: StepRun, *, manual: bool) -> str:
    """Put the steps within a `defer` on disk before anything that they undo is done, and give the entry's id."""
    session = run.cell.session
    reached = list(session.tree.reached(run.step.children))
    called = [step.contents.routine for step in reached if step.contents.routine]
    routines = {name: _as_written(session.tree.routines[name]) for name in called}
    values, needs, hidden = _values_read(run, [each for step in reached for each in expressions(verb_for(step))])
    entry = {"steps": _as_written(run.step.children), "routines": routines, "values": values}
    if run.cell.exports.has_secret:
        hidden = True
    elif run.cell.exports.changes:
        entry["exports"] = run.cell.exports.changes
    masked = {key: plain(Data(part), session.journal.secrets) for key, part in entry.items()}
    hidden = hidden or _count_masks(masked) > _count_masks(entry)
    if hidden:
        masked["values"] = MASK
    entry_id = str(uuid.uuid4())
    fields = masked | {"folder": str(run.step.folder), "needs": needs}
    run.write("deferred", id=entry_id, manual=manual, hidden=hidden, **{key: Written(fields[key]) for key in fields})
    session.journal.sync()
    if session.journal.error:
        raise Failure(f"cannot write the journal: {session.journal.error.strerror}")
    if hidden:
        run.warn("a deferred step reads a value made from a secret, so `runner cleanup` cannot run it")
    return entry_id


def _as_written(steps: Sequence[Step]) -> object:
    return as_typed([step.written for step in steps])


def _values_read(run: StepRun, found: list[Expression]) -> tuple[dict[str, Any], dict[str, str | None], bool]:
    """The values to store; the params to ask for instead, with their variables; and whether any other is secret."""
    session, params = run.cell.session, run.scope["params"]
    paths = sorted({path for expression in found for path in expression.paths}, key=len)
    needs: dict[str, str | None] = {}
    public = {}
    for name, value in shown_items(params):
        if _count_masks(plain(Data(value), session.journal.secrets)) == _count_masks(dict.get(params, name)):
            public[name] = value
        elif any(path[0] == "params" and path[1:2] in ((), (name,)) for path in paths):
            needs[name] = session.param_variables.get(name)
    scope = {**run.scope, "params": public, "env": {}}  # `runner cleanup` reads the environment anew
    values: dict[str, Any] = {}
    with Watcher() as read:
        for path in paths:
            _copy(path, scope, values)
    return values, needs, read.secret


def _count_masks(data: object) -> int:
    return repr(data).count(MASK)


def _copy(path: tuple[Any, ...], source: Scope, target: dict[str, Any]) -> None:
    """Copy the part of `source` that `path` reads, and no more."""
    key, *rest = path
    if key not in source:
        return
    value = unmarked(source[key])
    if rest and isinstance(value, Mapping):
        _copy(tuple(rest), value, target.setdefault(str(key), {}))
    else:
        target[str(key)] = as_typed(value)
