"""One plan on its machines: their reports coming in, and the watch for a machine that is lost."""

import asyncio
import pickle
import secrets
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from runner.load.cluster import agent
from runner.load.cluster.clock import Clock, measure, read
from runner.load.cluster.link import cause
from runner.load.cluster.roster import ANSWER_S, Roster, Worker
from runner.load.cluster.wire import LEASE_S, SILENCE_S, Event, Kind, Launch
from runner.load.plan import LoadPlan
from runner.load.protocol import Failed, Finished, Order, Report
from runner.results.failures import Invalid, SetupFailure

LAUNCH_S = 120.0  # a plan holds the load's data
FATE_S = 2.0
END_S = 2.0
DRIFT_CHECK_S = 60.0
AT_ONCE = 8  # more would hold more copies of the plan, and would queue the clock's exchanges behind each other


@dataclass
class Member:
    """A machine of the session. `open` holds its generators that have not had their last word."""

    worker: Worker
    generators: range
    open: set[int]
    facts: dict[str, Any] = field(default_factory=dict)
    clock: Clock | None = None
    heard_at: float | None = None  # None until it is launched
    serial: int = 0
    lost: bool = False

    def set_clock(self, measured: Clock) -> None:
        self.clock = self.clock.until(measured) if self.clock else measured
        self.facts |= {
            "host": self.worker.host,
            "clock_offset_ms": round(self.clock.wall_offset_s * 1000, 3),
            "clock_uncertainty_ms": round(self.clock.uncertainty_s * 1000, 3),
        }


class Session:
    def __init__(self, roster: Roster, workers: Sequence[Worker], processes: int) -> None:
        parts = [range(n * processes, (n + 1) * processes) for n in range(len(workers))]
        self.members = [Member(worker, part, set(part)) for worker, part in zip(workers, parts, strict=True)]
        self.reports: asyncio.Queue[tuple[int, Report]] = asyncio.Queue()
        self._id = secrets.token_hex(8)
        self._link, self._pool = roster.link, roster.pool
        self._orders: list[Order] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def launch(self, plan: LoadPlan) -> None:
        """Clocks come first, while the machines are idle and the exchanges quick."""
        data = pickle.dumps(plan, pickle.HIGHEST_PROTOCOL)
        slots = asyncio.Semaphore(AT_ONCE)

        async def attempt(member: Member, shard: int | None) -> None:
            async with slots:
                try:
                    await (self._measure(member) if shard is None else self._launch(member, shard, data))
                except Exception as error:
                    raise SetupFailure(f"cannot start the load on {member.worker}: {cause(error)}") from None

        await _all([attempt(member, None) for member in self.members])
        self._link.listeners[self._id] = self._hear
        for watch in (self._watch_silence(), self._watch_departures(), self._watch_drift()):
            self._spawn(watch)
        await _all([attempt(member, shard) for shard, member in enumerate(self.members)])

    def send(self, order: Order) -> None:
        self._orders.append(order)
        self._spawn(self._deliver(tuple(self._orders)))

    async def close(self) -> None:
        """The pulse stops first: that ends the shards which this call cannot reach, or if it is cancelled."""
        launched = self._link.listeners.pop(self._id, None)
        for task in self._tasks:
            task.cancel()
        if launched:
            reachable = [member.worker.address for member in self.members if not member.lost]
            await self._link.tell(reachable, END_S, agent.end, self._id)

    async def _measure(self, member: Member) -> None:
        member.set_clock(await measure(lambda: self._link.call(member.worker.address, ANSWER_S, read)))

    async def _launch(self, member: Member, shard: int, plan: bytes) -> None:
        assert member.clock
        offsets = member.clock.offset_s, member.clock.wall_correction_s
        request = Launch(self._link.run, self._id, shard, member.generators, plan, *offsets)
        await self._link.call(member.worker.address, LAUNCH_S, agent.launch, request)
        member.heard_at = time.monotonic()

    async def _deliver(self, orders: Sequence[Order]) -> None:
        waiting = {member.worker.address: member for member in self.members if member.open and not member.lost}
        for address, problem in (await self._link.tell(list(waiting), LAUNCH_S, agent.order, self._id, orders)).items():
            self._lose(waiting[address], f"it could not be told to start or stop ({problem})")

    def _hear(self, event: Event) -> None:
        member = self.members[event.shard]
        if member.lost:
            return
        if event.serial != member.serial:
            self._lose(member, "some of its reports did not arrive")
            return
        member.serial += 1
        member.heard_at = time.monotonic()
        if event.kind == Kind.QUIT:
            self._lose(member, event.data.decode())
        elif event.kind == Kind.FRAME and event.generator in member.open:
            self._report(member, event.generator, pickle.loads(event.data))
        elif event.kind == Kind.ENDED and event.generator in member.open:
            how, _, log_tail = event.data.decode().partition("\n")
            self._report(member, event.generator, Failed(Invalid(f"a generator on {member.worker} {how}", log_tail)))

    def _report(self, member: Member, generator: int, report: Report) -> None:
        if isinstance(report, Failed) and isinstance(report.failure, SetupFailure):
            report = Failed(SetupFailure(f"on {member.worker}: {report.failure}", report.failure.log_tail))
        if isinstance(report, Finished | Failed):
            member.open.discard(generator)
        self.reports.put_nowait((generator, report))

    def _lose(self, member: Member, reason: str) -> None:
        if member.open and not member.lost:
            member.lost = True
            self._spawn(self._announce(member, reason))

    async def _announce(self, member: Member, reason: str) -> None:
        fate = None
        with suppress(TimeoutError):
            fate = await asyncio.wait_for(self._pool.fate(member.worker.name), FATE_S)
        failure = Invalid(f"the machine {member.worker} was lost: {reason}" + (f"; {fate}" if fate else ""))
        for generator in sorted(member.open):
            self._report(member, generator, Failed(failure))

    async def _watch_silence(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            now = time.monotonic()
            for member in self.members:
                if member.heard_at is not None and now - member.heard_at > SILENCE_S:
                    cut_off = now - self._link.answered_at > LEASE_S
                    source = f"the scheduler at {self._link.address}" if cut_off else "it"
                    self._lose(member, f"nothing has come from {source} for {SILENCE_S:g} s")

    async def _watch_departures(self) -> None:
        """A worker that dies closes its connection, which the scheduler knows long before the silence tells."""
        while True:
            await asyncio.sleep(1)
            with suppress(SetupFailure):
                present = set(await self._link.workers())
                for member in self.members:
                    if member.worker.address not in present:
                        self._lose(member, "it has left the cluster")

    async def _watch_drift(self) -> None:
        """A schedule cannot be moved once it runs, so drift goes into the reported uncertainty."""
        while True:
            await asyncio.sleep(DRIFT_CHECK_S)
            for member in self.members:
                with suppress(Exception):  # the other watches report a machine that does not answer
                    await self._measure(member)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _all(attempts: Sequence[Coroutine[Any, Any, None]]) -> None:
    """The first SetupFailure cancels the rest."""
    try:
        async with asyncio.TaskGroup() as group:
            for attempt in attempts:
                group.create_task(attempt)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
