"""Runs a list of steps, and decides for each whether and how: `if`, `always` and `background`."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from runner.engine.planning.describe import describe
from runner.engine.running import recording
from runner.engine.running.cell import CellRun, trouble_of
from runner.engine.running.discovery import mark_secret_keys
from runner.engine.running.execution import Execution, deadline_for, first_of
from runner.engine.running.frame import Frame
from runner.engine.running.step_run import StepRun
from runner.expr import ExprError, NeverRan, bare, has_expression, render, seconds
from runner.expr.deadline import Deadline, OutOfTime
from runner.expr.marks import Mark, Watcher
from runner.spec.schema.checking import conform
from runner.spec.step import Step, StepStatus
from runner.steps.declared import early_keys


async def run_steps(
    cell: CellRun,
    frame: Frame,
    steps: Sequence[Step],
    parent: StepRun | None = None,
    *,
    all_always: bool = False,
    in_time: bool = False,
) -> StepStatus:
    """Run `steps` in order, and give `ok` or the status of what stopped them.

    They stop when their `parent` step is aborted, or at the top level when the cell ends; from then on only `always`
    steps run. With `all_always`, as in teardown, every step is an `always` step. It is then also late, unless it is
    `in_time`.
    """
    cut = parent.aborted if parent else cell.ended
    status: StepStatus = "ok"
    for step in steps:
        stopped = status != "ok" or cut.is_set()
        late = (all_always and not in_time) or stopped or bool(parent and parent.late)
        run = StepRun(cell, frame, step, parent, late=late)
        run.always = all_always
        with run.chance.in_use():
            await _step(run, cut, skip=stopped or bool(parent and parent.stopping.is_set()))
        if status == "ok" and not run.background and run.status in ("error", "dnf"):
            status = run.status
        if parent:
            parent.marks |= run.marks & Mark.DNF
    return status


async def _step(run: StepRun, cut: asyncio.Event, *, skip: bool) -> None:
    step = run.step
    try:
        with Deadline().in_use():  # whatever the time, an `always` step must be found to be one
            run.description = describe(step, run.scope, run.journal.secrets.mask)
            run.always = run.always or _modifier(run, "always", run.step.modifiers.always)
        if skip and not run.always:
            return _skip(run, "the cell had ended" if run.late else "its steps were stopped")
        execution = _prepared(run)
    except (Exception, SystemExit) as error:
        if isinstance(error, NeverRan) and run.late:
            return _skip(run, str(error))
        run.cell.note_trouble(trouble_of(error, run.subject))
        run.end("error")
        run.result.update(started_s=run.cell.now(), ended_s=run.cell.now(), elapsed_s=0.0)
        recording.record_step(run, reported=False)
        recording.skip_checks(run, [step], str(error))
        return _publish(run)
    if execution is None:
        return _skip(run, f"`if: {bare(step.modifiers.condition).source}` was false")
    run.tell_outer_steps()
    if not run.background:
        await execution.run(None if run.always else cut)
        return _publish(run)
    run.finished = asyncio.ensure_future(execution.run(None))
    run.cell.background.append(run)
    if run.always:
        await first_of(run.finished, run.under_way.wait())
    else:
        await first_of(run.finished, run.under_way.wait(), cut.wait())
    early = {key: run.result[key] for key in early_keys(run.verb) if key in run.result}
    mark_secret_keys(run, early)
    run.visible.fill(early, Mark.NONE)
    run.visible.lacking = f"the step '{step.id}' was not joined"
    _name(run)
    return None


def _prepared(run: StepRun) -> Execution | None:
    """The step with its modifiers evaluated, or None if its `if` is false."""
    if_timed_out = False
    try:
        with deadline_for(run, _timeout_if_known(run)).in_use():
            if not _wanted(run):
                return None
    except OutOfTime:
        if_timed_out = True
    with Deadline().in_use():
        if _modifier(run, "secret", run.step.modifiers.secret):
            run.marks |= Mark.SECRET
        limit = _modifier(run, "timeout", run.step.modifiers.timeout)
        run.allow_dnf = _modifier(run, "allow_dnf", run.step.modifiers.allow_dnf) or bool(
            run.parent and run.parent.allow_dnf
        )
        run.background = not if_timed_out and _modifier(run, "background", run.step.modifiers.background)
    return Execution(run, seconds(limit) if limit else None, run_steps, if_timed_out=if_timed_out)


def _timeout_if_known(run: StepRun) -> float | None:
    """The `if` is held to the `timeout` too, though it may be there to guard what the `timeout` reads."""
    if run.step.modifiers.condition is not None and run.step.modifiers.timeout:
        with suppress(ExprError):
            return seconds(_modifier(run, "timeout", run.step.modifiers.timeout))
    return None


def _modifier(run: StepRun, key: str, written: object) -> Any:
    if not has_expression(written):
        return written
    try:
        conform(value := render(written, run.scope), "step", key)
    except ExprError as error:
        raise error.at(written) from None
    return value


def _wanted(run: StepRun) -> bool:
    condition = run.step.modifiers.condition
    try:
        with Watcher() as read:
            wanted = condition is None or condition is True or bare(condition).holds(run.scope)
    except ExprError as error:
        raise error.at(condition) from None
    run.condition_marks = read.marks
    return wanted


def _skip(run: StepRun, why: str) -> None:
    recording.record_skipped(run, why)
    run.finished.set_result(None)
    if run.step.modifiers.background:
        run.cell.background.append(run)  # so that its `join` finds it
    _name(run)


def _name(run: StepRun) -> None:
    if run.step.id:
        run.frame.names[run.step.id] = run.visible


def _publish(run: StepRun) -> None:
    run.publish()
    _name(run)
