"""Deferred steps in the journal, with all that `runner cleanup` needs to run them after the run is gone."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from runner.engine.planning.step_checks import nested, routine_of
from runner.engine.running.context import StepContext
from runner.expr import ExprError, Expression, Scope, bare, expressions_in
from runner.expr.marks import Watcher, shown_items, unmarked
from runner.expr.values import as_typed
from runner.masking.secrets import MASK
from runner.results.failures import Failure
from runner.results.secrets import Data, Written, plain

_BARE_KEYS = frozenset({"if", "until", "while", "select", "assert", "gate", "let", "record", "columns"})


def journal(ctx: StepContext, steps: list[Any], *, manual: bool) -> str:
    """Put `steps` on disk before anything that they undo is done, and give the entry's id."""
    session = ctx.cell.session
    routines: dict[str, Any] = {}
    _gather(steps, session.root.get("routines", {}), routines)
    values, needs, hidden = _values_read(ctx, list(expressions_of([steps, list(routines.values())])))
    entry = {"steps": as_typed(steps), "routines": as_typed(routines), "values": values}
    masked = {key: plain(Data(part), session.journal.secrets) for key, part in entry.items()}
    hidden = hidden or _count_masks(masked) > _count_masks(entry)
    if hidden:
        masked["values"] = MASK
    entry_id = str(uuid.uuid4())
    fields = masked | {"folder": str(ctx.spec.folder), "needs": needs}
    ctx.write("deferred", id=entry_id, manual=manual, hidden=hidden, **{key: Written(fields[key]) for key in fields})
    session.journal.sync()
    if session.journal.error:
        raise Failure(f"cannot write the journal: {session.journal.error.strerror}")
    if hidden:
        ctx.warn("a deferred step reads a value made from a secret, so `runner cleanup` cannot run it")
    return entry_id


def _values_read(ctx: StepContext, expressions: list[Expression]) -> tuple[dict[str, Any], dict[str, str | None], bool]:
    """The values to store; the params to ask for instead, with their variables; and whether any other is secret."""
    session, params = ctx.cell.session, ctx.scope["params"]
    paths = sorted({path for found in expressions for path in found.paths}, key=len)
    needs: dict[str, str | None] = {}
    public = {}
    for name, value in shown_items(params):
        if _count_masks(plain(Data(value), session.journal.secrets)) == _count_masks(dict.get(params, name)):
            public[name] = value
        elif any(path[0] == "params" and path[1:2] in ((), (name,)) for path in paths):
            needs[name] = session.param_variables.get(name)
    scope = {**ctx.scope, "params": public, "env": {}}  # `runner cleanup` reads the environment anew
    values: dict[str, Any] = {}
    with Watcher() as read:
        for path in paths:
            _copy(path, scope, values)
    return values, needs, read.secret


def _count_masks(data: object) -> int:
    return repr(data).count(MASK)


def _gather(steps: list[Any], known: Mapping[str, Any], found: dict[str, Any]) -> None:
    for name in (routine_of(step["call"]) for step in nested(steps) if "call" in step):
        if name not in found:
            found[name] = known[name]
            _gather(known[name], known, found)


def expressions_of(node: Any, *, is_bare: bool = False) -> Iterator[Expression]:
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from expressions_of(value, is_bare=is_bare or key in _BARE_KEYS)
    elif isinstance(node, list):
        for item in node:
            yield from expressions_of(item, is_bare=is_bare)
    elif isinstance(node, str):
        yield from expressions_in(node)
        with suppress(ExprError):
            yield from [bare(node)] if is_bare else []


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
