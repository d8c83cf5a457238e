"""What a control verb is: one that runs other steps, sets names or judges, and so needs more than a `Context`.

The engine provides the protocols here. Plugins do not see them, so they may change with any release.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Protocol

from runner.expr import ExprError, Missing, NoData, Scope, bare, render
from runner.expr.limits import require_size, size_of
from runner.expr.marks import Mark, Watcher
from runner.expr.shapes import Shape
from runner.expr.template import render_marked
from runner.expr.values import kind
from runner.judging.cell import Trouble
from runner.results.records import Check
from runner.spec.extension import R
from runner.spec.names import Names
from runner.spec.reads import Reads
from runner.spec.step import Step, StepStatus
from runner.steps.base import Context, Verb


class Checker(Protocol):
    """`validate` on its way through the steps."""

    @property
    def background(self) -> Mapping[str, Shape]:
        """The background steps so far, by id, with the shapes that their results have once they are joined."""

    def block(self, steps: Sequence[Step], names: Names) -> Shape:
        """Check steps in a scope of their own, and give the shape of the names that they define."""

    def routine(self, name: str, args: Shape, names: Names) -> Shape:
        """The same for a routine's steps."""

    def claim_variable(self, name: str, names: Names) -> bool:
        """Whether a variable may have that name. If not, the problem is reported."""

    def keep(self, name: str, reads: Reads, names: Names) -> None:
        """Note what went into `name`. It counts as read only once something acts on `name`."""

    def keep_value(self, name: str, reads: Reads) -> None:
        """The same for a recorded value."""


class BackgroundStep(Protocol):
    step: Step
    name: str
    endless: bool
    stopping: asyncio.Event
    finished: "asyncio.Future[None]"

    @property
    def status(self) -> StepStatus: ...


class Pass(Protocol):
    """One pass of a loop whose steps come in several lists, which share their names."""

    async def run(self, steps: Sequence[Step], *, always: bool = False, on_step: Callable[[Step], None] = ...) -> bool:
        """Gives whether they ended `ok`. The first status that is not becomes the loop's.

        With `always`, nothing cuts them off or skips them. `on_step` hears of each step that is about to run,
        however deep within these.
        """


class Control(Protocol):
    """The interpreter, as one running step may steer it."""

    @property
    def marks(self) -> Mark:
        """The step's own: whether it is secret, and whether it measures what a DNF left."""

    @property
    def condition_marks(self) -> Mark:
        """Those of what the step's `if` read."""

    @property
    def stopped(self) -> bool:
        """Whether the step has been aborted, or asked to stop."""

    @property
    def after_dnf(self) -> bool:
        """Whether a step of the cell has not finished in time."""

    @property
    def trouble_count(self) -> int:
        """How often something has gone wrong in the cell so far, such as a check."""

    def set_status(self, status: StepStatus) -> None:
        """The step's status, if it returns in time."""

    def end_cell(self, trouble: Trouble | Exception) -> None: ...

    def add_check(self, check: Check) -> None: ...

    def skip_checks(self, steps: Sequence[Step], why: str) -> None:
        """List the checks in steps that will not run."""

    def set_variable(self, name: str, value: object, marks: Mark) -> None: ...

    def export(self, changes: Mapping[str, str | None], *, is_secret: bool) -> None:
        """Set environment variables for the rest of the cell. None unsets one."""

    def is_recorded(self, name: str) -> bool: ...

    def record(self, name: str, value: object, marks: Mark) -> None: ...

    async def run_within(self, given: Mapping[str, object], *, index: int | None = None) -> Mapping[str, object]:
        """Run the steps within this one, which also read `given`, and give the names that they defined.

        Their status becomes this step's. A pass of a loop has an `index`.
        """

    def begin_pass(self, given: Mapping[str, object], index: int) -> Pass: ...

    def reached(self, steps: Sequence[Step]) -> Iterable[Step]:
        """Each step, followed by those that it runs."""

    async def sleep(self, seconds: float) -> None:
        """For that long, or until the step is `stopped`."""

    @property
    def status(self) -> StepStatus: ...

    def defer(self, *, manual: bool) -> None:
        """Journal the steps within this one and, unless `manual`, have them run at the cell's end."""

    def background_step(self, step_id: str) -> BackgroundStep: ...

    async def join(self, steps: Sequence[BackgroundStep]) -> None:
        """Wait for them, and let expressions read their results. If this step is ended first, so are they."""


class ControlVerb(Verb[R]):
    """It has `check_with` and `run_with` in place of `check` and `run`."""

    is_announced: ClassVar[bool] = False
    can_run_in_background: ClassVar[bool] = False

    def check_with(self, names: Names, checker: Checker) -> Shape:
        raise NotImplementedError

    async def run_with(self, ctx: Context[R], control: Control) -> None:
        raise NotImplementedError

    def inner_scopes(self, scope: Scope) -> Iterable[Scope]:
        """A scope for each time that the steps within it run, if `scope` is enough to tell. Raises ExprError."""
        return [scope]

    def flag(self, key: str, scope: Scope) -> bool:
        written = self.arguments.get(key, False) if isinstance(self.arguments, Mapping) else False
        value = render(written, scope)
        if not isinstance(value, bool):
            raise ExprError(f"`{key}` must be true or false, not {kind(value)}").at(written)
        return value


def keys_of(arguments: object) -> list[str]:
    return list(arguments) if isinstance(arguments, Mapping) else []


def computed(source: Any, scope: Scope, control: Control) -> tuple[object, Mark]:
    """The value of a `let` or `record`, which is Missing when there is no data, and the marks that it carries."""
    # What is recorded only because of a DNF is no measurement either.
    marks = (control.marks & Mark.SECRET) | (control.condition_marks & Mark.DNF)
    try:
        with Watcher() as read:
            if isinstance(source, Mapping | list):
                value, own = render_marked(source, scope)
                require_size(size_of(value), "the value")
                return value, marks | own
            value = bare(source).kept(scope) if isinstance(source, str) else source
        require_size(size_of(value), "the value")  # a loop can double it at each pass
    except NoData as error:
        value = Missing.because(error)
    except ExprError as error:
        raise error.at(source) from None
    return value, marks | read.marks
