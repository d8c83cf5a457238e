"""Runs a list of steps, and decides for each whether and how: `if`, `always` and `background`."""

import asyncio
from contextlib import suppress
from typing import Any

from runner.engine.planning.describe import describe
from runner.engine.planning.step_checks import EARLY_KEYS
from runner.engine.running import recording
from runner.engine.running.cell import CellRun, trouble_of
from runner.engine.running.context import StepContext
from runner.engine.running.execution import Execution, deadline_for, first_of
from runner.engine.running.frame import Frame
from runner.expr import ExprError, NeverRan, bare, has_expression, render, seconds
from runner.expr.deadline import Deadline, OutOfTime
from runner.expr.marks import Mark, Watcher
from runner.spec.schema.checking import conform
from runner.spec.step import StepSpec


async def run_steps(
    cell: CellRun, frame: Frame, nodes: list[Any], parent: StepContext | None = None, *, regardless: bool = False
) -> str:
    """Run `nodes` in order, and give `ok` or the status of what stopped them.

    They stop when their `parent` step is aborted, or at the top level when the cell ends; from then on only `always`
    steps run. With `regardless`, as in teardown, every step is an `always` step.
    """
    cut = parent.aborted if parent else cell.ended
    status = "ok"
    for node in nodes:
        stopped = status != "ok" or cut.is_set()
        late = regardless or stopped or bool(parent and parent.late)
        ctx = StepContext(
            cell, frame, StepSpec.of(node, parent.spec.folder if parent else cell.session.folder), parent, late
        )
        ctx.always = regardless
        await _step(ctx, cut, skip=stopped or bool(parent and parent.stopping.is_set()))
        if status == "ok" and not ctx.background and ctx.result["status"] in ("error", "dnf"):
            status = ctx.result["status"]
        if parent:
            parent.marks |= ctx.marks & Mark.DNF
    return status


async def _step(ctx: StepContext, cut: asyncio.Event, *, skip: bool) -> None:
    spec = ctx.spec
    try:
        with Deadline().in_use():  # whatever the time, an `always` step must be found to be one
            ctx.description = describe(spec, ctx.scope, ctx.cell.session.journal.secrets.mask)
            ctx.always = ctx.always or _modifier(ctx, "always")
        if skip and not ctx.always:
            return _skip(ctx, "the cell had ended" if ctx.late else "its steps were stopped")
        execution = _prepared(ctx)
    except Exception as error:
        if isinstance(error, NeverRan) and ctx.late:
            return _skip(ctx, str(error))
        ctx.cell.end(trouble_of(error, ctx.subject))
        ctx.result.update(status="error", started_s=ctx.now(), ended_s=ctx.now(), elapsed_s=0.0)
        recording.record_step(ctx, reported=False)
        recording.skip_checks(ctx, [spec.node], str(error))
        return _publish(ctx)
    if execution is None:
        return _skip(ctx, f"`if: {bare(spec.node['if']).source}` was false")
    if not ctx.background:
        await execution.run(None if ctx.always else cut)
        return _publish(ctx)
    ctx.finished = asyncio.ensure_future(execution.run(None))
    ctx.cell.background.append(ctx)
    await first_of(ctx.finished, ctx.under_way.wait(), *([] if ctx.always else [cut.wait()]))
    ctx.visible.fill({key: ctx.result[key] for key in EARLY_KEYS if key in ctx.result}, Mark.NONE)
    ctx.visible.lacking = f"the step '{spec.id}' was not joined"
    _name(ctx)
    return None


def _prepared(ctx: StepContext) -> Execution | None:
    """The step with its modifiers evaluated, or None if its `if` is false."""
    in_time = True
    try:
        with deadline_for(ctx, _timeout_if_known(ctx)).in_use():
            if not _wanted(ctx):
                return None
    except OutOfTime:
        in_time = False
    with Deadline().in_use():
        if _modifier(ctx, "secret"):
            ctx.marks |= Mark.SECRET
        limit = _modifier(ctx, "timeout")
        ctx.allow_dnf = _modifier(ctx, "allow_dnf") or bool(ctx.parent and ctx.parent.allow_dnf)
        ctx.background = in_time and _modifier(ctx, "background")
    return Execution(ctx, seconds(limit) if limit else None, run_steps, in_time=in_time)


def _timeout_if_known(ctx: StepContext) -> float | None:
    """The `if` is held to the `timeout` too, though it may be there to guard what the `timeout` reads."""
    if "if" in ctx.spec.node and "timeout" in ctx.spec.node:
        with suppress(ExprError):
            return seconds(_modifier(ctx, "timeout"))
    return None


def _modifier(ctx: StepContext, key: str) -> Any:
    written = ctx.spec.node.get(key, False)
    if not has_expression(written):
        return written
    try:
        conform(value := render(written, ctx.scope), "step", key)
    except ExprError as error:
        raise error.at(written) from None
    return value


def _wanted(ctx: StepContext) -> bool:
    condition = ctx.spec.node.get("if", True)
    try:
        with Watcher() as read:
            wanted = condition is True or bare(condition).holds(ctx.scope)
    except ExprError as error:
        raise error.at(condition) from None
    ctx.condition_marks = read.marks
    return wanted


def _skip(ctx: StepContext, why: str) -> None:
    recording.record_skipped(ctx, why)
    ctx.finished.set_result(None)
    if ctx.spec.node.get("background"):
        ctx.cell.background.append(ctx)  # so that its `join` finds it
    _name(ctx)


def _name(ctx: StepContext) -> None:
    if ctx.spec.id:
        ctx.frame.names[ctx.spec.id] = ctx.visible


def _publish(ctx: StepContext) -> None:
    ctx.publish()
    _name(ctx)
