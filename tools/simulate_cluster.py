"""Measure what many shards cost the runner: `python tools/simulate_cluster.py --shards 200`.

The coordinator, the cluster transport, the Dask scheduler, its workers and their TLS are the real ones, on loopback.
The coordinator and the scheduler share one core. Only the generators are simulated: each replays one recorded second,
so that all workers fit in one process. The result is a JSON object.
"""

import asyncio
import json
import os
import resource
import socket
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import click
import numpy as np
import psutil

from runner.load import protocol
from runner.load.control.cluster.local import LOOPBACK, own_scheduler
from runner.load.control.cluster.transport import ClusterTransport
from runner.load.control.cluster.worker import relay as shard
from runner.load.control.coordinator import Coordinator, LoadSetting, Second
from runner.load.plan import LoadPlan, Rate, Work
from runner.load.protocol import Finished, Ready, SecondTally
from runner.load.tally import Outcomes, Tally, newest_sent, union
from runner.process.command import Command
from runner.process.group import Group
from runner.process.reaper import Reaper
from runner.results.rows import Rows
from runner.results.secrets import Secrets

T = TypeVar("T")


def recorded_second(rate: int, seed: int) -> Tally:
    """Latencies from 0.1 ms to seconds fill many more of a histogram's buckets than a healthy server's would."""
    random = np.random.default_rng(seed)
    tally = Tally(succeeded=rate, records=rate, cpu_s=0.5, ok_by_target=Counter({0: rate}))
    for histogram in (tally.ok_latency, tally.service_time):
        histogram.record(random.lognormal(np.log(0.01), 1.5, rate))
    tally.lateness.record(random.lognormal(np.log(0.00005), 1.0, rate))
    ends = np.sort(random.random(rate))
    tally.busy = [union(ends, ends)]
    tally.newest = [newest_sent(ends - 0.01, ends)]
    return tally


class Replay:
    """Stands where a shard has its Reaper, and speaks the generator's protocol on the socket that it is given."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()

    async def spawn(self, command: Command) -> Self:
        self._task = asyncio.create_task(self._generate(socket.socket(fileno=os.dup(command.fds[0]))))
        return self

    async def wait(self) -> str:
        return "ended"

    async def _generate(self, line: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=line)
        assign = await protocol.read(reader)
        plan = assign.plan
        tally = recorded_second(round(plan.rate.start / plan.generators), assign.generator)
        writer.write(protocol.frame(Ready(0)))
        start = await protocol.read(reader)
        for second in range(int(plan.duration_s)):
            await asyncio.sleep(start.at + second + 1 - time.monotonic())
            moved = replace(tally, busy=[tally.busy[0] + second], newest=[tally.newest[0] + second])
            moved.by_due_second = defaultdict(Outcomes, {second: Outcomes(tally.ok_latency)})
            writer.write(protocol.frame(SecondTally(second, moved)))
        writer.write(protocol.frame(Finished(plan.duration_s, plan.duration_s)))
        writer.close()


async def serve_workers(address: str, folder: Path, count: int) -> None:
    import dask
    import distributed

    untyped: Any = distributed
    vars(shard)["Reaper"] = Replay
    # A worker watches its process many times a second, and here one process has hundreds of them.
    quiet = {"admin.tick.interval": "10s", "admin.system-monitor.interval": "10s", "worker.profile.enabled": False}
    dask.config.set({f"distributed.{key}": value for key, value in quiet.items()})
    cert, key = str(folder / "tls.crt"), str(folder / "tls.key")
    security = untyped.Security(require_encryption=True, tls_ca_file=cert, tls_worker_cert=cert, tls_worker_key=key)
    options = {"host": LOOPBACK, "protocol": "tls", "dashboard_address": f"{LOOPBACK}:0", "local_directory": folder}
    for index in range(count):
        await untyped.Worker(address, name=f"w{index}", security=security, nthreads=1, memory_limit=0, **options)
    await asyncio.Event().wait()


class Cell:
    env = os.environ

    def __init__(self, reaper: Reaper, resources: AsyncExitStack) -> None:
        self.processes = Group(reaper)
        self._resources = resources

    async def shared(self, key: str, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        return await self._resources.enter_async_context(open())

    def warn(self, text: str) -> None:
        print(text, file=sys.stderr)


async def simulate(shards: int, seconds: int, rate: int) -> dict[str, Any]:
    first_core, *other_cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [first_core])
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        reaper = await stack.enter_async_context(Reaper())
        scheduler = await stack.enter_async_context(own_scheduler(reaper, os.environ, LOOPBACK))
        watched = {"coordinator": psutil.Process(), "scheduler": psutil.Process(scheduler.process.pid)}
        cell, door = Cell(reaper, stack), scheduler.door
        argv = [sys.executable, __file__, f"--shards={shards}", "--join", door.address, str(scheduler.folder)]
        await cell.processes.spawn(Command(argv, folder, os.environ, folder / "workers.log", cpus=other_cores))
        stack.push_async_callback(cell.processes.close)

        opened: list[float] = []
        behind_s: list[float] = []
        readings: list[dict[str, tuple[float, int]]] = []

        def passed(second: Second) -> None:
            behind_s.append(time.monotonic() - opened[0] - second.elapsed_s)
            readings.append({name: (sum(p.cpu_times()[:2]), p.memory_info().rss) for name, p in watched.items()})

        total = Rate(rate * shards, rate * shards)
        plan = LoadPlan("replay", Work(None, ("target",)), total, shards, duration_s=seconds, generators=shards)
        url = f"{door.address}?ca={door.ca}&cert={door.cert}&key={door.key}&wait=10m"
        around = LoadSetting(
            epoch=time.monotonic(),
            faults=list,
            stopping=asyncio.Event(),
            opened=lambda: opened.append(time.monotonic()),
            progress=passed,
            timeline=Rows(folder / "timeline.jsonl", "timeline.jsonl", Secrets()),
            histograms=Rows(folder / "histograms.jsonl", "histograms.jsonl", Secrets()),
            hlog=folder / "load.hlog",
            hlog_link="load.hlog",
        )
        result = await Coordinator(plan, ClusterTransport(url, shards, cell), around).run()
    first, last = readings[0], readings[-1]
    return {
        "machines": len(result["machines"]),
        "ops": result["ops"],
        "behind_s": {"median": round(float(np.median(behind_s)), 3), "max": round(max(behind_s), 3)},
        **{
            name: {
                "cpu_share": round((last[name][0] - first[name][0]) / (len(readings) - 1), 3),
                "rss_mib": {"first": first[name][1] >> 20, "last": last[name][1] >> 20},
                "rss_mib_by_quarter": [
                    int(np.median(quarter)) >> 20 for quarter in np.array_split([each[name][1] for each in readings], 4)
                ],
            }
            for name in watched
        },
    }


@click.command(help=__doc__)
@click.option("--shards", type=click.IntRange(1, 1000), default=200, show_default=True)
@click.option("--seconds", type=click.IntRange(4), default=60, show_default=True)
@click.option("--rate", type=click.IntRange(1), default=50_000, show_default=True, help="Of each shard, per second.")
@click.option("--join", type=(str, Path), hidden=True)
def main(shards: int, seconds: int, rate: int, join: tuple[str, Path] | None) -> None:
    if join:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        asyncio.run(serve_workers(*join, shards))
    else:
        click.echo(json.dumps(asyncio.run(simulate(shards, seconds, rate)), indent=2))


if __name__ == "__main__":
    main()
