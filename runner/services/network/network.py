"""A run's network, as its services and steps use it: a place for each instance, and the partitions in force."""

import asyncio
import itertools
import socket
import tempfile
from collections.abc import Callable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from runner.process.command import Command, module_argv
from runner.process.group import Group
from runner.process.process import Process
from runner.process.reaper import Reaper
from runner.results.failures import SetupFailure, tail
from runner.services.network import rules
from runner.services.network.bridge import Bridge, Node
from runner.services.network.rules import Partition
from runner.services.places.here import Here
from runner.services.places.terms import Terms

T = TypeVar("T")


@dataclass(frozen=True)
class Enclosure:
    """What a process has that has left the machine's network.

    `namespaces` are its own, from `leave_machine_network`. The reaper `outside` was started before, so it stayed on
    the machine's network, and has the right to put a command into any of the run's.
    """

    namespaces: tuple[int, ...]
    outside: Reaper


class OwnNetwork(Here):
    """The `Place` of an instance with `network: own`. Nothing else listens there."""

    def __init__(self, home: Path, terms: Terms, node: Node, enclosure: Enclosure) -> None:
        super().__init__(home, terms, node.host)
        self._node, self._enclosure = node, enclosure

    @staticmethod
    async def taken(ports: Sequence[int]) -> list[int]:
        return []

    @staticmethod
    async def served(ports: Sequence[int]) -> list[int]:
        return []

    async def _start(self, command: Command, processes: Group) -> Process:
        assert self._node.descriptor is not None
        namespaces = (*self._enclosure.namespaces[:-1], self._node.descriptor)
        command = replace(processes.prepared(command), namespaces=namespaces)
        return processes.adopt(await self._enclosure.outside.spawn(command))


class Network:
    """An instance's name has one namespace and one address through all the cells."""

    def __init__(self, enclosure: Enclosure) -> None:
        self.enclosure = enclosure
        self._bridge = Bridge(enclosure.namespaces[-1])
        self._helpers = Group(enclosure.outside)
        self._nodes: dict[str, Node] = {}
        self._tables: dict[Partition, str] = {}
        self.effective: set[Partition] = set()  # those that were seen to have dropped a packet
        self._numbers = itertools.count(1)
        self._thread = ThreadPoolExecutor(1)  # so changes are made in order, and the run's threads stay where they are

    async def __aenter__(self) -> Self:
        await self._do(self._bridge.build)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._helpers.close()
        self._thread.shutdown()

    async def mirror_loopback(self, env: Mapping[str, str]) -> None:
        """From now on, what listens on the machine's loopback is reached at the same port of the run's."""
        ours, theirs = socket.socketpair()
        with ours, tempfile.NamedTemporaryFile(prefix="runner-") as output:
            log = Path(output.name)
            with theirs:
                argv = [*module_argv("runner.services.network.mirror"), str(len(self.enclosure.namespaces))]
                fds = [theirs.fileno(), *self.enclosure.namespaces]
                await self._helpers.spawn(Command(argv, Path.cwd(), env, log, fds=fds))
            ours.setblocking(False)
            if not await asyncio.get_running_loop().sock_recv(ours, 1):
                raise SetupFailure("the relay to the machine's loopback did not start", tail(log))

    def place(self, name: str, home: Path, terms: Terms) -> OwnNetwork:
        return OwnNetwork(home, terms, self._node(name), self.enclosure)

    async def connect(self, shared: Mapping[str, Set[int]]) -> None:
        """Make the namespaces of these instances, each reaching the given ports of the run's loopback."""

        def work(node: Node, ports: Set[int]) -> None:
            if node.descriptor is None:
                self._bridge.attach(node)
            self._bridge.share(node, ports)

        for name, ports in shared.items():
            await self._do(work, self._node(name), ports)

    @property
    def partitions(self) -> list[Partition]:
        """Those in force, the oldest first."""
        return list(self._tables)

    async def impose(self, partition: Partition) -> None:
        self._tables[partition] = table = f"partition{next(self._numbers)}"
        links = {name: self._node(name).link for name in partition.named}
        try:
            await self._do(self._bridge.impose, rules.script(table, partition, links))
        except Exception:
            self._tables.pop(partition, None)
            raise

    async def lift(self, partition: Partition) -> int | None:
        """Gives the number of packets that it dropped, or None if it was no longer in force."""
        if partition not in self._tables:
            return None
        if dropped := await self._do(self._bridge.lift, self._tables.pop(partition)):
            self.effective.add(partition)
        return dropped

    def _node(self, name: str) -> Node:
        return self._nodes.setdefault(name, Node(len(self._nodes) + 1))

    async def _do(self, work: Callable[..., T], *arguments: object) -> T:
        """It is done even if the step is cancelled, so that the rules are always as this object has them."""
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(work, *arguments)))
