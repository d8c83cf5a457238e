"""A step's end in the journal: its result, small enough for results.json, or its checks as skipped."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from runner.engine.context import StepContext
from runner.engine.step_checks import COMMON, nested, routine_of
from runner.expr import Missing, NeverRan
from runner.expr.values import is_list
from runner.results.checks import assertions, unjudged
from runner.results.rows import Rows

MAX_FIELD_BYTES = 16 * 2**10
_SHORTEST_SECRET = 4


def hide(ctx: StepContext) -> None:
    """Mask the texts in a secret step's result wherever they turn up later."""
    parts = [ctx.result.get(key) for key in ("value", "stdout", "samples")]
    cookies = [text for text in _texts(ctx.result.get("headers")) if len(text) > 32]
    ctx.cell.session.journal.secrets.add(t for t in (*_texts(parts), *cookies) if len(t.strip()) >= _SHORTEST_SECRET)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping) or is_list(value):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def record_step(ctx: StepContext, *, reported: bool) -> None:
    common = {key: ctx.result.get(key) for key in COMMON}
    fields: dict[str, Any] = {key: common[key] for key in ("status", "started_s", "ended_s")}
    if ctx.spec.id or reported:
        own = {} if "secret" in ctx.marks else ctx.result
        fields["result"] = common | {key: _stored(ctx, key, value) for key, value in own.items() if key not in common}
    ctx.write("step", name=ctx.name, verb=ctx.spec.verb, description=ctx.description, **fields)


def _stored(ctx: StepContext, key: str, value: Any) -> Any:
    if isinstance(value, Rows | int | float | None):
        return value
    plain = ctx.cell.session.journal.secrets.plain(value)
    text = json.dumps(plain)
    if len(text) <= MAX_FIELD_BYTES:
        return plain
    path = ctx.artifact(f".{key}.json")
    try:
        path.write_text(text)
    except OSError as error:
        ctx.cell.session.journal.error = error
        return None
    return {"file": ctx.link(path), "bytes": len(text)}


def record_skipped(ctx: StepContext, why: str) -> None:
    ctx.result.clear()
    ctx.result["status"] = "skipped"
    record_step(ctx, reported=False)
    skip_checks(ctx, [ctx.spec.node], why)
    for name in ctx.spec.value if ctx.spec.verb == "let" else ():
        if name not in ctx.scope:
            ctx.frame.names[str(name)] = Missing(f"the `let` of '{name}' did not run", exc=NeverRan)


def skip_checks(ctx: StepContext, steps: list[Any], why: str) -> None:
    """List the checks in steps that never ran, so that no report lets them pass unnoticed."""
    for node in nested(steps):
        for verb in ("assert", "gate"):
            for assertion in assertions(node.get(verb)):
                check = unjudged(assertion, ctx.scope, gate=verb == "gate")
                ctx.write("check", **vars(check) | {"reason": why})
        if "call" in node:
            skip_checks(ctx, ctx.cell.session.root["routines"][routine_of(node["call"])], why)
