"""An instance on the machine that this code runs on, which is the runner's or an agent's."""

from __future__ import annotations

import asyncio
import signal
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.process import ports as local_ports
from runner.process.cgroups.cgroup import Cgroup
from runner.process.command import Command
from runner.process.group import Group
from runner.process.keeper import process_table, ran_out_of_memory
from runner.process.process import Local, Process
from runner.process.reach import Reach
from runner.process.tree import ProcessTable, Tree, TreeReading, has_exited
from runner.process.users import other_user
from runner.process.volley import ENDING, Aim, Volley
from runner.results.failures import Failure, SetupFailure
from runner.services.places.folder import InstanceFolder
from runner.services.places.place import LOOPBACK, Shot
from runner.services.places.terms import Terms
from runner.services.places.usage import InstanceUsage

SAMPLE_EVERY_S = 1.0
SAMPLING_SHARE = 0.05  # of one core, at most: what is measured needs the rest
STARTING_S = 1.0  # how long a shell may take to get to its program
TAKES_EFFECT_S = 30
NEWS_S = 10  # how long word of an exit may take; an engine is the slowest


class Here:
    machine = ""
    is_container = False

    def __init__(self, home: Path, terms: Terms, host: str = LOOPBACK) -> None:
        try:
            owner = other_user(terms.user)
        except SetupFailure:  # said when something is to run as that user
            owner = None
        self._folder = InstanceFolder(home, owner)
        self.host, self.dir, self.terms = host, self._folder.path, terms
        self.usage = InstanceUsage()
        self.process: Local | None = None
        self._oom_counter = ""

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.exit is None

    def tree(self, table: ProcessTable | None = None) -> Tree:
        return self.process.tree(table) if self.process else Tree([])

    @property
    def is_paused(self) -> bool:
        return self.tree().stopped

    def reach(self, table: ProcessTable) -> Reach:
        assert self.process
        return Reach.of(self.tree(table), self.process.pid)

    @staticmethod
    async def taken(ports: Sequence[int]) -> list[int]:
        return [port for port in ports if not local_ports.is_free(port)]

    @staticmethod
    async def served(ports: Sequence[int]) -> list[int]:
        return [port for port in ports if local_ports.is_served(port)]

    async def launch(self, command: Command, processes: Group) -> Local:
        self.process = await self.spawn(await self._limited(command) if self.terms.limits else command, processes)
        self.usage.follow(self.process)
        return self.process

    async def _limited(self, command: Command) -> Command:
        cgroup = await asyncio.to_thread(Cgroup, self.terms.limits)
        self._oom_counter = cgroup.oom_counter

        async def make(keeper: int) -> None:
            making = asyncio.ensure_future(asyncio.to_thread(cgroup.make, keeper))
            try:
                await asyncio.shield(making)
            finally:
                await asyncio.wait([making])  # or the keeper's removal could come before the making

        return replace(command, before_start=make, cgroups=cgroup.folders, oom_counter=cgroup.oom_counter)

    async def spawn(self, command: Command, processes: Group) -> Local:
        user = other_user(self.terms.user)
        return await self._start(user.running(command) if user else command, processes)

    async def _start(self, command: Command, processes: Group) -> Process:
        return await processes.spawn(command)

    async def settle(self) -> None:
        if self.process and self.running and (has_exited(self.process.pid) or ran_out_of_memory(self._oom_counter)):
            await self.process.wait_at_most(NEWS_S)

    async def catch_up(self) -> None:
        await self.settle()

    def aims(self, number: int, table: ProcessTable, *, stops: bool) -> list[Aim]:
        """Where a signal goes. One that asks the instance to end may be the last chance to see its usage."""
        assert self.process
        if stops or number in ENDING:
            self.usage.sample(table, last=stops or number == signal.SIGKILL)
        elif number not in (signal.SIGSTOP, signal.SIGCONT):
            return self.process.aims(number, first_only=True)
        return self.process.aims(number)

    async def read(self) -> TreeReading:
        return await asyncio.to_thread(self.tree().reading)

    def restart_count(self) -> None:
        self.usage.restart_count()

    def figures(self) -> dict[str, float]:
        return self.usage.figures()

    async def empty(self) -> None:
        self._folder.empty()

    async def close(self) -> None:
        self._folder.close()


def volleys(shots: Sequence[Shot], table: ProcessTable | None = None) -> list[Volley]:
    """Ready to be sent, in this order. A paused process cannot act on its stop signal, so CONT follows that."""
    table, aims, waking = table or process_table(), [], []
    for shot in shots:
        assert isinstance(shot.place, Here) and shot.place.process
        aims += shot.place.aims(shot.number, table, stops=shot.stops)
        if shot.stops:
            waking += shot.place.process.aims(signal.SIGCONT)
    # Before an ending, `aims` reads the memory in use, which can take so long that the table is out of date.
    is_fresh = not any(shot.stops or shot.number in ENDING for shot in shots)
    return [Volley(aims, table if is_fresh else None), Volley(waking)]


async def until_paused(shots: Sequence[Shot], after_stop: ProcessTable | None = None) -> None:
    """`after_stop` is the Volley's, if that sent every signal. It usually saves reading another table."""

    def is_paused(place: Here) -> bool:
        return bool(after_stop and place.tree(after_stop).stopped) or place.is_paused

    pausing = [shot.place for shot in shots if shot.number == signal.SIGSTOP and not shot.stops]
    deadline = time.monotonic() + TAKES_EFFECT_S
    while not all(is_paused(place) for place in pausing if isinstance(place, Here)):
        if time.monotonic() > deadline:
            raise Failure(f"it had not paused after {TAKES_EFFECT_S} s")
        await asyncio.sleep(0.002)


async def reaches(places: Sequence[Here]) -> dict[Here, Reach]:
    return (await look_at(places))[0] if places else {}


async def look_at(places: Sequence[Here]) -> tuple[dict[Here, Reach], ProcessTable]:
    """The reach of those that run, and the table that shows it, since reading one is most of what a fault costs.

    One that has only just been launched may not yet be the program that it will be.
    """
    while True:
        table, found, starting = process_table(), {}, False
        for place in places:
            if place.process and place.running:
                found[place] = reach = place.reach(table)
                starting = starting or (reach.unsettled and time.monotonic() < place.process.started + STARTING_S)
        if not starting:
            return found, table
        await asyncio.sleep(0.005)


async def keep_sampling(places: Sequence[Here]) -> None:
    """Until it is cancelled. `places` may grow meanwhile."""
    took_s = 0.0
    while True:
        await asyncio.sleep(max(SAMPLE_EVERY_S, took_s / SAMPLING_SHARE))
        began, table = time.process_time(), process_table()
        await asyncio.gather(*(place.usage.sample_aside(table) for place in places))
        took_s = time.process_time() - began
