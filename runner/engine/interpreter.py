"""Runs a list of steps, adding to every verb what all share: `if`, `always`, `timeout`, `background`, `meter`."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from runner.engine import recording
from runner.engine.cell import CellRun, trouble_of
from runner.engine.context import StepContext
from runner.engine.control import CONTROL
from runner.engine.describe import describe
from runner.engine.frame import Frame
from runner.engine.outcome import Trouble
from runner.engine.step_checks import EARLY_KEYS
from runner.expr import ExprError, NeverRan, bare, has_expression, render, seconds
from runner.expr.parsers import ParseError
from runner.spec.schema import conform
from runner.spec.step import StepSpec
from runner.steps.verbs import step_for

GRACE_AFTER_SIGNAL_S = 30
_COMPOUND = ("call", "for_each")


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
            parent.marks |= ctx.marks - {"secret"}
    return status


async def _step(ctx: StepContext, cut: asyncio.Event, *, skip: bool) -> None:
    spec, frame = ctx.spec, ctx.frame
    mask = ctx.cell.session.journal.secrets.mask
    try:
        ctx.description = describe(spec, ctx.scope, lambda part: "secret" not in frame.marks_of([part]), mask)
        ctx.always = ctx.always or _modifier(ctx, "always")
        if skip and not ctx.always:
            return _skip(ctx, "the cell had ended" if ctx.late else "its steps were stopped")
        if not _wanted(ctx):
            return _skip(ctx, f"`if: {bare(spec.node['if']).source}` was false")
        if _modifier(ctx, "secret"):
            ctx.marks.add("secret")
        limit = _modifier(ctx, "timeout")
        execution = Execution(ctx, seconds(limit) if limit else None)
        ctx.allow_dnf = _modifier(ctx, "allow_dnf") or bool(ctx.parent and ctx.parent.allow_dnf)
        ctx.background = _modifier(ctx, "background")
    except Exception as error:
        if isinstance(error, NeverRan) and ctx.late:
            return _skip(ctx, str(error))
        ctx.cell.end(trouble_of(error, ctx.subject))
        ctx.result.update(status="error", started_s=ctx.now(), ended_s=ctx.now(), elapsed_s=0.0)
        recording.record_step(ctx, reported=False)
        recording.skip_checks(ctx, [spec.node], str(error))
        return _publish(ctx)
    if not ctx.background:
        await execution.run(None if ctx.always else cut)
        return _publish(ctx)
    ctx.finished = asyncio.ensure_future(execution.run(None))
    ctx.cell.background.append(ctx)
    await first_of(ctx.finished, ctx.under_way.wait(), *([] if ctx.always else [cut.wait()]))
    ctx.visible.clear()
    ctx.visible.update({key: ctx.result[key] for key in EARLY_KEYS if key in ctx.result})
    ctx.visible.lacking = f"the step '{spec.id}' was not joined"
    _name(ctx)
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
        return condition is True or bare(condition).holds(ctx.scope)
    except ExprError as error:
        raise error.at(condition) from None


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


async def first_of(*awaitables: Awaitable[Any], timeout: float | None = None) -> None:
    """Wait for the first to finish. Futures go on; coroutines, which only wait, are dropped."""
    futures = [asyncio.ensure_future(each) for each in awaitables]
    try:
        await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for given, future in zip(awaitables, futures, strict=True):
            if given is not future:
                future.cancel()


class Execution:
    """One step from its start to its record. It never raises: what goes wrong ends the cell."""

    def __init__(self, ctx: StepContext, limit: float | None) -> None:
        self.ctx = ctx
        self.explicit = limit is not None
        self.body: Callable[[], Awaitable[None]]
        if ctx.spec.verb in CONTROL:
            self.body, self.limit, self.reported = lambda: CONTROL[ctx.spec.verb](ctx, run_steps), limit, False
        else:
            step = step_for(ctx.spec)
            self.body, self.limit, self.reported = lambda: step.run(ctx), limit or step.default_timeout(), step.reported
        self.ended_s: float | None = None

    async def run(self, cut: asyncio.Event | None) -> None:
        ctx = self.ctx
        if ctx.cell.outcome.has("dnf"):  # it measures what unfinished work left behind
            ctx.marks.add("dnf")
        if ctx.spec.verb not in CONTROL or ctx.spec.verb in (*_COMPOUND, "join"):
            ctx.write("step_started", name=ctx.name, verb=ctx.spec.verb, description=ctx.description)
        meter = None
        started_s = ctx.now()
        status = "ok"
        if "meter" in ctx.spec.node:
            from runner.steps.meter import Meter

            meter = Meter(ctx.spec.node["meter"], ctx.spec.folder)
            status = await self._attempt(lambda: meter.start(ctx), cut, None)
            started_s, self.ended_s = ctx.now(), None
        ctx.result["started_s"] = round(started_s, 6)
        if status == "ok":
            if ctx.spec.id:
                ctx.services.mark(ctx.spec.id)
            status = await self._attempt(self.body, cut, self.limit)
            if meter:
                status = await self._read(meter.finish, status)
        if status == "skipped":
            return recording.record_skipped(ctx, "it reads a step that did not run")
        ended_s = self.ended_s or ctx.now()
        if status != "ok" or "elapsed_s" not in ctx.result:
            ctx.result["elapsed_s"] = round(ended_s - started_s, 6)
        ctx.result.update(status=status, ended_s=round(ended_s, 6))
        if status != "ok" and ctx.cell.outcome.has("dnf"):
            ctx.marks.add("dnf")
        if "secret" in ctx.marks:
            recording.hide(ctx)
        return recording.record_step(ctx, reported=self.reported)

    async def _read(self, finish: Callable[[], Awaitable[Any]], status: str) -> str:
        try:
            self.ctx.result["meter"] = await finish()
        except Exception as error:
            if status == "ok":
                return self._failed(error)
            self.ctx.warn(f"{self.ctx.subject}: its meter could not be read: {error}")
        return status

    async def _attempt(
        self, body: Callable[[], Awaitable[None]], cut: asyncio.Event | None, limit: float | None
    ) -> str:
        ctx = self.ctx
        task = asyncio.ensure_future(body())
        stops = [ctx.aborted.wait(), *([cut.wait()] if cut else [] if self.explicit else [self._grace()])]
        await first_of(task, *stops, timeout=limit)
        self.ended_s = ctx.now()
        if not task.done():
            self._stop(cut, limit)
            if ctx.spec.verb not in _COMPOUND:  # those stop their own steps, and then run their `always` ones
                task.cancel()
            await asyncio.wait([task])
            if not task.cancelled() and (error := task.exception()):
                self._failed(error)
            return ctx.abort_status
        if task.cancelled():
            return self._failed(RuntimeError("the step was cancelled from within"))
        error = task.exception()
        return self._failed(error) if error else str(ctx.result.pop("status", "ok"))

    async def _grace(self) -> None:
        """The bound on a step that a signal does not end at once."""
        await self.ctx.cell.session.interrupted.wait()
        await asyncio.sleep(GRACE_AFTER_SIGNAL_S)
        reason = f"{self.ctx.subject} was ended {GRACE_AFTER_SIGNAL_S} s after the signal; a `timeout` gives it longer"
        self.ctx.cell.end(Trouble("error", reason))
        self.ctx.abort()

    def _stop(self, cut: asyncio.Event | None, limit: float | None) -> None:
        ctx = self.ctx
        if cut and cut.is_set():
            ctx.abort(ctx.parent.abort_status if ctx.parent else "error")
        elif not ctx.aborted.is_set():
            ctx.abort("dnf")
            ctx.cell.end(Trouble("dnf", f"{ctx.subject} did not finish in {limit:g} s", allowed=ctx.allow_dnf))

    def _failed(self, error: BaseException) -> str:
        ctx = self.ctx
        if isinstance(error, NeverRan) and ctx.late:
            return "skipped"
        trouble = trouble_of(error, ctx.subject)
        if "secret" in ctx.marks:
            reason = (
                f"{ctx.subject}: its output could not be parsed" if isinstance(error, ParseError) else trouble.reason
            )
            trouble = replace(trouble, reason=reason, log_tail="")
        ctx.cell.end(trouble)
        return "error"
