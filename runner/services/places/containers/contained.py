"""An instance in a container on this machine."""

from __future__ import annotations

import asyncio
import itertools
import os
import re
import signal
import tempfile
import uuid
from collections.abc import Coroutine, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.process.cgroups.hierarchy import membership, unenforced
from runner.process.command import Command
from runner.process.group import Group
from runner.process.keeper import ProcessTable, process_table
from runner.process.process import Local, Process
from runner.process.reach import Reach
from runner.process.reaper import SpawnError
from runner.process.tree import is_exiting
from runner.results.failures import Failure, SetupFailure, tail
from runner.services.places.containers import arguments, ownership
from runner.services.places.containers.engine import LABEL, Engine
from runner.services.places.containers.running import RunningContainer
from runner.services.places.containers.visit import MARK, Visit
from runner.services.places.here import Here
from runner.services.places.place import Shot
from runner.services.places.terms import Terms

_numbers = itertools.count(1)


class Contained(Here):
    """A restart keeps the container, and so its files, for as long as its command is the same.

    `root` is the agent's folder, whose name is in each container's label.
    """

    is_container = True

    def __init__(self, home: Path, terms: Terms, engine: Engine, image_config: dict[str, Any], root: Path) -> None:
        assert terms.container
        super().__init__(home, Terms())
        self._terms, self._container, self._engine, self._root = terms, terms.container, engine, root
        self._image_folder = image_config.get("WorkingDir") or "/"
        self._container_user = terms.user or image_config.get("User") or ""
        self._aside = Path(tempfile.mkdtemp(dir=root))  # where the engine's client runs
        self._names: list[str] = []
        self._own: tuple[str, object] | None = None  # the instance's container, and what it was made to run

    def reach(self, table: ProcessTable) -> Reach:
        reach = super().reach(table)  # the engine signals what we may not
        return replace(reach, workers=[replace(each, may_be_signalled=True) for each in reach.workers])

    @property
    def is_paused(self) -> bool:
        return (isinstance(self.process, RunningContainer) and self.process.is_frozen) or super().is_paused

    async def launch(self, command: Command, processes: Group) -> Local:
        wanted = (command.argv, command.cwd, command.cpus, arguments.variables(command))
        if not self._own or self._own[1] != wanted:
            self._own = await self._create(command, is_instance=True), wanted
        # Before Podman 5 the only sign of running out of memory is this file, in the client's folder.
        (oom_mark := self._aside / "oom").unlink(missing_ok=True)
        name, logged = self._own[0], command.stdout.stat().st_size
        client = await self._client(["start", "--attach", name], command, processes)
        while not (found := await self._engine.inspect("container", name))["State"]["Pid"] and not client.exit:
            await asyncio.sleep(0.02)
        if found["State"].get("Error") or (client.exit and found["State"]["Status"] in ("created", "configured")):
            raise SpawnError(f"its container did not start: {tail(command.stdout, logged) or found['State']['Error']}")
        pid = await self._own_pid(found)
        problem, self._oom_counter = self._look_at_cgroups(pid)
        self.process = RunningContainer(self._engine, name, client, pid, oom_mark, self._oom_counter)
        if problem:
            await self.process.stop(grace_s=0)
            advice = f"see `container.options` and the warnings of `{self._engine.name} info`"
            raise SetupFailure(f"{self._engine.name} started the container, but {problem}: {advice}")
        self.usage.follow(self.process)
        return self.process

    def _look_at_cgroups(self, pid: int) -> tuple[str | None, str]:
        """What is wrong with its limits, of which an engine only warns; and the file that counts kills for memory."""
        limits = self._terms.limits
        with suppress(FileNotFoundError, ProcessLookupError):
            problem = unenforced(limits, pid)
            memory = membership("memory", pid) if limits.memory is not None else None
            if not is_exiting(pid):  # by then it shows as in no cgroup
                return problem, str(memory.oom_counter) if memory and not problem else ""
        return None, ""

    async def _own_pid(self, found: dict[str, Any]) -> int:
        """The pid of an engine on another machine, or in a virtual one, is some other process here."""
        if not (pid := int(found["State"]["Pid"])):
            return 0
        with suppress(OSError):
            if any(
                found["Id"].encode() in Path(f"/proc/{pid}/{name}").read_bytes() for name in ("cgroup", "mountinfo")
            ):
                return pid
        for _ in range(5):  # it may have exited just now
            await asyncio.sleep(0.2)
            if not (await self._engine.inspect("container", found["Id"]))["State"]["Running"]:
                return 0
        await self._engine.remove(found["Id"])
        raise SetupFailure(f"{self._engine.name} runs its containers on another machine: name that one under `ssh`")

    async def spawn(self, command: Command, processes: Group) -> Local:
        """In the instance's container if that runs, and else in a new one like it."""
        if command.on_host:
            return await processes.spawn(command)
        if not (self._own and self.running):
            name = await self._create(command, is_instance=False)
            return await self._client(["start", "--attach", "--interactive", name], command, processes)
        container, mark = self._own[0], uuid.uuid4().hex
        with ExitStack() as held:
            words, env = held.enter_context(arguments.passing(arguments.variables(command) | {MARK: mark}, self._root))
            words += ["--interactive", *self._working_folder(command), container, *arguments.program(command)]
            client = await self._client(["exec", *words], command, processes, env)
            release = held.pop_all().close
        client.gone.add_done_callback(lambda _: release())
        return processes.adopt(Visit(self._engine, container, client, mark))

    async def _client(
        self, words: list[str], command: Command, processes: Group, env: dict[str, str] | None = None
    ) -> Process:
        argv, variables = [self._engine.name, *words], {**os.environ, **(env or {})}
        return await processes.spawn(replace(command, argv=argv, cwd=self._aside, env=variables, cpus=None))

    def _working_folder(self, command: Command) -> list[str]:
        keeps_the_images = not command.names_cwd and (self._image_folder != "/" or not command.argv)
        return [] if keeps_the_images else [f"--workdir={command.cwd}"]

    async def _create(self, command: Command, *, is_instance: bool) -> str:
        instance = re.sub(r"[^A-Za-z0-9_.-]", "_", self.dir.name)
        name = f"{self._root.name[:19]}-{next(_numbers)}-{instance}"
        words = [f"--name={name}", f"--label={LABEL}={self._root.name}", "--pull=never", "--log-driver=none"]
        words += ["--network=host"]
        words += [*self._mounts(), *self._working_folder(command), *self._container.options]
        words += [f"--user={self._terms.user}"] if self._terms.user else []
        words += arguments.limiting(self._terms.limits, command.cpus) if is_instance else ["--interactive"]
        if is_instance and not command.is_script:
            program = [self._container.image, *command.argv]
        else:
            program = arguments.replacing_entrypoint(self._container.image, arguments.program(command))
        with arguments.passing(arguments.variables(command), self._root) as (passed, env):
            await self._engine.output("create", *passed, *words, *program, env=env)
        self._names.append(name)
        if not self._engine.is_podman and not ownership.is_root(self._container_user):
            await ownership.give(self.dir, self._container_user, self._engine, name)
        return name

    def _mounts(self) -> list[str]:
        if ":" in str(self.dir):
            raise SetupFailure(f"no engine can mount {self.dir}, which has a colon: choose another folder with `--out`")
        is_given = self._engine.is_podman and not ownership.is_root(self._container_user)
        for source in (Path(mount.partition(":")[0]) for mount in self._container.mounts):
            if self.dir in source.parents and not source.exists():
                source.mkdir(parents=True)
            elif not source.exists():  # Docker would make it, as root, and leave it
                raise SetupFailure(f"there is no {source} to mount")
        own = f"{self.dir}:{self.dir}:z" + (",U" if is_given else "")  # `z` lets it through SELinux
        repeats = [f"{self.dir}:{self.dir}{mode}" for mode in ("", ":rw", ":z")]  # an engine takes a mount only once
        others = [mount for mount in self._container.mounts if mount not in repeats]
        return [f"--volume={mount}" for mount in (own, *others)]

    async def empty(self) -> None:
        await self._remove()
        await super().empty()

    async def close(self) -> None:
        await self._remove()
        await super().close()

    async def _remove(self) -> None:
        if self.process and not self.process.gone.done():
            await self.process.stop(grace_s=0)
        if not self._names:
            return
        with suppress(Failure):  # what cannot be removed is named by the removal
            await ownership.take_back(self.dir, self._engine, self._names[0])
        await self._engine.remove(*self._names)
        self._names, self._own = [], None


def left_to_engines(shots: Sequence[Shot]) -> list[Coroutine[Any, Any, None]]:
    """The signals that no Volley can send."""

    async def send(container: RunningContainer, shot: Shot) -> None:
        await container.signal_by_engine(shot.number)
        if shot.stops:
            await container.signal_by_engine(signal.SIGCONT)

    containers = [(shot.place.process, shot) for shot in shots if isinstance(shot.place.process, RunningContainer)]
    table = process_table() if containers else {}
    return [send(container, shot) for container, shot in containers if container.needs_engine(table)]
