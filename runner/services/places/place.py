"""Where an instance lives: what starts and signals its processes, and has its address, folder and usage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from runner.process.command import Command
from runner.process.group import Group
from runner.process.started import Started
from runner.process.tree import TreeReading

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Shot:
    """A signal for an instance. With `stops` it is its stop signal, which goes to all its processes and wakes them."""

    place: Place
    number: int
    stops: bool = False


class Place(Protocol):
    """One for each instance. `host` and `dir` are known before anything starts.

    `machine` names the host for messages, and is empty for the runner's own. `process` is that of the latest start.
    """

    host: str
    dir: Path
    machine: str
    is_container: bool

    @property
    def process(self) -> Started | None: ...

    async def taken(self, ports: Sequence[int]) -> list[int]:
        """Those that the instance, which is down, could not take now."""

    async def served(self, ports: Sequence[int]) -> list[int]:
        """Those at which something else accepts connections there."""

    async def launch(self, command: Command, processes: Group) -> Started:
        """Start the instance itself, to end with `processes` at the latest."""

    async def spawn(self, command: Command, processes: Group) -> Started:
        """Start another command there, as the instance's user."""

    async def settle(self) -> None:
        """Take note of an exit that has just happened, as far as that needs no question to another machine."""

    async def catch_up(self) -> None:
        """Bring the exit, the log and the usage up to this moment."""

    async def read(self) -> TreeReading:
        """What its processes use now."""

    def restart_count(self) -> None:
        """A new cell begins while the instance goes on."""

    def figures(self) -> dict[str, float]:
        """What it has used in this cell."""

    async def empty(self) -> None:
        """Remove all that is in `dir`."""

    async def close(self) -> None:
        """The instance has been stopped for good."""
