"""What a verb is, and what it may ask of the run."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypedDict, TypeVar

from runner.expr import ExprError, Scope, has_expression, render, to_text
from runner.expr.filling import filled_text
from runner.expr.shapes import Shape
from runner.load.control.counts import LoadCounts
from runner.masking.secrets import Secrets
from runner.results.records import Fault
from runner.results.rows import Rows
from runner.spec.extension import Extension, ExtensionKind, R
from runner.spec.names import Names
from runner.spec.schema.checking import conform
from runner.spec.step import Contents, Step

if TYPE_CHECKING:
    from runner.process.group import Group
    from runner.services.registry import Services

T = TypeVar("T")
R_co = TypeVar("R_co", covariant=True)


@dataclass(frozen=True)
class Progress:
    """How a step that takes a while is doing, for the live display. The figures are those of the last second."""

    phase: str
    elapsed_s: float
    total_s: float | None = None
    ops_per_s: float | None = None
    p99_ms: float | None = None
    errors: int | None = None  # so far


class NoKeys(TypedDict):
    """The result of a verb that adds nothing to what every step's has."""


class Context(Protocol[R_co]):
    """One step's view of its cell."""

    @property
    def scope(self) -> Scope:
        """The names that expressions can read. Add to it with `{**ctx.scope, "self": …}`."""

    @property
    def result(self) -> R_co:
        """The step's result. Fill it in as the step goes: what is here at a timeout, error or signal is kept."""

    @property
    def env(self) -> Mapping[str, str]:
        """The environment for children: the runner's, with `env_file`."""

    @property
    def processes(self) -> "Group":
        """Spawns processes that live until the cell's end at most."""

    @property
    def services(self) -> "Services":
        """The cell's services and their instances."""

    @property
    def epoch(self) -> float:
        """`time.monotonic()` at zero on the cell's clock."""

    @property
    def background(self) -> bool:
        """Whether the steps after this one go on once it calls `proceed`."""

    @property
    def late(self) -> bool:
        """Whether the step runs after its cell has ended, or in teardown."""

    @property
    def stopping(self) -> asyncio.Event:
        """Set when a background step should end now, in good order: by `join` with `stop`, or at the cell's end."""

    @property
    def faults(self) -> Sequence[Fault]:
        """What has been done to the system so far, on this cell's clock."""

    @property
    def cluster(self) -> str | None:
        """The value of `--cluster`."""

    def now(self) -> float:
        """Seconds on the cell's clock."""

    def is_read(self, key: str) -> bool:
        """Whether an expression of the scenario reads that key of this step's result."""

    def artifact(self, suffix: str) -> Path:
        """A path of this step's own in the run folder, such as `artifact(".stdout")`. A secret step's is temporary."""

    def link(self, artifact: Path) -> str:
        """How a result names an artifact."""

    def rows(self, suffix: str) -> Rows:
        """An empty list that lives in an artifact, for a result of any length."""

    def proceed(self, *, endless: bool = False) -> None:
        """Let the steps after a background step go on. An `endless` one is stopped, not awaited, at the cell's end."""

    def own(self, close: Callable[[], Awaitable[None]]) -> None:
        """Have `close` awaited at the cell's end whatever happens: last first, and before services stop."""

    async def shared(self, key: str, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """A resource of the whole run: opened by the first step that asks for `key`, and closed at the run's end."""

    def keep(self, private: object) -> None:
        """Leave something for a later step, outside the result."""

    def kept(self, step_id: str) -> object:
        """What the step `step_id` kept, or None."""

    def fault(
        self, kind: str, *targets: str, repair: bool = False, at_s: float | None = None, uncertainty_s: float = 0.0
    ) -> None:
        """Put a fault, or its repair, on the timeline now or at `at_s`, as one event for all its targets."""

    def table(self, name: str, rows: Rows) -> None:
        """Have `rows` added to the run folder's `<name>.csv`."""

    def fail(self, reason: str, *, aborted: bool = False) -> None:
        """Fail the cell, and let the steps go on. To end the cell, raise a `Failure`.

        With `aborted` the step did not measure all that it was meant to, so the cell's row is not compared.
        """

    def warn(self, text: str) -> None:
        """Say something in the progress lines and the report, without failing."""

    def note(self, text: str) -> None:
        """Say something in the progress lines and the journal only."""

    def counted(self, counts: LoadCounts) -> None:
        """Add what a load has measured to the figures of `--metrics`."""

    def progress(self, progress: Progress) -> None:
        """Show how the step is doing, on a terminal."""


class Verb(Extension[R]):
    """It never prints, and it reports trouble by raising a `Failure` or an ExprError.

    The engine adds `if`, `timeout`, `background`, `meter`, the result's status and times, and the journal.
    At a timeout or a signal `run` is cancelled, and must then end its own processes promptly.
    """

    kind = ExtensionKind.VERB
    async_methods = required_methods = ("run",)
    reserved_keys = ("status", "started_s", "ended_s", "meter")

    reported: ClassVar[bool] = False
    """Whether the result is kept even without an id."""

    is_announced: ClassVar[bool] = True
    """Whether its start is shown, as that of a step that may take a while."""

    can_run_in_background: ClassVar[bool] = True

    takes_at: ClassVar[bool] = False
    """Whether it does its work where the modifier `at` says."""

    stops_itself: ClassVar[bool] = False
    """Whether it is left to end by itself when it is cut off, as when it has `always` steps to run."""

    needs_the_run: ClassVar[bool] = False
    """Whether what it acts on ends with the run, so that `runner cleanup` must leave it out."""

    causes_fault: ClassVar[bool] = False
    """Whether it calls `ctx.fault`. If no step of a round does, `chaos` puts the round on the timeline itself."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.arguments = step.arguments
        self.folder = step.folder

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        """For the tree of steps. The schema may have refused `arguments`."""
        return Contents()

    def parts(self) -> Sequence[Extension[Any]]:
        """Its driver or its probe, whose input files and keys count as its own."""
        return ()

    def check(self, names: Names) -> Shape:
        """Report what `validate` can find wrong beyond the schema, and give the result's shape."""
        names.text(self.arguments)
        return self.result_shape()

    def has_limits(self) -> bool:
        """Whether `check_limits` has anything to check."""
        return False

    def check_limits(self, scope: Scope, cluster: str | None) -> None:
        """Before any cell runs: raise BeyondLimit if the step would be refused in a cell with these names."""

    def describe(self) -> str:
        """What follows the verb in the plan and in progress lines. It may hold `${{ }}`, as written."""
        return to_text(self.arguments)

    def describe_in(self, scope: Scope) -> str:
        """`describe` with its values filled in, and a mask for each that is secret."""
        return filled_text(self.describe(), scope)

    def describe_parts(self, scope: Scope) -> Sequence[str]:
        """More such lines, for a step that one line cannot show."""
        return ()

    def default_timeout(self) -> float | None:
        """The limit in seconds when the step gives no `timeout`."""
        return None

    async def run(self, ctx: Context[R]) -> None:
        """Do the step. It calls `ctx.proceed()` once it is under way, if it can usefully run in the background."""
        raise NotImplementedError

    def find_secrets(self, result: R, secrets: Secrets, *, secret_step: bool) -> None:
        """Before the result is written or read: add to `secrets` what must be masked wherever it turns up later."""

    def later_fault(self, result: R, fault: Fault) -> str | None:
        """A warning for a fault that came after this background step had finished, and before its `join`."""
        return None

    def evaluated(self, ctx: Context[object]) -> Any:
        """The arguments with their expressions replaced, and held to the schema."""
        value = render(self.arguments, ctx.scope)
        if has_expression(self.arguments):
            try:
                conform(value, "step", self.step.verb)
            except ExprError as error:
                raise error.at(self.step.written) from None
        return value
