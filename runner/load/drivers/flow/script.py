"""What a user does, as it travels to the generators."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runner.load.template import Hole

REPLY_NAMES = ("value", "status_code", "headers", "latency_ms")  # what an `expect` reads besides `op`


@dataclass(frozen=True)
class Part:
    """The driver of one request. `targets` has, for each of its own, the index among the load's."""

    driver: str
    driver_reference: str
    settings: object
    targets: tuple[int, ...]


@dataclass(frozen=True)
class Expectation:
    kind: str  # of the error when it does not hold
    that: Hole


@dataclass(frozen=True)
class HistorySpec:
    """`key` and `value` are Holes or documents of them. `outcome` is the `read`, or the `applied` of a `cas`."""

    f: str
    key: object
    value: object
    outcome: Hole | None


@dataclass(frozen=True)
class RequestStep:
    """`part` indexes the load's parts, and `name` its names. `reads` are the parts of the reply that anything reads.

    `parse` is None if the driver gives data. `gives_secret` says that a later request sends the reply as a credential.
    Of a reply `in_parts`, `parse` and the expectations are for each message.
    """

    part: int
    id: str | None
    name: int
    reads: frozenset[str]
    parse: str | Mapping[str, object] | None
    expectations: tuple[Expectation, ...]
    gives_secret: bool
    history: HistorySpec | None
    in_parts: bool = False
    until: Hole | None = None
    sent_at: Hole | None = None
    condition: Hole | None = None


@dataclass(frozen=True)
class SleepStep:
    """Each end is a duration, as `template.bind` gives it."""

    shortest: object
    longest: object
    condition: Hole | None = None


@dataclass(frozen=True)
class LetStep:
    """Each value is a Hole or a bound document."""

    values: tuple[tuple[str, object], ...]
    condition: Hole | None = None


@dataclass(frozen=True)
class LoopStep:
    """`local_names` are those that each turn starts without, and that mean again what they did once it is over."""

    items: object
    item_name: str
    steps: tuple["FlowStep", ...]
    local_names: tuple[str, ...]
    condition: Hole | None = None


FlowStep = RequestStep | SleepStep | LetStep | LoopStep


@dataclass(frozen=True)
class Script:
    """A flow, or one request. `name` is that of its entry in a `mix`.

    `initial` has the scenario's values for the names that a `let` sets anew. `secret_names` are the `let`s that go
    into a credential.
    """

    steps: tuple[FlowStep, ...]
    name: int
    open: tuple[FlowStep, ...] = ()
    reopen: frozenset[int] = frozenset()
    initial: Mapping[str, object] = field(default_factory=dict)
    secret_names: frozenset[str] = frozenset()
    is_flow: bool = False


@dataclass(frozen=True)
class ScriptSettings:
    """There is a script for each of the `Work`'s entries."""

    scripts: tuple[Script, ...]
    parts: tuple[Part, ...]
