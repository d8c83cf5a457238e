"""One step from its start to its record, with what every verb shares: its modifiers, and being stopped."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from runner.engine.planning.describe import describe_parts
from runner.engine.running import recording, timeline
from runner.engine.running.cell import trouble_of
from runner.engine.running.context import StepContext
from runner.engine.running.control import RunSteps, StepControl
from runner.engine.running.discovery import find_secrets
from runner.engine.running.step_run import StepRun
from runner.expr import NeverRan
from runner.expr.deadline import Deadline, OutOfTime
from runner.expr.library.parsers import ParseError
from runner.expr.marks import Mark
from runner.judging.cell import Trouble
from runner.results.failures import Failure
from runner.spec.blame import bug_report
from runner.spec.step import StepStatus
from runner.steps.control import ControlVerb

if TYPE_CHECKING:
    from runner.engine.running.profiling import Profiling

GRACE_AFTER_SIGNAL_S = 30


def deadline_for(run: StepRun, limit: float | None) -> Deadline:
    """When the step's expressions are given up: at whatever would stop the step, were the event loop not held up."""
    if run.always:
        return Deadline().within(limit)
    if run.parent and not run.background:
        return Deadline(run.parent.deadline.at, run.parent.deadline.called_off).within(limit)
    session = run.cell.session
    # The loop may have taken the signal in the same turn in which it starts the step. A late step comes after that.
    return Deadline(called_off=session.is_signal_waiting if run.late else session.signalled).within(limit)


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
    """It never raises: what goes wrong ends the cell. `if_timed_out`: the step's `if` used up its time."""

    def __init__(self, run: StepRun, limit: float | None, run_steps: RunSteps, *, if_timed_out: bool) -> None:
        self._run, self._run_steps, self._if_timed_out = run, run_steps, if_timed_out
        self._has_timeout = limit is not None
        self._limit = limit or run.verb.default_timeout()
        self._ctx = StepContext(run)
        self._profiling: Profiling | None = None
        self.ended_s: float | None = None

    async def _body(self) -> None:
        with timeline.marked(self._run):
            await self._verb()

    async def _verb(self) -> None:
        verb = self._run.verb
        if isinstance(verb, ControlVerb):
            return await verb.run_with(self._ctx, StepControl(self._run, self._run_steps))
        try:
            returned: object = await cast(Awaitable[object], verb.run(self._ctx))
        except SystemExit as error:  # asyncio would let it end the whole run, with no teardown
            raise Failure(bug_report(error)) from None
        # A plugin that says "failed" in one of these ways would pass.
        if returned is not None:
            raise Failure(f"its verb returned a {type(returned).__name__}: fill in `ctx.result`, or raise a Failure")
        if "status" in self._run.result:
            raise Failure("its verb set `status`, which is the runner's own: to fail, raise a Failure")
        return None

    async def run(self, cut: asyncio.Event | None) -> None:
        """`cut` ends the step when it is set. A step in the background, or an `always` one, has none."""
        run = self._run
        if run.cell.outcome.has("dnf"):  # it measures what unfinished work left behind
            run.marks |= Mark.DNF
        if run.verb.is_announced:
            parts = describe_parts(run.step, run.scope, run.journal.secrets.mask)
            run.write("step_started", name=run.name, verb=run.step.verb, description=run.description, parts=parts)
        meter = None
        profilers = run.cell.session.profilers
        profilers_ended = profilers.ended
        started_s = run.cell.now()
        status: StepStatus = "ok"
        if self._if_timed_out:
            status = await self._given_up(cut, self._limit, own_timeout_expired=self._has_timeout)
            recording.skip_checks(run, [run.step], "its `if` was given up when the time ran out")
        elif run.step.modifiers.profile is not None:
            status = await self._start_profiling(cut)
            started_s, self.ended_s = run.cell.now(), None
        if status == "ok" and run.step.modifiers.meter is not None:
            from runner.steps.meter import Meter

            meter = Meter(run.step.modifiers.meter, run.step.folder)
            # With a context of its own, a command that it runs is not taken for the one to profile.
            status = await self._attempt(partial(meter.start, StepContext(run)), cut, None)
            started_s, self.ended_s = run.cell.now(), None
        run.result["started_s"] = round(started_s, 6)
        if status == "ok":
            if run.step.id in run.cell.session.logs_since:
                await run.cell.services.catch_up()
            if run.step.id:
                run.cell.services.mark(run.step.id)
            status = await self._attempt(self._body, cut, self._limit)
        else:
            meter = None
        if self._profiling:
            self._profiling.stop()
        if meter:
            status = await self._read(meter.finish, status)
        ended_s = self.ended_s or run.cell.now()
        if profilers.begun > profilers_ended:  # also another step's profiler disturbs what this one measures
            run.marks |= Mark.PROFILED
        if self._profiling:
            await self._profiling.finish()
        if status == "skipped":
            return recording.record_skipped(run, "it reads a step that did not run")
        if status != "ok" or "elapsed_s" not in run.result:  # `run` and `start` time their process more exactly
            run.result["elapsed_s"] = round(ended_s - started_s, 6)
        run.end(status)
        run.result["ended_s"] = round(ended_s, 6)
        if status != "ok" and run.cell.outcome.has("dnf"):
            run.marks |= Mark.DNF
        find_secrets(run)
        if run.step.modifiers.attach is not None:
            from runner.engine.running.attaching import attach

            await attach(run)
        return recording.record_step(run, reported=run.verb.reported)

    async def _start_profiling(self, cut: asyncio.Event | None) -> StepStatus:
        from runner.engine.running.profiling import Profiling

        self._profiling = Profiling(self._run, self._run.cell.session.env)
        status = await self._attempt(self._profiling.start, cut, None)
        self._ctx.processes = self._profiling.processes
        return status

    async def _read(self, finish: Callable[[], Awaitable[Any]], status: StepStatus) -> StepStatus:
        try:
            self._run.result["meter"] = await finish()
        except Exception as error:
            if status == "ok":
                return self._failed(error)
            self._run.warn(f"{self._run.subject}: its meter could not be read: {error}")
        return status

    async def _attempt(
        self, body: Callable[[], Awaitable[None]], cut: asyncio.Event | None, limit: float | None
    ) -> StepStatus:
        run = self._run
        begun = time.monotonic()
        run.deadline = deadline_for(run, limit)
        with run.deadline.in_use():
            task = asyncio.ensure_future(body())
        stops: list[Awaitable[object]] = [run.aborted.wait()]
        if cut:
            stops.append(cut.wait())
        elif not self._has_timeout:
            stops.append(self._grace())
        await first_of(task, *stops, timeout=limit)
        run.deadline.lift()
        self.ended_s = run.cell.now()
        if not task.done():
            self._stop(cut, limit)
            if not run.verb.stops_itself:
                task.cancel()
            await asyncio.wait([task])
            if not task.cancelled() and (error := task.exception()) and not isinstance(error, OutOfTime):
                self._failed(error)
            return run.abort_status
        if task.cancelled():
            return self._failed(RuntimeError("the step was cancelled from within"))
        error = task.exception()
        is_overdue = limit is not None and time.monotonic() >= begun + limit
        if isinstance(error, OutOfTime):
            return await self._given_up(cut, limit, own_timeout_expired=is_overdue)
        if error:
            return self._failed(error)
        if is_overdue and run.status == "ok":  # it blocked the event loop, so the timer could not end it
            return await self._given_up(cut, limit, own_timeout_expired=True)
        return run.status

    async def _given_up(
        self, cut: asyncio.Event | None, limit: float | None, *, own_timeout_expired: bool
    ) -> StepStatus:
        """An expression saw the step's time run out, or else an outer step's, or a signal, before the loop could."""
        run = self._run
        if not own_timeout_expired:
            await first_of(run.cell.session.interrupted.wait(), (cut or run.aborted).wait())
            run.abort(run.parent.abort_status if run.parent else "error")
        self._stop(cut, limit)
        return run.abort_status

    async def _grace(self) -> None:
        """The bound on a step that a signal does not end at once."""
        await self._run.cell.session.interrupted.wait()
        await asyncio.sleep(GRACE_AFTER_SIGNAL_S)
        reason = f"{self._run.subject} was ended {GRACE_AFTER_SIGNAL_S} s after the signal; a `timeout` gives it longer"
        self._run.cell.note_trouble(Trouble("error", reason))
        self._run.abort()

    def _stop(self, cut: asyncio.Event | None, limit: float | None) -> None:
        run = self._run
        if cut and cut.is_set():
            run.abort(run.parent.abort_status if run.parent else "error")
        elif not run.aborted.is_set():
            run.abort("dnf")
            run.cell.note_trouble(Trouble("dnf", f"{run.subject} did not finish in {limit:g} s", allowed=run.allow_dnf))

    def _failed(self, error: BaseException) -> StepStatus:
        run = self._run
        if isinstance(error, NeverRan) and run.late:
            return "skipped"
        trouble = trouble_of(error, run.subject)
        if run.secret:
            reason = (
                f"{run.subject}: its output could not be parsed" if isinstance(error, ParseError) else trouble.reason
            )
            trouble = replace(trouble, reason=reason, log_tail="")
        run.cell.note_trouble(trouble)
        return "error"
