"""One step from its start to its record, with what every verb shares: `timeout`, `meter` and being stopped."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from runner.engine.running import recording
from runner.engine.running.cell import trouble_of
from runner.engine.running.context import StepContext
from runner.engine.running.control import CONTROL, RunSteps
from runner.engine.running.discovery import find_secrets
from runner.expr import NeverRan
from runner.expr.deadline import Deadline, OutOfTime
from runner.expr.library.parsers import ParseError
from runner.expr.marks import Mark
from runner.judging.cell import Trouble
from runner.steps.verbs import step_for

GRACE_AFTER_SIGNAL_S = 30
_COMPOUND = ("call", "for_each")


def deadline_for(ctx: StepContext, limit: float | None) -> Deadline:
    """When the step's expressions are given up: at whatever would stop the step, were the event loop not held up."""
    if ctx.always:
        return Deadline().within(limit)
    if ctx.parent and not ctx.background:
        return Deadline(ctx.parent.deadline.at, ctx.parent.deadline.called_off).within(limit)
    return Deadline(called_off=ctx.cell.session.is_signal_waiting).within(limit)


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
    """It never raises: what goes wrong ends the cell. Without `in_time`, the step's `if` used up its time."""

    def __init__(self, ctx: StepContext, limit: float | None, run_steps: RunSteps, *, in_time: bool) -> None:
        self.ctx, self.in_time = ctx, in_time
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
            ctx.marks |= Mark.DNF
        if ctx.spec.verb not in CONTROL or ctx.spec.verb in (*_COMPOUND, "join"):
            ctx.write("step_started", name=ctx.name, verb=ctx.spec.verb, description=ctx.description)
        meter = None
        started_s = ctx.now()
        status = "ok"
        if not self.in_time:
            status = await self._given_up(cut, self.limit, is_own=self.explicit)
            recording.skip_checks(ctx, [ctx.spec.node], "its `if` was given up when the time ran out")
        elif "meter" in ctx.spec.node:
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
            ctx.marks |= Mark.DNF
        find_secrets(ctx)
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
        begun = time.monotonic()
        ctx.deadline = deadline_for(ctx, limit)
        with ctx.deadline.in_use():
            task = asyncio.ensure_future(body())
        stops: list[Awaitable[object]] = [ctx.aborted.wait()]
        if cut:
            stops.append(cut.wait())
        elif not self.explicit:
            stops.append(self._grace())
        await first_of(task, *stops, timeout=limit)
        ctx.deadline.lift()
        self.ended_s = ctx.now()
        if not task.done():
            self._stop(cut, limit)
            if ctx.spec.verb not in _COMPOUND:  # those stop their own steps, and then run their `always` ones
                task.cancel()
            await asyncio.wait([task])
            if not task.cancelled() and (error := task.exception()) and not isinstance(error, OutOfTime):
                self._failed(error)
            return ctx.abort_status
        if task.cancelled():
            return self._failed(RuntimeError("the step was cancelled from within"))
        error = task.exception()
        if isinstance(error, OutOfTime):
            return await self._given_up(cut, limit, is_own=limit is not None and time.monotonic() >= begun + limit)
        return self._failed(error) if error else str(ctx.result.pop("status", "ok"))

    async def _given_up(self, cut: asyncio.Event | None, limit: float | None, *, is_own: bool) -> str:
        """An expression saw the step's time run out, or else an outer step's, or a signal, before the loop could."""
        ctx = self.ctx
        if not is_own:
            await first_of(ctx.cell.session.interrupted.wait(), (cut or ctx.aborted).wait())
            ctx.abort(ctx.parent.abort_status if ctx.parent else "error")
        self._stop(cut, limit)
        return ctx.abort_status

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
        if ctx.secret:
            reason = (
                f"{ctx.subject}: its output could not be parsed" if isinstance(error, ParseError) else trouble.reason
            )
            trouble = replace(trouble, reason=reason, log_tail="")
        ctx.cell.end(trouble)
        return "error"
