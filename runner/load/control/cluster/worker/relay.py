"""On a Dask worker: one machine's generators, and the relay between them and the runner."""

import asyncio
import itertools
import os
import socket
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from runner.load import codec, protocol
from runner.load.control.cluster.wire import ALIVE_S, LEASE_S, POLL_S, TOPIC, Event, Kind, Launch
from runner.load.plan import LoadPlan
from runner.load.protocol import Assign, Order, StartOrder
from runner.process.command import Command
from runner.process.reaper import Reaper
from runner.results.failures import tail


class Encoded:
    """Comes out of a message as the object that `data` holds, so that a plan is encoded once for all generators."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def __reduce__(self) -> tuple[Any, ...]:
        return codec.decode, (self._data,)


class Shard:
    """It runs until the runner ends it or is no longer heard. A reaper ends the generators if the worker is killed."""

    def __init__(self, launch: Launch, worker: Any) -> None:
        self._launch = launch
        self._worker = worker
        self._serials = itertools.count()
        self._told_at = 0.0
        self._obeyed = 0
        self._writers: list[asyncio.StreamWriter] = []
        self.task = asyncio.create_task(self._run())

    def obey(self, orders: Sequence[Order]) -> None:
        for order in orders[self._obeyed :]:
            self._obeyed += 1
            if isinstance(order, StartOrder):
                order = replace(order, at=order.at + self._launch.offset_s, wall_offset_s=self._launch.wall_offset_s)
                if (late_s := time.monotonic() - order.at) > 0:
                    self._quit(f"it heard of the start {late_s:.2f} s after the window had opened; add a `warmup`")
                    return
            for writer in self._writers:
                if not writer.is_closing():
                    writer.write(protocol.frame(order))

    async def end(self) -> None:
        if not self.task.cancelling():
            self.task.cancel()
        await asyncio.wait([self.task])

    async def _run(self) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="runner-shard-", ignore_cleanup_errors=True) as folder:
                async with Reaper() as reaper, asyncio.TaskGroup() as tasks:
                    for generator in self._launch.generators:
                        tasks.create_task(self._relay(generator, reaper, Path(folder)))
                    await self._hold_lease()
                    self._quit(f"it heard nothing from the runner for {LEASE_S:g} s, and stopped")
        except* Exception as errors:
            first = errors.exceptions[0]
            self._tell(Kind.QUIT, data=(str(first) or type(first).__name__).encode(errors="replace"))

    async def _relay(self, generator: int, reaper: Reaper, folder: Path) -> None:
        log = folder / f"{generator}.log"
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            with closing(writer.transport):
                process = await reaper.spawn(Command(protocol.COMMAND, folder, os.environ, log, fds=[theirs.fileno()]))
                theirs.close()
                plan = cast(LoadPlan, Encoded(self._launch.plan))
                writer.write(protocol.frame(Assign(plan, generator)))
                self._writers.append(writer)
                while (frame := await protocol.read_frame(reader)) is not None:
                    self._tell(Kind.FRAME, generator, frame)
        self._tell(Kind.ENDED, generator, f"{await process.wait()}\n{tail(log)}".encode())

    async def _hold_lease(self) -> None:
        """Return when the runner's pulse has stood still for too long, for whatever reason."""
        from distributed.core import rpc

        keys, last = [TOPIC, self._launch.run, self._launch.session], None
        # The worker's own pool opens a further connection whenever a poll meets a heartbeat, and keeps it.
        scheduler: Any = rpc(self._worker.scheduler.address, connection_args=self._worker.connection_args)  # type: ignore[no-untyped-call]
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(LEASE_S) as lease:
                    while True:
                        if time.monotonic() - self._told_at > ALIVE_S:
                            self._tell(Kind.ALIVE)
                        with suppress(OSError):
                            pulse = await scheduler.get_metadata(keys=keys, default=None)
                            if pulse not in (last, None) and not lease.expired():
                                last = pulse
                                lease.reschedule(asyncio.get_running_loop().time() + LEASE_S)
                        if lease.expired():  # Dask turns a cancellation while it connects into a connection error
                            return
                        await asyncio.sleep(POLL_S)
        finally:
            for connection in scheduler.comms:
                connection.abort()

    def _quit(self, reason: str) -> None:
        self._tell(Kind.QUIT, data=reason.encode())
        self.task.cancel()

    def _tell(self, kind: Kind, generator: int = -1, data: bytes = b"") -> None:
        self._told_at = time.monotonic()
        event = Event(self._launch.session, self._launch.shard, next(self._serials), kind.value, generator, data)
        self._worker.log_event(TOPIC, tuple(event))
