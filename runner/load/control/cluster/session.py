"""One plan on its machines: their reports coming in, and the watch for a machine that is lost."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from runner.load import codec
from runner.load.control.cluster.clock import Clock, measure, read
from runner.load.control.cluster.link import cause
from runner.load.control.cluster.roster import ANSWER_S, Roster, Worker
from runner.load.control.cluster.wire import LEASE_S, SILENCE_S, Event, Kind, Launch
from runner.load.control.cluster.worker import agent
from runner.load.control.sequence import BadReport, ReportSequence
from runner.load.control.transport import Machine
from runner.load.plan import LoadPlan
from runner.load.protocol import Failed, Finished, Order, Report
from runner.results.failures import Invalid, SetupFailure
from runner.results.load import MachineFacts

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
    clock: Clock | None = None
    heard_at: float | None = None  # None until it is launched
    serial: int = 0
    lost: bool = False
    garbled: bool = False  # a report could not be taken, so those behind it in the inbox are of no use

    def set_clock(self, measured: Clock) -> None:
        self.clock = self.clock.until(measured) if self.clock else measured

    def machine(self) -> Machine:
        assert self.clock
        facts: MachineFacts = {
            "name": self.worker.name,
            "host": self.worker.host,
            "clock_offset_ms": round(self.clock.wall_offset_s * 1000, 3),
            "clock_uncertainty_ms": round(self.clock.uncertainty_s * 1000, 3),
        }
        return Machine(self.generators, facts)


@dataclass(frozen=True)
class Loss:
    shard: int
    failure: Invalid


class Session:
    """Whatever keeps a report from the coordinator loses the machine, and so makes the cell INVALID."""

    def __init__(self, roster: Roster, workers: Sequence[Worker], plan: LoadPlan) -> None:
        parts = [range(n * plan.processes, (n + 1) * plan.processes) for n in range(len(workers))]
        self.members = [Member(worker, part, set(part)) for worker, part in zip(workers, parts, strict=True)]
        self._plan = plan
        self._sequences = [ReportSequence(plan.warmup_s) for _ in range(plan.generators)]
        # Reports wait encoded. All machines send at the same moment, and a decoded one is many times as large.
        self._inbox: asyncio.Queue[Event | Loss] = asyncio.Queue()
        self._taken: deque[tuple[int, Report]] = deque()
        self._id = secrets.token_hex(8)
        self._link, self._pool = roster.link, roster.pool
        self._orders: list[Order] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def launch(self) -> None:
        """Clocks come first, while the machines are idle and the exchanges quick."""
        data = codec.encode(self._plan)
        slots = asyncio.Semaphore(AT_ONCE)

        async def attempt(member: Member, shard: int | None) -> None:
            async with slots:
                try:
                    await (self._measure(member) if shard is None else self._launch(member, shard, data))
                except Exception as error:
                    why = cause(error) + self._link.version_note
                    raise SetupFailure(f"cannot start the load on {member.worker}: {why}") from None

        await _all([attempt(member, None) for member in self.members])
        self._link.listeners[self._id] = self._hear
        for watch in (self._watch_silence(), self._watch_departures(), self._watch_drift()):
            self._spawn(watch)
        await _all([attempt(member, shard) for shard, member in enumerate(self.members)])

    def send(self, order: Order) -> None:
        self._orders.append(order)
        self._spawn(self._deliver(tuple(self._orders)))

    async def receive(self) -> tuple[int, Report]:
        while not self._taken:
            item = await self._inbox.get()
            member = self.members[item.shard]
            if isinstance(item, Loss):
                for generator in sorted(member.open):
                    self._report(member, generator, Failed(item.failure))
            elif not member.garbled:
                try:
                    self._take(member, item)
                except Exception as error:
                    member.garbled = True
                    self._lose(member, _why_not_taken(error))
        return self._taken.popleft()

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

    def _hear(self, fields: Sequence[Any]) -> None:
        """Dask calls this, and would swallow an exception."""
        try:
            event = Event(*fields)
            self._admit(self.members[event.shard], event)
        except Exception as error:
            self._lose_all(_why_not_taken(error))

    def _admit(self, member: Member, event: Event) -> None:
        if member.lost:
            return
        if event.serial != member.serial:
            late = event.serial < member.serial
            self._lose(member, "one of its reports came twice" if late else "some of its reports did not arrive")
            return
        member.serial += 1
        member.heard_at = time.monotonic()
        if event.kind != Kind.ALIVE:
            self._inbox.put_nowait(event)

    def _take(self, member: Member, event: Event) -> None:
        kind = Kind(event.kind)
        if kind == Kind.QUIT:
            self._lose(member, event.data.decode())
        elif event.generator not in member.generators:
            raise BadReport("a report came from a generator that it does not have")
        elif kind == Kind.FRAME:
            self._report(member, event.generator, self._sequences[event.generator].take(event.data))
        elif event.generator in member.open:
            how, _, log_tail = event.data.decode().partition("\n")
            self._report(member, event.generator, Failed(Invalid(f"a generator on {member.worker} {how}", log_tail)))

    def _report(self, member: Member, generator: int, report: Report) -> None:
        if isinstance(report, Failed) and isinstance(report.failure, SetupFailure):
            report = Failed(SetupFailure(f"on {member.worker}: {report.failure}", report.failure.log_tail))
        if isinstance(report, Finished | Failed):
            member.open.discard(generator)
        self._taken.append((generator, report))

    def _lose(self, member: Member, reason: str) -> None:
        if member.open and not member.lost:
            member.lost = True
            self._spawn(self._announce(member, reason))

    def _lose_all(self, reason: str) -> None:
        """For a fault that cannot be traced to one machine."""
        for member in self.members:
            self._lose(member, reason)

    async def _announce(self, member: Member, reason: str) -> None:
        fate = None
        with suppress(Exception):  # the loss must be told, with or without its cause
            fate = await asyncio.wait_for(self._pool.fate(member.worker.name), FATE_S)
        failure = Invalid(f"the machine {member.worker} was lost: {reason}" + (f"; {fate}" if fate else ""))
        self._inbox.put_nowait(Loss(self.members.index(member), failure))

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
        task.add_done_callback(self._task_ended)

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._lose_all(f"the runner could not watch it ({type(error).__name__}: {error})")


def _why_not_taken(error: Exception) -> str:
    if isinstance(error, BadReport):
        return str(error)
    return f"a report could not be taken ({type(error).__name__}: {error})"


async def _all(attempts: Sequence[Coroutine[Any, Any, None]]) -> None:
    """The first SetupFailure cancels the rest."""
    try:
        async with asyncio.TaskGroup() as group:
            for attempt in attempts:
                group.create_task(attempt)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
