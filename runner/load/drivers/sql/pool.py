"""A generator's connections to a list of PostgreSQL servers, and what it knows of which are fit to use."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from runner.clients.sql.keys import Server
from runner.clients.sql.session import ERRORS, ReadOnly, SqlSession, explain, sqlstate
from runner.load.drivers.base import Generator
from runner.load.drivers.targets import RETRY_S, Targets
from runner.load.op import Op
from runner.results.failures import SetupFailure

STRAGGLER_S = 2.0  # how long the start waits for other servers once one is connected
CONNECT_AT_ONCE = 8
TOO_MANY_CONNECTIONS = "53300"


@dataclass(frozen=True, slots=True)
class Lease:
    target: int
    session: SqlSession


class ServerPool:
    """All the requests of a load that name the same servers share one, so a `mix` needs no more connections.

    A server that is down, or read-only, is skipped while a task of its own tries it again.
    """

    def __init__(self, servers: Sequence[Server], generator: Generator, *, primary: bool) -> None:
        self._servers, self._generator, self._primary = servers, generator, primary
        self._turns = Targets(len(servers), generator.index)
        self._idle: list[list[Lease]] = [[] for _ in servers]
        self._down: dict[int, BaseException] = {}
        self._watchers: dict[int, asyncio.Task[None]] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._is_open = False
        self.kept: dict[Op, Lease] = {}  # by a flow's user, between its requests

    async def open(self) -> None:
        """Connect each worker to each server that is fit. Raises SetupFailure if none is."""
        if self._is_open:
            return
        self._is_open = True
        problems = await self._reach_all()
        failed = [f"{self._servers[target].name}: {explain(error)}" for target, error in problems.items()]
        if len(problems) == len(self._servers):
            raise SetupFailure(f"cannot connect to {'; '.join(failed)}")
        for (target, error), text in zip(problems.items(), failed, strict=True):
            self.mark_down(target, error)
            if not isinstance(error, ReadOnly):
                self._generator.warn(f"A target was down when the load began, and skipped until it came up. {text}")
        for target in range(len(self._servers)):
            if target not in problems:
                await self._fill(target)

    async def take(self, op: Op) -> Lease:
        """Sets `op.target`. Raises one of ERRORS if no server will do."""
        if lease := self.kept.pop(op, None):
            if lease.session.is_usable:
                op.target = lease.target
                return lease
            self.discard(lease)
        while True:
            op.target = target = self._choose()
            idle = self._idle[target]
            while idle:
                if (lease := idle.pop()).session.is_usable:
                    return lease
                self.discard(lease)
            try:
                return await self._connect(target)
            except asyncio.CancelledError:  # the operation's time ran out
                self.mark_down(target, TimeoutError())
                raise
            except ERRORS as error:
                if sqlstate(error) == TOO_MANY_CONNECTIONS:  # it is up, and serves the connections that it has
                    raise
                self.mark_down(target, error)
                if len(self._down) == len(self._servers):
                    raise

    def give_back(self, lease: Lease) -> None:
        self._idle[lease.target].append(lease)

    def discard(self, lease: Lease) -> None:
        task = asyncio.create_task(lease.session.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    def mark_down(self, target: int, error: BaseException) -> None:
        self._down[target] = error
        if target not in self._watchers:
            self._watchers[target] = asyncio.create_task(self._watch(target))

    def forget(self, target: int) -> None:
        """Close its idle connections, so that new ones find out what it is now."""
        while self._idle[target]:
            self.discard(self._idle[target].pop())

    async def close(self) -> None:
        for watcher in self._watchers.values():
            watcher.cancel()
        for target in range(len(self._servers)):
            self.forget(target)
        while self.kept:
            self.discard(self.kept.popitem()[1])
        await asyncio.gather(*self._closing)

    def _choose(self) -> int:
        """When all are down an operation tries one itself, so an outage ends with it and not with the next retry."""
        unfit = set(self._down)
        if len(unfit) == len(self._servers):
            unfit = {target for target, error in self._down.items() if isinstance(error, ReadOnly)}
        if len(unfit) == len(self._servers):
            raise ReadOnly("every server is read-only")
        while (target := self._turns.pick()) in unfit:
            pass
        return target

    async def _connect(self, target: int) -> Lease:
        session = await SqlSession.open(self._servers[target], primary=self._primary)
        self._down.pop(target, None)
        return Lease(target, session)

    async def _add(self, target: int) -> None:
        self.give_back(await self._connect(target))

    async def _watch(self, target: int) -> None:
        while target in self._down:
            try:
                await self._add(target)
            except ERRORS as error:
                if target in self._down:
                    self._down[target] = error
                await asyncio.sleep(RETRY_S)
        del self._watchers[target]

    async def _reach_all(self) -> dict[int, BaseException]:
        """Gives why, for each server that could not be reached."""
        attempts = [asyncio.create_task(self._add(target)) for target in range(len(self._servers))]
        waiting = set(attempts)
        while waiting and not any(self._idle):
            _, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait(attempts, timeout=STRAGGLER_S)
        problems: dict[int, BaseException] = {}
        for target, attempt in enumerate(attempts):
            if attempt.cancel():
                problems[target] = TimeoutError()
            elif error := attempt.exception():
                problems[target] = error
        for error in problems.values():
            if not isinstance(error, ERRORS):
                raise error
        return problems

    async def _fill(self, target: int) -> None:
        while (lacking := len(self._generator.workers) - len(self._idle[target])) > 0:
            batch = [self._add(target) for _ in range(min(lacking, CONNECT_AT_ONCE))]
            for error in filter(None, await asyncio.gather(*batch, return_exceptions=True)):
                if sqlstate(error) == TOO_MANY_CONNECTIONS:
                    raise SetupFailure(
                        f"{self._servers[target].name} does not take a connection for each worker: {explain(error)}. "
                        f"Lower `concurrency` from {self._generator.plan.concurrency}, or raise max_connections"
                    )
                return  # operations will meet the same trouble, and count it
