"""The verbs that steer the interpreter or change its names, and so are not steps like the others."""

import asyncio
import math
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol

from runner.engine.planning.step_checks import joined_by, routine_of
from runner.engine.running import deferring as deferred
from runner.engine.running.cell import CellRun, trouble_of
from runner.engine.running.context import StepContext
from runner.engine.running.frame import Frame, Result
from runner.engine.running.recording import skip_checks
from runner.expr import ExprError, Missing, NeverRan, NoData, bare, render
from runner.expr.bounds import side_of
from runner.expr.deadline import OutOfTime
from runner.expr.errors import BeyondLimit
from runner.expr.limits import require_size, size_of
from runner.expr.marks import Mark, MarkedList, Watcher, with_marks
from runner.expr.template import render_marked
from runner.expr.values import brief, kind
from runner.judging.assertions import complaint
from runner.judging.cell import Trouble
from runner.judging.checks import as_event, assertions, conceal, judge
from runner.masking.secrets import MASK
from runner.results.failures import Failure
from runner.results.secrets import Own
from runner.steps.table import items_of


class RunSteps(Protocol):
    async def __call__(
        self,
        cell: CellRun,
        frame: Frame,
        nodes: list[Any],
        parent: StepContext | None = None,
        *,
        regardless: bool = False,
    ) -> str: ...


def _flag(ctx: StepContext, key: str) -> bool:
    written = ctx.spec.value.get(key, False) if isinstance(ctx.spec.value, Mapping) else False
    value = render(written, ctx.scope)
    if not isinstance(value, bool):
        raise ExprError(f"`{key}` must be true or false, not {kind(value)}").at(written)
    return value


async def _check(ctx: StepContext, run_steps: RunSteps) -> None:
    gate = ctx.spec.verb == "gate"
    waiting = assertions(ctx.spec.value)
    try:
        while waiting:
            _judge(ctx, waiting[0], gate=gate)
            del waiting[0]
    except OutOfTime:
        skip_checks(ctx, [{ctx.spec.verb: waiting}], "it was given up when the step's time ran out")
        raise


def _judge(ctx: StepContext, assertion: Mapping[str, Any], *, gate: bool) -> None:
    check, obstacle = judge(assertion, ctx.scope, gate=gate)
    if isinstance(obstacle, NeverRan) and ctx.late:
        check.verdict = "skipped"
    if ctx.secret:
        obstacle = conceal(check, obstacle)
    ctx.write("check", **as_event(check))
    if obstacle and not isinstance(obstacle, NoData):
        ctx.cell.end(trouble_of(obstacle))
        ctx.result["status"] = "error"
    if check.failed:
        ctx.cell.end(Trouble("invalid" if gate else "failed", complaint(check)))
        if gate:
            ctx.result["status"] = "error"


def _computed(ctx: StepContext, source: Any) -> tuple[Any, Mark]:
    """The value of a `let` or `record`, which is Missing when there is no data, and the marks that it carries."""
    # What is recorded only because of a DNF is no measurement either.
    marks = (ctx.marks & Mark.SECRET) | (ctx.condition_marks & Mark.DNF)
    try:
        with Watcher() as read:
            if isinstance(source, Mapping | list):
                value, own = render_marked(source, ctx.scope)
                require_size(size_of(value), "the value")
                return value, marks | own
            value = bare(source).kept(ctx.scope) if isinstance(source, str) else source
        require_size(size_of(value), "the value")  # a loop can double it at each pass
    except NoData as error:
        value = Missing.because(error)
    except ExprError as error:
        raise error.at(source) from None
    return value, marks | read.marks


async def _let(ctx: StepContext, run_steps: RunSteps) -> None:
    for name, source in ctx.spec.value.items():
        value, marks = _computed(ctx, source)
        if ctx.secret:
            ctx.cell.session.journal.secrets.learn(value)
        ctx.frame.let(str(name), value, marks)


async def _record(ctx: StepContext, run_steps: RunSteps) -> None:
    for key, source in ctx.spec.value.items():
        name = str(key)
        value, marks = _computed(ctx, source)
        if isinstance(value, Missing):
            try:
                value.fail()
            except NoData as error:
                if isinstance(error, NeverRan) and ctx.late:
                    continue
                ctx.warn(f"'{name}' has no value: {error}")
            value = None
        if isinstance(value, bytes):
            raise ExprError(f"'{name}' is {brief(value)}, which cannot be reported").at(source)
        if isinstance(value, int) and abs(value) > sys.float_info.max:
            raise BeyondLimit(f"'{name}' is beyond the limit of 1e308 for a number that is reported").at(source)
        if name in ctx.cell.values and not ctx.late:
            ctx.warn(f"'{name}' was recorded more than once, and only the last value is kept")
        ctx.cell.values.put(name, value, marks)
        shown = MASK if Mark.SECRET in marks else value
        infinite = int(math.copysign(1, shown)) if isinstance(shown, float) and math.isinf(shown) else 0
        ctx.write("value", name=Own(name), value=shown, dnf=Mark.DNF in marks, bound=side_of(shown), infinite=infinite)


