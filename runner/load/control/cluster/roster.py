"""A cluster's workers: waiting for them, checking them and choosing among them."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from runner.load.control.cluster.link import Link, cause, connect
from runner.load.control.cluster.local import LOOPBACK, LocalPool, own_scheduler
from runner.load.control.cluster.pool import Borrowed, Door, Pool
from runner.load.control.cluster.url import ClusterUrl, Existing, Kubernetes, Local, is_loopback, missing_extra
from runner.load.control.cluster.worker import agent
from runner.process.reaper import Reaper
from runner.results.failures import SetupFailure

ANSWER_S = 20.0  # the first call to a worker imports the runner there
AGAIN_S = 5.0
WARN_AFTER_S = 20.0


@dataclass(frozen=True)
class Worker:
    address: str
    name: str
    remote: bool = False  # whether its loopback interface is another than the runner's
    busy: int = 0  # how many loads it is running

    @property
    def host(self) -> str:
        return host_of(self.address)

    def __str__(self) -> str:
        return self.name if self.host in self.name else f"{self.name} ({self.host})"


class Roster:
    """One for a run."""

    def __init__(self, link: Link, pool: Pool, wait_s: float) -> None:
        self.link = link
        self.pool = pool
        self._wait_s = wait_s
        self._joined: set[str] = set()
        self._given_up_on: int | None = None
        self._warned = False
        self._crowded: set[int] = set()
        self._lock = asyncio.Lock()  # two loads side by side must not both order the same missing workers

    async def choose(self, count: int, warn: Callable[[str], None]) -> list[Worker]:
        """`count` workers that answer and run this very runner. Raises SetupFailure."""
        async with self._lock:
            # The whole wait is not spent again in each of the remaining cells.
            again = self._given_up_on is not None and count >= self._given_up_on
            wait_s = min(self._wait_s, AGAIN_S) if again else self._wait_s
            began = time.monotonic()
            known: dict[str, Worker | str] = {}
            warned_of_wait = False
            while True:
                addresses = await self.link.workers()
                self._warn_if_open(addresses, warn)
                known |= await self._identify([address for address in addresses if address not in known])
                fit = [worker for address in addresses if isinstance(worker := known[address], Worker)]
                if len(fit) >= count:
                    if again:
                        self._given_up_on = None
                    chosen = spread(fit, count)
                    self._warn_if_crowded(chosen, warn)
                    return chosen
                unfit = [problem for address in addresses if isinstance(problem := known[address], str)]
                holdup = unfit[0] if unfit else await self.pool.supply(count, self._joined)
                waited_s = time.monotonic() - began
                if waited_s > wait_s or (unfit and len(addresses) >= count):
                    self._given_up_on = min(count, self._given_up_on or count)
                    usable = "1 usable worker" if len(fit) == 1 else f"{len(fit)} usable workers"
                    when = "" if unfit else f" after {wait_s:g} s"
                    raise SetupFailure(
                        f"`machines` is {count}, but the cluster at {self.link.address} has {usable}{when}: {holdup}"
                        + self.link.version_note
                    )
                if waited_s > WARN_AFTER_S and not warned_of_wait:
                    warned_of_wait = True
                    warn(f"waiting up to {wait_s:g} s for workers, with {len(fit)} of {count} so far: {holdup}")
                await asyncio.sleep(min(0.1 + waited_s / 20, 2.0))

    async def _identify(self, addresses: Sequence[str]) -> dict[str, Worker | str]:
        """Each worker, or else what is wrong with it."""
        if not addresses:
            return {}
        release, network = agent.release(), agent.network()
        slots = asyncio.Semaphore(32)

        async def one(address: str) -> Worker | str:
            try:
                async with slots:
                    facts = await self.link.call(address, ANSWER_S, agent.identify)
            except ImportError as error:
                return f"the worker {address} cannot import runner ({error}): install {release} there, and restart it"
            except Exception as error:
                return (
                    f"the worker {address} has joined but cannot be called ({cause(error)}):"
                    " the scheduler's machine must be able to connect to that address"
                )
            if facts["release"] != release:
                return (
                    f"the worker {address} has runner {facts['release']} and this is {release}:"
                    " install the same there, and restart it"
                )
            self._joined.add(facts["name"])
            return Worker(address, facts["name"], facts["network"] != network, facts["busy"])

        return dict(zip(addresses, await asyncio.gather(*map(one, addresses)), strict=True))

    def _warn_if_crowded(self, workers: Sequence[Worker], warn: Callable[[str], None]) -> None:
        """Above all for somebody who forgot `--cluster`, and would believe that fifty machines made the load."""
        hosts = len({worker.host for worker in workers})
        if hosts < len(workers) and len(workers) not in self._crowded:
            self._crowded.add(len(workers))
            where = "on 1 host" if hosts == 1 else f"on {hosts} hosts"
            if not any(worker.remote for worker in workers):
                where = "all on the runner's own machine (see --cluster)"
            warn(f"the load's {len(workers)} machines are Dask workers {where}, so they share cores and network")

    def _warn_if_open(self, workers: Sequence[str], warn: Callable[[str], None]) -> None:
        """Workers count too: a scheduler may be on loopback only because it is reached through a tunnel."""
        for address in (self.link.address, *workers):
            if not self._warned and address.startswith("tcp://") and not is_loopback(host_of(address)):
                self._warned = True
                warn(
                    f"the cluster listens at {address} without TLS: whoever can reach it can run any code on its"
                    " machines and on this one, and can read the load's requests. Use tls://"
                )


def host_of(address: str) -> str:
    return urlsplit(address).hostname or address


def spread(workers: Sequence[Worker], count: int) -> list[Worker]:
    """No host gets a second shard before every host has one. Within that, idle workers come first."""
    taken: Counter[str] = Counter()
    ranked = []
    for worker in sorted(workers, key=lambda worker: (worker.busy, _natural(worker))):
        ranked.append((taken[worker.host], worker))
        taken[worker.host] += 1
    return sorted((worker for _, worker in sorted(ranked, key=lambda pair: pair[0])[:count]), key=_natural)


def _natural(worker: Worker) -> tuple[int, str]:
    return len(worker.name), worker.name


@asynccontextmanager
async def open_roster(url: ClusterUrl, reaper: Reaper, env: Mapping[str, str]) -> AsyncIterator[Roster]:
    if problem := missing_extra(url):
        raise SetupFailure(problem)
    async with AsyncExitStack() as stack:
        pool: Pool
        match url:
            case Existing():
                tls_files = [str(path) if path else None for path in (url.ca, url.cert, url.key)]
                pool = Borrowed(Door(url.address, *tls_files))
            case Local():
                pool = LocalPool(await stack.enter_async_context(own_scheduler(reaper, env, LOOPBACK)))
            case Kubernetes():
                from runner.load.control.cluster.kubernetes.job import job_pool

                pool = await stack.enter_async_context(job_pool(url, reaper, env))
        yield Roster(await stack.enter_async_context(connect(pool.door)), pool, url.wait)
