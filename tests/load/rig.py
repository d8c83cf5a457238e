"""The real `load` step with its generators in the test's own process, which saves starting two for each test."""

import asyncio
import os
import socket
import time
from contextlib import AsyncExitStack
from unittest import mock

import uvloop

from runner.load import codec, protocol
from runner.load.drivers.table import DRIVERS
from runner.load.generator import main as generator
from runner.process.group import Group
from runner.process.reaper import Reaper
from runner.results.records import Fault
from runner.results.rows import Rows
from runner.results.secrets import Secrets
from runner.steps.load import Load
from runner.steps.load_run import LoadRun
from runner.steps.tree import parse_step
from tests.load.declared import load_differences


class Inline:
    """A Transport. `delays` holds back the start of each generator."""

    lead_s, machines = 0.005, ()

    def __init__(self, delays=()):
        self._delays = dict(enumerate(delays))

    async def launch(self, plan):
        self._reports, self._writers, self._tasks = asyncio.Queue(), [], []
        for index in range(plan.generators):
            ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
            self._writers += [ours[1], theirs[1]]
            assign = codec.decode(codec.encode(protocol.Assign(plan, index)))
            self._tasks += map(asyncio.create_task, [self._run(assign, *theirs), self._listen(index, ours[0])])

    def send(self, order):
        for writer in self._writers[::2]:
            writer.write(protocol.frame(order))

    async def receive(self):
        return await self._reports.get()

    async def close(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        for writer in self._writers:
            writer.close()

    async def _run(self, assign, reader, writer):
        await asyncio.sleep(self._delays.get(assign.generator, 0))
        writer.write(protocol.frame(await generator.Conversation(reader, writer).generate(assign)))

    async def _listen(self, index, reader):
        while report := await protocol.read(reader):
            self._reports.put_nowait((index, report))


class Context:
    cluster, env = None, os.environ

    def __init__(self, folder, scope, background):
        self.folder, self.scope, self.background = folder, scope, background
        self.result, self.faults, self.warnings, self.failures, self.shown = {}, [], [], [], []
        self.epoch, self.stopping, self.opened = time.monotonic(), asyncio.Event(), asyncio.Event()
        self.warn, self.progress = self.warnings.append, self.shown.append
        self.closers = []
        self.own = self.closers.append
        self.resources = AsyncExitStack()

    async def shared(self, key, open):
        return await self.resources.enter_async_context(open())

    def artifact(self, suffix):
        return self.folder / f"load{suffix}"

    def link(self, artifact):
        return artifact.name

    def rows(self, suffix):
        return Rows(self.artifact(suffix), suffix, Secrets())

    def proceed(self, endless=False):
        self.opened.set()

    def fail(self, reason, aborted=False):
        self.failures.append(reason)

    def counted(self, counts):
        pass

    def note(self, text):
        pass

    def keep(self, value):
        self.kept = value

    def is_read(self, key):
        return False

    def fault(self, kind, *targets):
        self.faults.append(Fault(kind, ", ".join(targets), time.monotonic() - self.epoch, targets=list(targets)))


class Rig:
    """`rig(**keys)` gives the load's result. `during(ctx)` runs beside its `task`, from when the window opens."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *, during=None, scope=None, delays=(), apart=False, **keys):
        """With `apart`, generators are real processes: grpcio cannot move from one event loop to the next."""
        keys.setdefault("allow_saturated", True)  # the process's CPU time includes the test's server

        async def run():
            self.ctx = ctx = Context(self.folder, scope or {}, background=bool(during))

            async def beside():
                await ctx.opened.wait()
                if during:
                    await during(ctx)

            async with ctx.resources:
                ctx.processes = Group(await ctx.resources.enter_async_context(Reaper()) if apart else None)
                self.task = asyncio.create_task(Load(parse_step({"load": keys}, self.folder)).run(ctx))
                await asyncio.gather(self.task, beside())

        transport = LoadRun._transport if apart else lambda _: Inline(delays)
        with mock.patch.object(LoadRun, "_transport", transport), mock.patch("gc.freeze"):
            uvloop.run(run())
        result = self.ctx.result
        if "ops" in result:
            assert not load_differences(result, next(key for key in keys if key in DRIVERS))
            assert result["ops"] == result["ok"] + result["errors"]
            assert result["errors"] == sum(result["error_kinds"].values())
            assert result["ops"] == sum(row["ok"] + row["errors"] for row in result["timeline"])
            if result["offered_per_s"] is not None:
                offered = sum(row["offered"] for row in result["timeline"])
                assert offered == round(result["offered_per_s"] * result["duration_s"])
            if result["by_stage"]:
                assert result["ops"] == sum(stage["ops"] for stage in result["by_stage"].values())
        return result
