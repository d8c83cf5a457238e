"""What a driver is. It has two halves, which share only a `Work`.

A `Planner` runs in the runner's own process: at `validate`, before the generators start and after they end. Its
module must import fast. A `Driver` runs in each generator, on uvloop. It performs operations and never judges,
paces, times or times out: the generator does. drivers/simple.py has the bases for coroutines and for threads.
"""

import pkgutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from runner.expr import Scope
from runner.expr.shapes import Shape
from runner.load.plan import LoadPlan, Work
from runner.load.template import unbound
from runner.results.failures import Failure, SetupFailure
from runner.results.load import LoadResult
from runner.results.step_result import COMMON_KEYS
from runner.spec.extension import Extension, ExtensionKind, R
from runner.spec.names import Names
from runner.spec.nodes import one_line

if TYPE_CHECKING:
    from runner.load.op import Op
    from runner.load.protocol import HistoryEvent

MAX_REPLY_BYTES = 16 * 2**20  # of one whose `value` is read
TOO_LARGE = ("reply_too_large", f"a reply that is read is beyond the limit of {MAX_REPLY_BYTES >> 20} MiB")


class PlannerContext(Protocol):
    """The part of the step's context that a planner may use. steps/base.py describes each member."""

    @property
    def scope(self) -> Scope: ...

    @property
    def result(self) -> dict[str, Any]:
        """What `prepare` puts here, such as `streams`, can be read while the load runs in the background."""

    @property
    def env(self) -> Mapping[str, str]: ...

    def own(self, close: Callable[[], Awaitable[None]]) -> None:
        """Have `close` awaited at the cell's end, also after Ctrl-C, and before services stop."""

    def keep(self, private: object) -> None:
        """Leave something for a later step, such as `audit`."""

    def warn(self, text: str) -> None: ...

    def note(self, text: str) -> None: ...


@dataclass(frozen=True)
class ReplyUse:
    """What is wanted of a driver's replies. `last_origin` is the server of the request before it in its flow."""

    reads: frozenset[str] = frozenset()  # of its `reply_keys`
    in_flow: bool = False
    last_origin: str | None = None


class Planner(Extension[R]):
    """The coordinator's half. `node` is the YAML under the driver's key and `load` the whole load, not evaluated.

    One is made for each check and each run of the step, so it may keep state from `prepare` to `finish`.
    `R` is a TypedDict of the keys that it adds to the load's result, or `object` if it adds none.
    """

    kind = ExtensionKind.DRIVER
    async_methods = ("prepare", "finish")
    reserved_keys = (*COMMON_KEYS, "meter", *LoadResult.__annotations__)

    driver: "type[Driver] | str"
    """The generator's half: a class, or `module:Class` to keep its imports out of `validate`. `prepare` may set it."""

    preload: tuple[str, ...] = ()
    """Slow imports, and `module:function`s to call, that a run does once for all its generators. `prepare` may set it.

    Every later generator gets a copy of what they leave, so they must start no thread and keep no connection, clock
    reading or random number.
    """

    slow_client = False
    """Whether the client itself takes milliseconds for an operation, beside which page faults are small.

    Its generators then start sooner, since they do not first copy the memory that they were forked with. Their first
    operations copy what they need of it, and take that much longer.
    """

    described_by: ClassVar[tuple[str, ...]] = ()
    """The arguments whose values `describe` shows."""

    has_lanes: ClassVar[bool] = False
    """Whether its `Work` has `lanes`, which take the place of the load's `concurrency`."""

    places: ClassVar[tuple[str, ...]] = ("load", "mix_entry")
    """The definitions of the schema in which it is a key. That of a flow's request is `flow_step`."""

    holds_drivers: ClassVar[bool] = False
    """Whether other drivers stand in its `node`, which it then checks and evaluates itself."""

    reply_keys: ClassVar[tuple[str, ...]] = ()
    """Which of `value`, `status_code` and `headers` its Driver can put in `Op.reply`, for `expect` and for a flow."""

    gives_text: ClassVar[bool] = False
    """Whether that `value` is text for `parse`."""

    message_keys: ClassVar[tuple[str, ...]] = ()
    """The texts that each message of a reply in parts has besides its `value`, such as `event`."""

    use = ReplyUse()
    """Set before `prepare`."""

    names: Sequence[str] | None = None
    """The keys of `by_name`, if `check` can tell."""

    @property
    def makes_names(self) -> bool:
        """Whether its operations can add to `by_name` and `measures` as they run."""
        return False

    @property
    def in_parts(self) -> bool | None:
        """Whether its replies come as messages (see parts.py), or None if only `prepare` can tell, in its `Work`."""
        return False

    def __init__(self, node: Any, load: Mapping[str, Any], folder: Path) -> None:
        self.node, self.load, self.folder = node, load, folder

    def check(self, names: Names) -> Shape | None:
        """Report what the schema cannot. Give the shape of `R` only if the arguments narrow it.

        `names` has `op`. The caller has checked the expressions in `node` with it, and held them to the schema.
        """
        return None

    def describe(self) -> str:
        """A few words for the plan and progress lines, such as `GET http://…`. It may hold `${{ }}`."""
        return one_line(self.node, self.described_by)

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        """Do what comes before any generator starts. Raises SetupFailure, Failure or ExprError.

        `value` is `node` after `template.bind`: plain data that fits the schema, in which each text that reads `op`
        is a `Varying`. The schema lets an expression stand anywhere, so name in `per_operation` where one may.
        Unless this is overridden, `value` is the driver's settings.
        """
        return Work(value, (one_line(unbound(value), self.described_by) or "default",))

    def per_operation(self) -> Sequence[str]:
        """The keys of `node` that may read `op`. A `node` that is not a mapping may if this has ""."""
        return ()

    async def finish(self, summaries: Sequence[Any], ctx: PlannerContext) -> None:
        """Take each generator's `Driver.summary` (of every trial, after a search). The numbers are in `ctx.result`.

        It is not called when the load failed or was cancelled.
        """

    def driver_reference(self) -> str:
        """`driver` as text, which a generator on another machine can import. Raises SetupFailure."""
        driver = getattr(self, "driver", None)
        if isinstance(driver, type):
            return f"{driver.__module__}:{driver.__qualname__}"
        if isinstance(driver, str):
            return driver
        raise SetupFailure(f"{type(self).__module__}.{type(self).__name__} must set `driver` to its Driver class")


