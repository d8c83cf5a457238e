"""Starting instances, and waiting until they can serve."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from pathlib import Path

from runner.expr.deadline import OutOfTime, check_time, current_deadline
from runner.probes.command import CommandSource
from runner.probes.files import FileSource
from runner.probes.probe import EVERY, Probe, Reader, duration
from runner.probes.source import Surroundings
from runner.process.ports import listeners
from runner.process.reaper import SpawnError
from runner.results.failures import Failure, SetupFailure
from runner.services.instance import Instance
from runner.services.places.place import LOOPBACK
from runner.spec.nodes import folder_of

TIMEOUT = "60s"


async def start(instances: Sequence[Instance], around: Surroundings, folder: Path) -> None:
    """All are launched before any is awaited, since a member of a cluster is not ready without its peers."""
    for instance in instances:
        try:
            await instance.launch(around.scope, around.env, folder)
        except SpawnError as error:
            raise _failure(instance, f"did not start: {error}") from None
    await _all([_ready(instance, around, folder) for instance in instances])


async def upload(instances: Sequence[Instance], around: Surroundings, folder: Path) -> None:
    async def one(instance: Instance) -> None:
        try:
            await instance.upload(around.scope, around.env, folder)
        except SpawnError as error:
            raise _failure(instance, f"did not start: {error}") from None

    await _all([one(instance) for instance in instances if instance.definition.upload])


async def _all(work: Sequence[Awaitable[None]]) -> None:
    """At once. The first failure ends the others."""
    waits = list(map(asyncio.ensure_future, work))
    try:
        await asyncio.gather(*waits)
    finally:
        for wait in waits:
            wait.cancel()
        await asyncio.gather(*waits, return_exceptions=True)


def _failure(instance: Instance, problem: str) -> Failure:
    return instance.failure(problem, Failure if instance.was_ready else SetupFailure)


async def _ready(instance: Instance, around: Surroundings, folder: Path) -> None:
    if instance.link and not await instance.link.listening():
        raise _failure(instance, "could not open its port")
    if node := instance.definition.ready:
        probe = Probe(node, folder_of(node, folder))
        async with Reader(probe, replace(around, starting=instance), instance) as reader:
            await _poll(instance, reader)
    instance.watch()


async def _poll(instance: Instance, reader: Reader) -> None:
    process, scope = instance.process, reader.around.scope
    assert process
    limit = duration(reader.node, "timeout", TIMEOUT, scope)
    every = duration(reader.node, "every", EVERY, scope)
    deadline = current_deadline().within(limit)
    try:
        async with asyncio.timeout(limit):
            while True:
                # With `may_exit`, the first process may leave a daemon to do the serving.
                over = process.gone.done() if instance.may_exit else not instance.running
                with deadline.in_use():
                    met = await reader.met()
                if met and (instance.running or instance.may_exit):
                    return
                if over:
                    await instance.settle()  # its host may have been lost
                    problem = f"{process.exit} before it was ready"
                    if process.exit and process.exit.code == 0:
                        problem += "; a service must stay in the foreground"
                    raise _failure(instance, problem)
                await asyncio.wait([process.gone], timeout=every)
    except (TimeoutError, OutOfTime):
        check_time()  # it may be the step's own time that ran out
        raise _failure(instance, f"was not ready in {limit:g} s: {reader.obstacle}{_apart(instance, reader)}") from None
    except SpawnError as error:
        raise SpawnError(f"the `ready` of {instance.name} {error}{_apart(instance, reader)}") from None


def _apart(instance: Instance, reader: Reader) -> str:
    """The hint for a probe that may have been written as if it ran where its service does."""
    source, service = reader.source, instance.definition.launch
    if instance.definition.has_own_network and instance.process:
        hosts = {host for host, port in listeners(instance.process.pid) if port in instance.ports.values()}
        if hosts and hosts <= {LOOPBACK, "::1"}:
            return ". It listens only on its own loopback: with `network: own`, have it listen on `self.host`"
    if isinstance(source, FileSource) and source.was_away:
        return ""
    if instance.place.machine and isinstance(source, FileSource):
        return f". The probe read the runner's machine: only a path in `self.dir` is read on {instance.place.machine}"
    if instance.place.machine and isinstance(source, CommandSource):
        return f". The probe ran on the runner's machine, and not on {instance.place.machine}"
    if isinstance(source, CommandSource) and any(key in service and key not in source.keys for key in ("cwd", "env")):
        return (
            f". The probe ran in {source.cwd}. It takes neither `cwd` nor `env` from its service, "
            "so give it its own: `command: {command: …, cwd: …, env: …}`"
        )
    if isinstance(source, FileSource) and "cwd" in service:
        return f". A probe's relative path starts from {source.folder}, not from its service's `cwd`"
    return ""
