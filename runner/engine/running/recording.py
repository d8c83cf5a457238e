"""A step's end in the journal: its result, small enough for results.json, or its checks as skipped."""

import json
from typing import Any

from runner.engine.planning.step_checks import COMMON, nested, routine_of
from runner.engine.running.context import StepContext
from runner.engine.running.frame import Result
from runner.expr import Missing, NeverRan
from runner.expr.marks import Mark, Marked
from runner.judging.checks import assertions, unjudged
from runner.results.secrets import Written, plain

MAX_FIELD_BYTES = 16 * 2**10


def record_step(ctx: StepContext, *, reported: bool) -> None:
    common = {key: ctx.result.get(key) for key in COMMON}
    fields: dict[str, Any] = {key: common[key] for key in ("status", "started_s", "ended_s")}
    if ctx.spec.id or reported:
        result = Result()
        result.fill(ctx.result, ctx.marks)
        own = plain(result, ctx.cell.session.journal.secrets)
        fields["result"] = Written(common | {key: _stored(ctx, key, own[key]) for key in own if key not in common})
    ctx.write("step", name=ctx.name, verb=ctx.spec.verb, description=ctx.description, **fields)


def _stored(ctx: StepContext, key: str, value: Any) -> Any:
    text = json.dumps(value)
    if len(text) <= MAX_FIELD_BYTES:
        return value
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
            ctx.frame.names[str(name)] = Marked(Missing(f"the `let` of '{name}' did not run", exc=NeverRan), Mark.NONE)


def skip_checks(ctx: StepContext, steps: list[Any], why: str) -> None:
    """List the checks in steps that never ran, so that no report lets them pass unnoticed."""
    for node in nested(steps):
        for verb in ("assert", "gate"):
            for assertion in assertions(node.get(verb)):
                check = unjudged(assertion, ctx.scope, gate=verb == "gate")
                ctx.write("check", **vars(check) | {"reason": why})
        if "call" in node:
            skip_checks(ctx, ctx.cell.session.root["routines"][routine_of(node["call"])], why)
