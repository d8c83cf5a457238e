"""The generator process. protocol.py describes what it says.

A fork server imports this module once for a run, so importing it must start no thread and no event loop.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or importing numpy starts a thread for each core

import asyncio
import gc
import resource
import signal
import socket
import sys
from contextlib import suppress
from typing import Any, NoReturn

import uvloop

from runner.load import protocol
from runner.load.generator.share import LoadShare
from runner.load.plan import VERSION, LoadPlan
from runner.load.protocol import Assign, Failed, Finished, Ready, Report, StartOrder
from runner.results.failures import Failure, SetupFailure

CLOSE_S = 5.0


class Conversation:
    """A generator's side of the protocol, from Assign to its last report."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._start: asyncio.Future[StartOrder] = asyncio.Future()

    async def serve(self) -> NoReturn:
        assign: Assign | None = await protocol.read(self._reader)
        if assign:
            try:
                self._say(await self.generate(assign))
            except Failure as failure:
                self._say(Failed(failure))
            await self._wait_for_hangup()
        _exit()

    async def generate(self, assign: Assign) -> Report:
        if assign.plan.version != VERSION:
            raise SetupFailure("a generator has another version of runner: install the same one on every machine")
        _raise_file_limit()
        if assign.plan.cpus:
            _pin_to_cores(assign.plan, assign.generator)
        share = LoadShare(assign.plan, assign.generator, self._say)
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: _loop_error(loop, context, share))
        listening = asyncio.create_task(self._listen(share))
        running = asyncio.create_task(self._run(share))
        endings: list[asyncio.Future[Any]] = [running, share.failure]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if running.done() and (error := running.exception()):
            share.crashed(error)
        running.cancel()
        failure = share.failure.result() if share.failure.done() else None
        share.halt()
        try:
            await asyncio.wait_for(share.driver.close(), CLOSE_S)
        except Exception as error:
            share.warn(f"The driver did not close cleanly: {str(error) or type(error).__name__}")
        listening.cancel()
        await asyncio.wait([listening])
        if failure:
            return Failed(failure)
        closed_s, drained_s = running.result()
        return Finished(closed_s, drained_s, _peak_rss_bytes(), tuple(share.warnings), share.driver.summary())

    async def _run(self, share: LoadShare) -> tuple[float, float]:
        await share.driver.open()
        gc.freeze()  # a full collection of all that was imported would show as 20 ms of latency
        self._say(Ready(os.getpid()))
        return await share.run(await self._start)

    async def _listen(self, share: LoadShare) -> NoReturn:
        while order := await protocol.read(self._reader):
            if isinstance(order, StartOrder):
                self._start.set_result(order)
            else:
                share.stop(order)
        _exit()

    async def _wait_for_hangup(self) -> None:
        """An order may cross the last report. On a closed socket it would fail, and the sender would lose that."""
        if not self._writer.is_closing():
            with suppress(OSError):
                self._writer.write_eof()
                await self._reader.read()

    def _say(self, report: Report) -> None:
        if not self._writer.is_closing():
            self._writer.write(protocol.frame(report))


def _loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, object], share: LoadShare) -> None:
    """An exception in a driver's callback may have lost an operation. A library's stray task has not."""
    error, in_callback = context.get("exception"), "future" not in context
    if isinstance(error, BaseException) and in_callback and not share.driver.survives_loop_errors:
        share.crashed(error)
    else:
        loop.default_exception_handler(context)


def _raise_file_limit() -> None:
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _pin_to_cores(plan: LoadPlan, generator: int) -> None:
    """The generators of a machine divide the load's `cpus`, or all share them if there are too few."""
    cpus = plan.cpus[generator % plan.processes :: plan.processes] if len(plan.cpus) >= plan.processes else plan.cpus
    if not hasattr(os, "sched_setaffinity"):
        raise SetupFailure("`cpus` needs Linux: leave it out on this system")
    allowed = os.sched_getaffinity(0)
    with suppress(OSError):
        os.sched_setaffinity(0, cpus)
    if os.sched_getaffinity(0) != set(cpus):
        raise SetupFailure(f"the load's `cpus` {list(cpus)} cannot be used here: choose from {sorted(allowed)}")


def _peak_rss_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _exit() -> NoReturn:
    """At once: a driver's threads and tasks may never end."""
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(0)


async def _serve() -> None:
    os.set_inheritable(protocol.DESCRIPTOR, False)
    await Conversation(*await asyncio.open_connection(sock=socket.socket(fileno=protocol.DESCRIPTOR))).serve()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the coordinator says when to stop
    uvloop.run(_serve())


if __name__ == "__main__":
    main()