class RequestLog(Protocol):
    """Takes the samples of an operation's parts. A success is appended to `samples` as an `op.REQUEST`.

    Any thread may use it.
    """

    samples: bytearray

    def failed(self, due: float, ended: float, latency_s: float, name: int, status: int, kind: str) -> None: ...

    def timed_name(self, name: str) -> int:
        """The index for a name that only the running operation knows. Raises Failure if it is taken or one too many."""

    def measure(self, due: float, name: str, number: float) -> None:
        """Raises Failure if the name is one too many."""


class Generator(Protocol):
    """What a driver knows of the process that it runs in."""

    @property
    def plan(self) -> LoadPlan: ...

    @property
    def index(self) -> int:
        """From 0, over all machines."""

    @property
    def lanes(self) -> Sequence[int]:
        """The lanes that run here: the values of `Op.lane`. A generator with none makes no driver."""

    @property
    def workers(self) -> Sequence[int]:
        """The values of `Op.worker` here. There are never more operations in flight than these."""

    @property
    def wall_offset_s(self) -> float:
        """`time.time()` here minus the runner's, from `begin` on. Zero on the runner's own machine."""

    @property
    def requests(self) -> RequestLog: ...

    @property
    def history(self) -> "list[HistoryEvent]":
        """To be appended to, with times on the monotonic clock."""

    def break_lane(self, lane: int, reason: str) -> None:
        """Issue nothing more on a lane, with a warning. Call it before failing what the lane has in flight.

        The other lanes go on. In the open loop, the rest of this one's schedule becomes `unsent` errors.
        """

    def delivered(self, size: int, lags_s: Sequence[float], target: int = 0, waited_s: float = 0.0) -> None:
        """A pushed lane got a message of `size` bytes, with a lag for each record in it.

        That is one operation, whose latency is the largest lag. Each lag is a sample of `lag_ms`. With no lags, it is
        one record and its latency is `waited_s`.
        """

    def first_message_came(self, due: float, waited_s: float) -> None:
        """A sample of `first_message_ms`, if `due` is in the window. parts.py calls it."""

    def later_message_came(self, due: float, waited_s: float) -> None:
        """A sample of `message_gap_ms`, on the same terms."""

    def undelivered(self, kind: str, detail: str = "", target: int = 0, waited_s: float = 0.0) -> None:
        """A pushed lane failed, after `waited_s`: one failed operation."""

    def warn(self, text: str) -> None:
        """Add to the result's `warnings`. Repeats are dropped."""

    def give_up(self, failure: Failure) -> None:
        """End the whole load, and the cell, with `failure`."""


class Driver:
    """The generator's half, in the callback form, which needs no task or future for an operation."""

    times_itself: ClassVar[bool] = False
    """Whether it applies `request_timeout` itself, to each request of an operation."""

    survives_loop_errors = False
    """An exception in a callback on the loop ends the load, since it may have lost an operation, unless this is set."""

    def __init__(self, settings: Any, generator: Generator) -> None:
        self.settings, self.generator = settings, generator

    async def open(self) -> None:
        """Connect, before any clock runs. Raises SetupFailure when no target can be reached."""

    def begin(self) -> None:
        """The load starts to flow, with its warmup. A driver of pushed lanes starts to receive here."""

    def send(self, op: "Op") -> None:
        """Start one operation without blocking, and later call `op.ok` or `op.fail`. Nothing is resent.

        Operations of one lane are sent in the order of their `seq`. An ExprError from here ends the load.
        """
        raise NotImplementedError

    def abort(self, op: "Op") -> str | None:
        """Give up an operation that has timed out or outlasted the drain. It is already counted: never end it.

        If the driver itself kept it from starting, give the reason. It then counts as `unsent`.
        """
        raise NotImplementedError

    def requests_between_pauses(self) -> Sequence["Op"]:
        """If its operations have think time: the Ops whose `sent` tells that the system is being waited for."""
        return ()

    def last_heard(self) -> Sequence[tuple[float, int]]:
        """Of a watch: when each stream last made an operation, and its target. One before the window is an error."""
        return ()

    def last_messages(self) -> Sequence[float]:
        """Of a watch: when each stream that has had a good message got its last."""
        return ()

    async def close(self) -> None:
        """Called with nothing in flight, also after `open` failed. It gets five seconds."""

    def summary(self) -> object:
        """Plain data for `Planner.finish`, such as the acknowledged ranges. Called after `close`."""
        return None


def import_driver(name: str, reference: str) -> type[Driver]:
    """Import the generator's half. Raises SetupFailure."""
    try:
        found = pkgutil.resolve_name(reference)
    except Exception as error:
        raise SetupFailure(
            f"a generator cannot import {reference} for the {name} driver ({error}): "
            "install its package on every machine that generates load"
        ) from None
    if not (isinstance(found, type) and issubclass(found, Driver)):
        raise SetupFailure(f"the {name} driver names {reference}, which does not extend Driver")
    return found
