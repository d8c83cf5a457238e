"""The `Control` that a control verb is given. steps/control.py says what each member does."""

import asyncio
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

from runner.engine.running import deferring, recording
from runner.engine.running.cell import CellRun, Exports, trouble_of
from runner.engine.running.frame import Frame
from runner.engine.running.state import StepState
from runner.engine.running.step_run import StepRun
from runner.expr import NeverRan
from runner.expr.bounds import side_of
from runner.expr.marks import Mark
from runner.judging.cell import Trouble
from runner.judging.checks import as_event
from runner.masking.secrets import MASK
from runner.results.records import Check
from runner.results.secrets import Own
from runner.spec.step import Step, StepStatus
from runner.steps.control import BackgroundStep


class RunSteps(Protocol):
    """The interpreter's `run_steps`, which is handed down since it is also what calls this module."""

    async def __call__(
        self,
        cell: CellRun,
        frame: Frame,
        steps: Sequence[Step],
        parent: StepRun | None = None,
        *,
        all_always: bool = False,
        in_time: bool = False,
    ) -> StepStatus: ...


class StepPass:
    def __init__(self, run: StepRun, frame: Frame, run_steps: RunSteps) -> None:
        self._run, self._frame, self._run_steps = run, frame, run_steps

    async def run(
        self, steps: Sequence[Step], *, always: bool = False, on_step: Callable[[Step], None] = lambda step: None
    ) -> bool:
        run = self._run
        run.on_inner_step = on_step
        in_time = run.status == "ok" and not run.stopping.is_set()
        status = await self._run_steps(run.cell, self._frame, steps, run, all_always=always, in_time=in_time)
        if run.status == "ok":
            run.status = status
        return status == "ok"


class StepControl:
    def __init__(self, run: StepRun, run_steps: RunSteps) -> None:
        self._run, self._cell, self._run_steps = run, run.cell, run_steps

    @property
    def marks(self) -> Mark:
        return self._run.marks

    @property
    def condition_marks(self) -> Mark:
        return self._run.condition_marks

    @property
    def stopped(self) -> bool:
        return self._run.aborted.is_set() or self._run.stopping.is_set()

    @property
    def after_dnf(self) -> bool:
        return self._cell.outcome.has("dnf")

    @property
    def trouble_count(self) -> int:
        return self._cell.trouble_count

    @property
    def status(self) -> StepStatus:
        return self._run.status

    def set_status(self, status: StepStatus) -> None:
        self._run.status = status

    def end_cell(self, trouble: Trouble | Exception) -> None:
        self._cell.note_trouble(trouble if isinstance(trouble, Trouble) else trouble_of(trouble))

    def add_check(self, check: Check) -> None:
        self._run.write("check", **as_event(check))

    def skip_checks(self, steps: Sequence[Step], why: str) -> None:
        recording.skip_checks(self._run, steps, why)

    def set_variable(self, name: str, value: object, marks: Mark) -> None:
        if self._run.secret:
            self._run.journal.secrets.learn(value)
        self._run.frame.let(name, value, marks)

    def export(self, changes: Mapping[str, str | None], *, is_secret: bool) -> None:
        if self._run.secret:
            self._run.journal.secrets.learn(list(changes.values()))
        before = self._cell.exports
        self._cell.exports = Exports({**before.changes, **changes}, before.has_secret or is_secret)

    def is_recorded(self, name: str) -> bool:
        return name in self._cell.values

    def record(self, name: str, value: object, marks: Mark) -> None:
        self._cell.values.put(name, value, marks)
        shown = MASK if Mark.SECRET in marks else value
        infinite = int(math.copysign(1, shown)) if isinstance(shown, float) and math.isinf(shown) else 0
        marked = {"dnf": Mark.DNF in marks} | ({"profiled": True} if Mark.PROFILED in marks else {})
        self._run.write("value", name=Own(name), value=shown, **marked, bound=side_of(shown), infinite=infinite)

    async def run_within(self, given: Mapping[str, object], *, index: int | None = None) -> Mapping[str, object]:
        run = self._run
        frame = run.inner_frame(given, index)
        run.status = await self._run_steps(self._cell, frame, self._cell.session.tree.within(run.step), run)
        return frame.names

    def begin_pass(self, given: Mapping[str, object], index: int) -> "StepPass":
        return StepPass(self._run, self._run.inner_frame(given, index), self._run_steps)

    def reached(self, steps: Sequence[Step]) -> Iterator[Step]:
        return self._cell.session.tree.reached(steps)

    async def sleep(self, seconds: float) -> None:
        waits = [asyncio.ensure_future(event.wait()) for event in (self._run.aborted, self._run.stopping)]
        try:
            await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()

    def defer(self, *, manual: bool) -> None:
        run = self._run
        entry = deferring.journal(run, manual=manual)
        if manual:
            return
        frame = run.inner_frame(dict(run.scope))  # the names as they are now
        exports = self._cell.exports

        async def later() -> None:
            self._cell.exports = exports
            if await self._run_steps(self._cell, frame, run.step.children, all_always=True) == "ok":
                run.journal.write("defer_done", id=entry)

        self._cell.deferred.append(later)

    def background_step(self, step_id: str) -> StepState:
        """The step that the id means here; else the latest with that id, which a routine or a loop started."""
        named = [state for state in self._in_background() if state.step.id == step_id]
        if not named:
            raise NeverRan(f"no step '{step_id}' was started in the background")
        return next((state for state in named if state.visible is self._run.scope.get(step_id)), named[-1])

    async def join(self, steps: Sequence[BackgroundStep]) -> None:
        states = [state for state in self._in_background() if state in steps]
        try:
            await asyncio.wait([state.finished for state in states])
        finally:
            if unfinished := [state for state in states if not state.finished.done()]:
                for state in unfinished:
                    state.abort(self._run.abort_status)
                await asyncio.wait([state.finished for state in unfinished])
            for state in states:
                state.joined = True
                state.publish()
                if state.step.id and state.step.id not in self._run.scope:  # a routine started it
                    self._run.frame.names[state.step.id] = state.visible

    def _in_background(self) -> list[StepState]:
        outer = self._cell.outer
        return [*(outer.background if outer else []), *self._cell.background]