async def _join(ctx: StepContext, run_steps: RunSteps) -> None:
    steps = [_background(ctx, name) for name in joined_by(ctx.spec.value)]
    if _flag(ctx, "stop"):
        for step in steps:
            step.stopping.set()
    elif not any("timeout" in each.spec.node for each in (ctx, *steps)):
        for name in (step.name for step in steps if step.endless and not step.finished.done()):
            raise Failure(f"'{name}' runs until it is stopped: write `join: {{id: {name}, stop: true}}`")
    try:
        await asyncio.wait([step.finished for step in steps])
    finally:
        if unfinished := [step for step in steps if not step.finished.done()]:
            for step in unfinished:
                step.abort(ctx.abort_status)
            await asyncio.wait([step.finished for step in unfinished])
        for step in steps:
            step.joined = True
            step.publish()
            if step.spec.id and step.spec.id not in ctx.scope:  # a routine started it
                ctx.frame.names[step.spec.id] = step.visible
    if failed := [step.result["status"] for step in steps if step.result["status"] in ("error", "dnf")]:
        ctx.result["status"] = failed[0]


def _background(ctx: StepContext, name: str) -> StepContext:
    """The step that `name` means here; else the latest with that id, which a routine or a loop started."""
    candidates = [*(ctx.cell.outer.background if ctx.cell.outer else []), *ctx.cell.background]
    named = [step for step in candidates if step.spec.id == name]
    if not named:
        raise NeverRan(f"no step '{name}' was started in the background")
    return next((step for step in named if step.visible is ctx.scope.get(name)), named[-1])


async def _for_each(ctx: StepContext, run_steps: RunSteps) -> None:
    value = ctx.spec.value
    items, marks = items_of(value["in"], ctx.scope)
    ctx.result["items"] = passes = MarkedList([], ctx.marks)
    ctx.proceed()
    if not len(items):
        skip_checks(ctx, value["steps"], "its `for_each` had no item")
    for index, item in enumerate(items, 1):
        given = {"index": index, str(value.get("as", "item")): with_marks(item, marks)}
        frame = Frame(ctx.frame, given, f"{ctx.name}.{index}.", loop=True)
        ctx.result["status"] = await run_steps(ctx.cell, frame, value["steps"], ctx)
        passes.append(defined := Result())
        defined.fill(frame.names, ctx.marks & Mark.SECRET)
        # After a DNF the passes are not all there, so nothing that is computed over them is a measurement.
        passes.marks = ctx.marks | (Mark.DNF if ctx.cell.outcome.has("dnf") else Mark.NONE)
        if ctx.result["status"] != "ok" or ctx.aborted.is_set() or ctx.stopping.is_set():
            return


async def _call(ctx: StepContext, run_steps: RunSteps) -> None:
    value = ctx.spec.value
    given = value.get("with", {}) if isinstance(value, Mapping) else {}
    frame = Frame(ctx.frame, {"args": with_marks(*render_marked(given, ctx.scope))}, f"{ctx.name}.")
    ctx.proceed()
    status = await run_steps(ctx.cell, frame, ctx.cell.session.root["routines"][routine_of(value)], ctx)
    ctx.result.update(frame.names, status=status)


async def _defer(ctx: StepContext, run_steps: RunSteps) -> None:
    manual, steps = _flag(ctx, "manual"), ctx.spec.value["steps"]
    entry = deferred.journal(ctx, steps, manual=manual)
    if manual:
        return
    frame = Frame(ctx.frame, dict(ctx.scope), f"{ctx.name}.")  # the names as they are now

    async def later() -> None:
        if await run_steps(ctx.cell, frame, steps, regardless=True) == "ok":
            ctx.cell.session.journal.write("defer_done", id=entry)

    ctx.cell.deferred.append(later)


CONTROL: dict[str, Callable[[StepContext, RunSteps], Awaitable[None]]] = {
    "assert": _check,
    "gate": _check,
    "let": _let,
    "record": _record,
    "join": _join,
    "for_each": _for_each,
    "call": _call,
    "defer": _defer,
}
