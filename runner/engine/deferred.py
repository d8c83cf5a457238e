"""Deferred steps in the journal, with all that `runner cleanup` needs to run them after the run is gone."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from runner.engine.context import StepContext
from runner.engine.step_checks import nested, routine_of
from runner.expr import ExprError, Expression, Scope, bare, expressions_in
from runner.expr.values import as_typed
from runner.results.failures import Failure
from runner.results.secrets import MASK, Secrets

_BARE_KEYS = frozenset({"if", "until", "while", "select", "assert", "gate", "let", "record", "columns"})


def journal(ctx: StepContext, steps: list[Any], *, manual: bool) -> str:
    """Put `steps` on disk before anything that they undo is done, and give the entry's id."""
    session = ctx.cell.session
    routines: dict[str, Any] = {}
    _gather(steps, session.root.get("routines", {}), routines)
    expressions = list(_expressions([steps, list(routines.values())], is_bare=False))
    values: dict[str, Any] = {}
    needs: dict[str, str | None] = {}
    for path in sorted({path for found in expressions for path in found.paths}, key=len):
        secret = [name for name in session.secret_params if path[0] == "params" and path[1:2] in ((), (name,))]
        needs |= {name: session.secret_params[name] for name in secret}
        if path != ("env",):
            _copy(path, ctx.scope, values)
    for name in needs:
        values["params"].pop(name, None)
    entry = {"steps": as_typed(steps), "routines": as_typed(routines), "values": values}
    hidden = "secret" in ctx.frame.marks_of(expressions) or session.journal.secrets.plain(entry) != Secrets().plain(
        entry
    )
    if hidden:
        entry["values"] = MASK
    entry_id = str(uuid.uuid4())
    ctx.write("deferred", id=entry_id, manual=manual, folder=str(ctx.spec.folder), needs=needs, hidden=hidden, **entry)
    session.journal.sync()
    if session.journal.error:
        raise Failure(f"cannot write the journal: {session.journal.error.strerror}")
    if hidden:
        ctx.warn("a deferred step reads a value made from a secret, so `runner cleanup` cannot run it")
    return entry_id


def _gather(steps: list[Any], known: Mapping[str, Any], found: dict[str, Any]) -> None:
    for name in (routine_of(step["call"]) for step in nested(steps) if "call" in step):
        if name not in found:
            found[name] = known[name]
            _gather(known[name], known, found)


def _expressions(node: Any, *, is_bare: bool) -> Iterator[Expression]:
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from _expressions(value, is_bare=is_bare or key in _BARE_KEYS)
    elif isinstance(node, list):
        for item in node:
            yield from _expressions(item, is_bare=is_bare)
    elif isinstance(node, str):
        yield from expressions_in(node)
        with suppress(ExprError):
            yield from [bare(node)] if is_bare else []


def _copy(path: tuple[Any, ...], source: Scope, target: dict[str, Any]) -> None:
    """Copy the part of `source` that `path` reads, and no more: the environment above all stays out."""
    key, *rest = path
    if key not in source:
        return
    value = source[key]
    if rest and isinstance(value, Mapping):
        _copy(tuple(rest), value, target.setdefault(str(key), {}))
    else:
        target[str(key)] = as_typed(value)
