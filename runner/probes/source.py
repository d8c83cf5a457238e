"""What a probe reads from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol

from runner.expr import ExprError, Scope, has_expression, render
from runner.expr.shapes import Shape
from runner.probes.disk import Disk
from runner.process.group import Group
from runner.process.tree import TreeReading
from runner.results.failures import Failure
from runner.spec.extension import Extension, ExtensionKind, R
from runner.spec.names import Names
from runner.spec.nodes import one_line
from runner.spec.schema.checking import conform

MAX_REPLY_BYTES = 16 * 2**20


class Unreadable(Failure):
    """The source cannot be read now. While waiting this means "not yet"; any other Failure ends the wait."""


class TooLarge(Failure):
    def __init__(self, what: str, advice: str = "read less of it") -> None:
        super().__init__(f"{what} is beyond the limit of {MAX_REPLY_BYTES // 2**20} MiB for one reading: {advice}")


@dataclass(frozen=True)
class Reading(Generic[R]):
    """`value` is text for `parse`, unless the source `parses` or gives data. The rest is for `request`."""

    value: R
    status_code: int | None = None
    headers: Mapping[str, str] | None = None
    refusal: str | None = None  # the answer is an error, which only a `request` may go on to read


class Subject(Protocol):
    """An instance of a service, as far as a probe sees it."""

    @property
    def name(self) -> str: ...

    @property
    def log(self) -> Path: ...

    @property
    def log_start(self) -> int:
        """The offset in its log at which it was last started."""

    @property
    def running(self) -> bool: ...

    @property
    def view(self) -> Mapping[str, Any]:
        """What expressions read as `self`."""

    async def read(self) -> TreeReading:
        """What its processes use now."""

    async def catch_up(self) -> None:
        """Bring its log up to this moment."""


class Subjects(Protocol):
    def find(self, target: object) -> Sequence[Subject]:
        """The instances of a service, an instance or a list of these."""

    def machine_of(self, pid: int) -> str | None:
        """The other host on which the run has had a process of this id."""

    def disk_of(self, path: Path) -> Disk:
        """That of the machine on which this path lies."""

    def log_start(self, name: str, since: str | None) -> int:
        """The offset in an instance's log at which the step `since` began, or else the cell."""


@dataclass(frozen=True)
class Surroundings:
    """`scope` has `self` when the probe is read for an instance. `starting` is the instance that `ready` waits for."""

    scope: Scope
    env: Mapping[str, str]
    processes: Group
    subjects: Subjects
    starting: Subject | None = None


class Source(Extension[R]):
    """One is made for `check`, and one for each instance that a step reads, so it may keep a connection.

    `read` is called any number of times, one at a time, and may be cancelled. The probe bounds its duration.
    `R` is the type of a reading's value, before `parse` and `select`.
    """

    kind = ExtensionKind.PROBE
    async_methods = ("read", "close")
    required_methods = ("read",)

    gives_text: ClassVar[bool] = False  # whether the probe applies `parse` to the value
    parses: ClassVar[bool] = False  # whether the source applies `parse` itself
    can_be_requested: ClassVar[bool] = False  # whether `request` takes it: its readings have a status and headers
    takes_since: ClassVar[bool] = False  # whether it can skip what came before the step that `since` names
    described_by: ClassVar[tuple[str, ...]] = ()  # the arguments whose values `describe` shows

    def __init__(self, key: str, probe: Mapping[str, Any], folder: Path) -> None:
        self.key, self.probe, self.folder = key, probe, folder
        self.node = probe[key]

    def describe(self) -> str:
        """A few words for the plan and for messages, after the source's key. It may hold `${{ }}`."""
        return one_line(self.node, self.described_by)

    def takes_parse(self) -> bool:
        """Whether `parse` has a meaning with these arguments."""
        return self.gives_text or self.parses

    def check_expressions(self, names: Names) -> None:
        """Check the expressions in `node`, and hold those whose values are known to the schema."""
        names.text(self.node)
        names.conform(self.node, "probe", self.key)

    def check(self, names: Names) -> Shape | None:
        """Report what the schema cannot. Give the shape of `R` only if the arguments narrow it."""
        return None

    async def read(self, around: Surroundings) -> Reading[R]:
        """Raises Unreadable or ConnectionError when the other end is down, refuses, or answers with an error."""
        raise NotImplementedError

    async def close(self) -> None:
        """Called once after the last `read`, whatever happened."""

    def evaluated(self, around: Surroundings) -> Any:
        """What stands under the source's key, with its expressions replaced, and held to the schema."""
        value = render(self.node, around.scope)
        if has_expression(self.node):
            try:
                conform(value, "probe", self.key)
            except ExprError as error:
                raise error.at(self.node) from None
        return value
