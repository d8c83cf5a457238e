"""What all cells of a run share."""

import asyncio
import functools
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

from runner.engine.running.disk import DiskWatch
from runner.engine.running.final_names import read_by_secret_steps
from runner.expr.chance import new_seed
from runner.expr.paths import Path as KeyPath
from runner.load.control.counts import LoadCounts
from runner.process.reaper import Reaper
from runner.results.history import Event, History
from runner.results.journal import Journal
from runner.services.network.network import Network
from runner.services.places.hosts import Hosts
from runner.services.whereabouts import Whereabouts
from runner.spec.nodes import texts_within
from runner.spec.reads import Reads
from runner.spec.step import StepTree
from runner.steps.base import Progress

T = TypeVar("T")


class Observer:
    """Follows a run as it happens. This one shows nothing."""

    def begin(self, history: History) -> None:
        """The run so far, which is kept up to date from here on."""

    def event(self, event: Event) -> None:
        """An event, as it was journalled."""

    def progress(self, step: str, progress: Progress) -> None:
        """How the step of that name is doing."""

    def counted(self, cell: str, step: str, counts: LoadCounts) -> None:
        """What a load has measured since it last said so."""


@dataclass
class ProfilerCount:
    """How many steps' profilers have begun and ended. One was at work since a moment if `begun` exceeds its `ended`."""

    begun: int = 0
    ended: int = 0

    def begin(self) -> None:
        self.begun += 1

    def end(self) -> None:
        self.ended += 1


@dataclass
class RunSession:
    """`services` is the scenario's section of that name, and `credentials` what it sends as a password or a token.

    `param_variables` has the variable, if any, that gives each param. `signalled` says whether a signal has come.
    """

    journal: Journal
    observer: Observer
    reaper: Reaper
    tree: StepTree
    services: Mapping[str, Any]
    env: Mapping[str, str]
    reads: Reads
    seed: int = field(default_factory=new_seed)
    disk: DiskWatch | None = None
    network: Network | None = None
    cluster: str | None = None
    param_variables: Mapping[str, str | None] = field(default_factory=dict)
    credentials: Collection[KeyPath] = ()
    signalled: Callable[[], bool] = lambda: False
    interrupted: asyncio.Event = field(default_factory=asyncio.Event)
    resources: AsyncExitStack = field(default_factory=AsyncExitStack)
    profilers: ProfilerCount = field(default_factory=ProfilerCount)
    _shared: dict[str, Any] = field(default_factory=dict)
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)

    def __post_init__(self) -> None:
        self.hosts = Hosts(self.reaper, self.env, self.journal.write, self.journal.history.results.id)
        self.whereabouts = Whereabouts(self.journal)
        self.resources.push_async_exit(self.hosts)
        # The steps from which a log is read. The logs of other hosts must be up to date as one of these begins.
        self.logs_since = {text for step in self.tree.every_step() for text in texts_within(step.written, "since")}

    def is_signal_waiting(self) -> bool:
        """Whether a signal has come that the event loop has not got to yet, as when an expression holds it up."""
        return self.signalled() and not self.interrupted.is_set()

    @functools.cached_property
    def private_names(self) -> set[str]:
        return read_by_secret_steps(self.tree)

    async def shared(self, key: str, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        async with self._opening:
            if key not in self._shared:
                self._shared[key] = await self.resources.enter_async_context(open())
        value: T = self._shared[key]
        return value
