"""The services of one cell: its own instances, and those that setup started."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from runner.expr import ExprError, Scope, render
from runner.expr.errors import suggest
from runner.expr.values import brief, is_list
from runner.probes.disk import Disk
from runner.process.group import Group
from runner.process.ports import Ports
from runner.results.failures import Failure, tail
from runner.services.addresses import Address, fixed_addresses
from runner.services.definition import ServiceDefinition
from runner.services.instance import Instance, InstanceView
from runner.services.network.network import Network
from runner.services.network.rules import Partition
from runner.services.places.away import Away
from runner.services.places.here import Here, keep_sampling
from runner.services.places.host import HostLost
from runner.services.places.host_disk import HostDisk
from runner.services.places.hosts import Hosts
from runner.services.places.place import Place
from runner.services.placing import Placing
from runner.spec.schema.checking import conform

TAILS, TAIL_LINES = 4, 10

# What a step is about to do to instances. A `signal` does not end them, but may make them reload.
Action = Literal["stop", "kill", "signal"]
Hook = Callable[[Sequence[Instance], Action], Awaitable[None]]


class _ServicesView(Mapping[str, InstanceView | list[InstanceView]]):
    """`services` in expressions. A service gets its ports and folders when it is first read."""

    def __init__(self, services: "Services") -> None:
        self._services, self._definitions = services, services.definitions

    def __getitem__(self, name: str) -> InstanceView | list[InstanceView]:
        replicated = self._definitions[name].is_replicated
        views = [instance.view for instance in self._services.instances(name)]
        return views if replicated else views[0]

    def __contains__(self, name: object) -> bool:
        return name in self._definitions

    def __iter__(self) -> Iterator[str]:
        return iter(self._definitions)

    def __len__(self) -> int:
        return len(self._definitions)


class Services:
    def __init__(
        self,
        definitions: Mapping[str, ServiceDefinition],
        *,
        scope: Callable[[], Scope],
        processes: Group,
        scratch: Path,
        logs: Path,
        on_exit: Callable[[Failure], None],
        outer: "Services | None",
        network: Network | None,
        hosts: Hosts,
        on_place: Callable[[str, list[str]], None],
    ) -> None:
        self.definitions, self.network, self.hosts = definitions, network, hosts
        self.view = _ServicesView(self)
        self.hooks: list[Hook] = []
        self._scope, self._processes, self._logs = scope, processes, logs
        self._placing = Placing(scratch, network, hosts, on_exit, on_place)
        self._on_exit, self._outer = on_exit, outer
        self._own: dict[str, list[Instance]] = {}
        self._started: list[Sequence[Instance]] = []
        self._ports = Ports()
        self._places: list[Place] = []
        self._sampled: list[Here] = []
        self._marks: dict[str | None, dict[str, int]] = dict(outer._marks) if outer else {}
        self._sampler: asyncio.Task[None] | None = None
        self._standing: list[Instance] | None = None  # what setup left running
        self._standing_partitions: list[Partition] = []

    def instances(self, service: str) -> list[Instance]:
        """An instance that setup started is the same in every cell. Any other is new, but on the ports setup read."""
        if service not in self._own:
            definition = self.definitions[service]
            names = [f"{service}-{n}" for n in range(1, self._replicas(definition) + 1)]
            known = {each.name: each for each in self._outer._own.get(service, [])} if self._outer else {}
            self._own[service] = [
                self._instance(name, index, definition, known.get(name))
                for index, name in enumerate(names if definition.is_replicated else [str(service)], 1)
            ]
        return self._own[service]

    def find(self, target: object) -> list[Instance]:
        """The instances of a service's name, an instance or its name, or a list of these."""
        if isinstance(target, Sequence) and is_list(target):
            return list(dict.fromkeys(instance for item in target for instance in self.find(item)))
        name = target.get("name") if isinstance(target, Mapping) else target
        if not isinstance(name, str):
            raise ExprError(f"{brief(target)} is neither a service nor an instance")
        if name in self.definitions:
            return self.instances(name)
        service = name.rpartition("-")[0]
        instances = {each.name: each for each in (self.instances(service) if service in self.definitions else [])}
        if name not in instances:
            raise ExprError(f"there is no service or instance '{name}'{suggest(name, instances or self.definitions)}")
        return [instances[name]]

    def known(self) -> list[Instance]:
        """Every instance that has been read or started, here or in setup."""
        own = [instance for instances in self._own.values() for instance in instances]
        return list(dict.fromkeys([*self._inherited(), *own]))

    async def connect(self) -> None:
        """Before anything is started: make the instances' own networks, with a way to the services that have none."""
        if self.network:
            own = [instance for instance in self.known() if instance.definition.has_own_network]
            others = [instance for instance in self.known() if not instance.definition.has_own_network]
            shared = {port for instance in others for port in instance.ports.values()}
            await self.network.connect({instance.name: shared - set(instance.ports.values()) for instance in own})

    def starting(self, instances: Sequence[Instance]) -> None:
        self._started.append([instance for instance in instances if instance not in self._inherited()])
        places = (instance.place for instance in self._started[-1])
        self._sampled += [place for place in places if isinstance(place, Here) and place not in self._sampled]
        self._sampler = self._sampler or asyncio.ensure_future(keep_sampling(self._sampled))

    def machine_of(self, pid: int) -> str | None:
        """The other host on which the run has had a process of this id."""
        return self.hosts.host_of(pid)

    def holding(self, path: Path) -> Instance | None:
        """The instance on another host in whose `dir` this path lies."""
        return next((each for each in self.known() if each.away_dir and path.is_relative_to(each.away_dir)), None)

    def disk_of(self, path: Path) -> Disk:
        """That of another host for a path in the `dir` of an instance there, and else this machine's."""
        return HostDisk(host) if (host := self.hosts.holding(path)) else Disk()

    async def catch_up(self) -> None:
        """Bring every instance's exit, log and usage up to this moment."""
        await _despite_lost_hosts(instance.catch_up() for instance in self.known())

    async def announce(self, instances: Sequence[Instance], action: Action) -> None:
        for hook in [*self.hooks, *(self._outer.hooks if self._outer else [])]:
            await hook(instances, action)

    def mark(self, step_id: str | None) -> None:
        """Note how long each log is as a step begins, for `since`."""
        self._marks[step_id] = {instance.name: instance.log_size() for instance in self.known() if instance.process}

    def log_start(self, name: str, since: str | None) -> int:
        if since not in self._marks and since is not None:
            raise Failure(f"`since` names the step '{since}', which did not run")
        return self._marks.get(since, {}).get(name, 0)

    def begin(self) -> None:
        """A cell starts from what setup left, or it would measure another system than the cell before."""
        if not self._outer:
            return
        self.mark(None)
        self._standing_partitions = self.network.partitions if self.network else []
        if self._outer._standing is None:
            self._outer._standing = [instance for instance in self._inherited() if instance.running]
        for instance in self._inherited():
            instance.place.restart_count()
            instance.remember()
        for instance in self._outer._standing:
            if isinstance(instance.place, Away) and instance.place.link.lost:
                raise HostLost(instance.place.link.lost)
            if not instance.running and not instance.may_exit:
                raise instance.failure("was started by setup, and ended in an earlier cell: start it in `steps`")

    async def close(self) -> None:
        """Stop this cell's instances, the last started first, and undo its pauses, shapes and heals of setup's."""
        try:
            await self.catch_up()
            await _despite_lost_hosts(instance.restore() for instance in self._inherited())
            for partition in self._standing_partitions:
                if self.network and partition not in self.network.partitions:
                    await self.network.impose(partition)
            for instance in (instance for batch in self._started for instance in batch):
                instance.ending = True  # one may well exit when another goes
            for batch in reversed(self._started):
                await _despite_lost_hosts(instance.stop() for instance in batch)
        finally:
            if self._sampler:
                self._sampler.cancel()
            self._ports.close()
            places, self._places = self._places, []
            await _despite_lost_hosts(place.close() for place in places)

    def usage(self) -> dict[str, dict[str, float]]:
        return {instance.name: instance.place.figures() for instance in self.known() if instance.process}

    def tails(self) -> str:
        """The ends of a few logs, for a cell that did not pass."""
        started = [each for each in self.known() if each.process]
        logs = {each.name: tail(each.log, self.log_start(each.name, None), TAIL_LINES) for each in started}
        shown = [f"==> {name} <==\n{text}" for name, text in logs.items() if text.strip()]
        return "\n".join(shown[:TAILS])

    def _inherited(self) -> list[Instance]:
        return [instance for instance in self._outer.known() if instance.process] if self._outer else []

    def _replicas(self, definition: ServiceDefinition) -> int:
        if not definition.is_replicated:
            return 1
        try:
            conform(count := render(definition.replicas, self._scope()), "service", "replicas")
        except ExprError as error:
            raise error.at(definition.replicas) from None
        return int(count)

    def _instance(self, name: str, index: int, definition: ServiceDefinition, earlier: Instance | None) -> Instance:
        if earlier and earlier.process:
            return earlier
        self._places.append(place := self._placing.place(name, index, definition, self._scope()))
        same_host = earlier and earlier.place.host == place.host
        addresses = earlier.addresses if earlier and same_host else self._addresses(definition, place)
        log = self._logs / f"{name}.log"
        return Instance(name, index, definition, addresses, place, log, self._processes, self._on_exit)

    def _addresses(self, definition: ServiceDefinition, place: Place) -> dict[str, Address]:
        fixed = fixed_addresses(definition, self._scope(), place.host)
        in_use = place.link.listening if isinstance(place, Away) else set()
        free = (port for port in iter(self._ports.take, None) if port not in in_use)
        return {name: fixed.get(name) or Address(next(free), place.host) for name in definition.port_names}


async def _despite_lost_hosts(work: Iterable[Awaitable[None]]) -> None:
    """All of it is done. The cell has been told of a lost host already, so only another failure is raised."""
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException) and not isinstance(outcome, HostLost):
            raise outcome
