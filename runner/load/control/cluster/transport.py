"""The Transport whose generators run on a cluster."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Protocol, TypeVar
from urllib.parse import urlsplit

from runner.load.control.cluster.roster import Worker, open_roster
from runner.load.control.cluster.session import Session
from runner.load.control.cluster.url import is_loopback, parse, too_many_machines
from runner.load.control.transport import Machine
from runner.load.plan import LoadPlan
from runner.load.protocol import Order, Report
from runner.process.group import Group
from runner.results.failures import SetupFailure

T = TypeVar("T")


class ClusterContext(Protocol):
    """The part of the step's context that a cluster needs. steps/base.py describes each member."""

    @property
    def env(self) -> Mapping[str, str]: ...

    @property
    def processes(self) -> Group: ...

    async def shared(self, key: str, open: Callable[[], AbstractAsyncContextManager[T]]) -> T: ...

    def warn(self, text: str) -> None: ...


class ClusterTransport:
    """One for a load. Every trial of a search runs on the same machines."""

    _session: Session

    def __init__(self, url: str | None, machines: int, cell: ClusterContext) -> None:
        self._url = parse(url or "local")
        self._count = machines
        self._cell = cell
        self._workers: list[Worker] = []
        self._open = False

    @property
    def lead_s(self) -> float:
        """An order is one call through the scheduler, and a clock's uncertainty is half of the quickest such call."""
        slowest = max(member.clock.uncertainty_s for member in self._session.members if member.clock)
        return 1.0 + 4 * slowest + 0.01 * self._count

    @property
    def machines(self) -> Sequence[Machine]:
        members = self._session.members if self._workers else []
        return [member.machine() for member in members if member.clock]

    async def launch(self, plan: LoadPlan) -> None:
        cell = self._cell
        if problem := too_many_machines(self._count, self._url):
            raise SetupFailure(problem)
        roster = await cell.shared("cluster", lambda: open_roster(self._url, cell.processes.reaper, cell.env))
        workers = self._workers or await roster.choose(self._count, cell.warn)
        refuse_loopback(plan.work.targets, workers)
        self._session, self._workers, self._open = Session(roster, workers, plan), workers, True
        await self._session.launch()

    def send(self, order: Order) -> None:
        if self._open:
            self._session.send(order)

    async def receive(self) -> tuple[int, Report]:
        return await self._session.receive()

    async def close(self) -> None:
        if self._open:
            self._open = False
            await self._session.close()


def refuse_loopback(targets: Sequence[str], workers: Sequence[Worker]) -> None:
    remote = next((worker for worker in workers if worker.remote), None)
    addresses: list[str] = []
    for target in targets:
        addresses += [target] if "://" in target else target.split(",")  # a comma in a URL separates nothing
    near = next(filter(_is_near, addresses), None)
    if remote and near:
        raise SetupFailure(
            f"the load's target is {near}, which on the machine {remote} means that machine itself and not the"
            " runner's. Have the server listen on an address that the workers can reach, and aim the load there"
            " (a service's `addr` is always 127.0.0.1, so build one from its `ports`); or use --cluster local"
        )


def _is_near(target: str) -> bool:
    """Of a URL, `host:port`, or gRPC's `dns:///host:port` and `unix:path`."""
    with suppress(ValueError):
        host = urlsplit("//" + target.split("://", 1)[-1].strip().lstrip("/")).hostname
        return target.startswith(("unix:/", "unix-abstract:")) or is_loopback(host or "")
    return False
