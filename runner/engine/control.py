"""The verbs that steer the interpreter or change its names, and so are not steps like the others."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol

from runner.engine import deferred
from runner.engine.cell import CellRun, trouble_of
from runner.engine.context import StepContext
from runner.engine.frame import Frame, Mark, Result
from runner.engine.outcome import Trouble
from runner.engine.recording import skip_checks
from runner.engine.step_checks import joined_by, routine_of
from runner.expr import ExprError, Missing, NeverRan, NoData, bare, expressions_in, render
from runner.expr.bounds import side_of
from runner.expr.values import brief, kind
from runner.results.checks import assertions, judge
from runner.results.failures import Failure
from runner.results.records import Check
from runner.results.secrets import MASK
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
    for assertion in assertions(ctx.spec.value):
        check, obstacle = judge(assertion, ctx.scope, gate=gate)
        if isinstance(obstacle, NeverRan) and ctx.late:
            check.verdict = "skipped"
        if "secret" in ctx.marks | ctx.frame.marks_of([bare(assertion["that"])]):
            check.observed = dict.fromkeys(check.observed, MASK)
            check.reason = check.reason and "it could not be computed from the secret value"
            obstacle = obstacle and type(obstacle)(check.reason).at(assertion["that"])
        ctx.write("check", **vars(check))
        if obstacle and not isinstance(obstacle, NoData):
            ctx.cell.end(trouble_of(obstacle))
            ctx.result["status"] = "error"
        if check.failed:
            ctx.cell.end(Trouble("invalid" if gate else "failed", _complaint(check)))
            if gate:
                ctx.result["status"] = "error"


def _complaint(check: Check) -> str:
    what = {"fail": "failed", "no_data": "had no data", "gap_closed": "holds, so its known gap is closed"}
    return f"the {'gate' if check.gate else 'check'} `{check.name}` {what[check.verdict]}"


def _computed(ctx: StepContext, source: Any) -> tuple[Any, frozenset[Mark]]:
    """The value of a `let` or `record`, which is Missing when there is no data, and the marks that it carries."""
    is_document = isinstance(source, Mapping | list)
    marks = ctx.frame.marks_of(expressions_in(source) if is_document else [bare(source)]) | ctx.marks - {"dnf"}
    if "if" in ctx.spec.node:  # what is recorded only because of a DNF is no measurement either
        marks |= ctx.frame.marks_of([bare(ctx.spec.node["if"])]) - {"secret"}
    try:
        if is_document:
            return render(source, ctx.scope), marks
        return bare(source).evaluate(ctx.scope) if isinstance(source, str) else source, marks
    except NoData as error:
        return Missing.because(error), marks
    except ExprError as error:
        raise error.at(source) from None


async def _let(ctx: StepContext, run_steps: RunSteps) -> None:
    for name, source in ctx.spec.value.items():
        value, marks = _computed(ctx, source)
        if "secret" in marks and isinstance(value, str) and len(value) > 3:
            ctx.cell.session.journal.secrets.add([value])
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
        if name in ctx.cell.values and not ctx.late:
            ctx.warn(f"'{name}' was recorded more than once, and only the last value is kept")
        ctx.cell.values[name] = value
        ctx.cell.frame.marks[f"values.{name}"] = marks
        shown = MASK if "secret" in marks else value
        infinite = int(math.copysign(1, shown)) if isinstance(shown, float) and math.isinf(shown) else 0
        ctx.write("value", name=name, value=shown, dnf="dnf" in marks, bound=side_of(shown), infinite=infinite)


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


def _inner(ctx: StepContext, given: Mapping[str, Any], source: Any, prefix: str) -> Frame:
    frame = Frame(ctx.frame, given, prefix, loop=ctx.spec.verb == "for_each")
    frame.marks = dict.fromkeys(given, ctx.frame.marks_of(expressions_in(source)))
    return frame


def _results(frame: Frame) -> dict[str, Any]:
    """What a pass or a routine defined. A variable that is secret or from a DNF step stays inside."""
    return {
        name: value for name, value in frame.names.items() if isinstance(value, Result) or not frame.marks.get(name)
    }


async def _for_each(ctx: StepContext, run_steps: RunSteps) -> None:
    value = ctx.spec.value
    items = items_of(value["in"], ctx.scope)
    ctx.result["items"] = passes = []
    ctx.proceed()
    if not len(items):
        skip_checks(ctx, value["steps"], "its `for_each` had no item")
    for index, item in enumerate(items, 1):
        frame = _inner(ctx, {"index": index, str(value.get("as", "item")): item}, value["in"], f"{ctx.name}.{index}.")
        ctx.result["status"] = await run_steps(ctx.cell, frame, value["steps"], ctx)
        passes.append(_results(frame))
        if ctx.result["status"] != "ok" or ctx.aborted.is_set() or ctx.stopping.is_set():
            return


async def _call(ctx: StepContext, run_steps: RunSteps) -> None:
    value = ctx.spec.value
    given = value.get("with", {}) if isinstance(value, Mapping) else {}
    frame = _inner(ctx, {"args": render(given, ctx.scope)}, given, f"{ctx.name}.")
    ctx.proceed()
    status = await run_steps(ctx.cell, frame, ctx.cell.session.root["routines"][routine_of(value)], ctx)
    ctx.result.update(_results(frame), status=status)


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
