"""The program that looks after instances for the runner, on another host or beside it.

It holds them in the runner's own `Here`, so they behave as local ones do. Once the runner has gone or fallen silent, it
ends all that it started and removes its folder. bundle.py says what it may import.
"""

from __future__ import annotations

import asyncio
import os
import signal
import time
import traceback
from collections.abc import Coroutine
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from runner.process.cgroups.cgroup import try_limits
from runner.process.command import Command
from runner.process.group import Group
from runner.process.ports import listeners
from runner.process.process import Local
from runner.process.reaper import Reaper
from runner.process.users import other_user
from runner.results.failures import Failure
from runner.services.places import here, remains
from runner.services.places.containers import engine as engines
from runner.services.places.containers.contained import Contained, left_to_engines
from runner.services.places.containers.engine import Engine
from runner.services.places.folder import remove_tree
from runner.services.places.here import Here
from runner.services.places.lending import Lending
from runner.services.places.outputs import Outputs
from runner.services.places.place import Shot
from runner.services.places.terms import Terms
from runner.services.places.wire import Message, Wire

PATIENCE_S = 15.0  # longer than the runner's, so that it never sees this end as the services' own
OUTPUT_EVERY_S = 0.02

T = TypeVar("T")


class Agent:
    """Each `op_` method is a request that the runner can make. A `key` names an instance, and a `handle` a command."""

    def __init__(self, root: Path, reaper: Reaper) -> None:
        self._root, self._processes = root, Group(reaper)
        self._places: dict[int, Here] = {}
        self._sampled: list[Here] = []
        self._engines: dict[str, Engine] = {}
        self._commands: dict[int, asyncio.Future[Local]] = {}
        self._outputs: dict[int, Outputs] = {}
        self._tasks: set[asyncio.Future[Any]] = set()
        self._flusher: asyncio.Future[None] | None = None
        self._lending, self.ledger = Lending(), remains.Ledger(root)
        self.ledger.note_agent()
        self.ended = asyncio.Event()
        self.wire = Wire(os.dup(0), os.dup(1), PATIENCE_S, self._take, lambda _: self.ended.set())
        self._keep(here.keep_sampling(self._sampled))

    def _keep(self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _take(self, message: Message, data: bytes) -> None:
        if not self.ended.is_set():
            self._keep(self._answer(message, data, time.monotonic()))

    async def _answer(self, message: Message, data: bytes, received: float) -> None:
        reply: Message = {"reply": message["id"]}
        arguments = message["arguments"] | ({"data": data} if data else {})
        try:
            reply["result"] = await getattr(self, f"op_{message['op']}")(**arguments)
        except (Failure, OSError) as error:
            reply |= {"error": str(error), "kind": type(error).__name__}
        except Exception:
            reply |= {"error": f"the agent failed, which is a bug: {traceback.format_exc()}", "kind": "Failure"}
        self.wire.send(reply | {"received": received, "replied": time.monotonic()})

    async def op_hello(self) -> Message:
        return {"listening": sorted({port for _, port in listeners()}), "cores": os.cpu_count()}

    async def op_try(self, terms: Message, with_image: bool) -> None:
        """Fails if an instance could not run here on these terms."""
        wanted = Terms.from_record(terms)
        if wanted.container:
            found = await engines.find(wanted.container.engine, wanted.container.image if with_image else "")
            if with_image or wanted.container.engine:
                await found.try_limits(wanted.limits)
        else:
            other_user(wanted.user)
            await asyncio.to_thread(try_limits, wanted.limits)

    async def op_taken(self, ports: list[int]) -> list[int]:
        return await Here.taken(ports)

    async def op_served(self, ports: list[int]) -> list[int]:
        return await Here.served(ports)

    async def op_open(self, key: int, home: str, terms: Message) -> None:
        wanted, folder = Terms.from_record(terms), Path(home)
        if self._root in folder.parents:
            folder.parent.mkdir(exist_ok=True)
            folder.parent.chmod(0o711)
        if wanted.container:
            engine = await engines.find(wanted.container.engine, wanted.container.image)
            await engine.try_limits(wanted.limits)
            if engine.name not in self._engines:
                self.wire.send({"event": "engine", "name": engine.name, "settings": engine.settings})
            self._engines[engine.name] = engine.another()
            place: Here = Contained(folder, wanted, engine, await engine.image(wanted.container.image), self._root)
        else:
            other_user(wanted.user)
            place = Here(folder, wanted)
        if place.dir != folder:
            await place.close()
            raise Failure(f"the user '{wanted.user}' cannot reach {folder}")
        self._places[key] = place
        self._sampled.append(place)

    async def op_input(self, handle: int, data: bytes = b"") -> None:
        """A part of what the command that is about to be spawned will read."""
        with open(os.open(self._root / f"{handle}.in", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
            file.write(data)

    async def op_spawn(self, key: int, handle: int, is_instance: bool, command: Message) -> int:
        self._commands[handle] = self._keep(self._spawn(key, handle, is_instance, command))
        try:
            return (await self._commands[handle]).pid
        except Exception:
            del self._commands[handle]
            raise

    async def _spawn(self, key: int, handle: int, is_instance: bool, written: Message) -> Local:
        place, stdin = self._places[key], self._root / f"{handle}.in"
        outputs = Outputs(handle, [self._root / f"{handle}.{n}" for n in range(written["streams"])], self.wire)
        env = {name: value for name, value in {**os.environ, **written["changes"]}.items() if value is not None}
        command = Command(
            written["argv"],
            Path(written["cwd"]),
            env,
            outputs.paths[0],
            outputs.paths[1] if len(outputs.paths) > 1 else None,
            stdin if stdin.exists() else None,
            cpus=_usable(written["cpus"]),
            **{key: written[key] for key in ("changes", "is_script", "names_cwd", "on_host")},
        )
        try:
            process = await (place.launch if is_instance else place.spawn)(command, self._processes)
        except BaseException:
            await outputs.close()
            raise
        finally:
            stdin.unlink(missing_ok=True)
        self.ledger.note_command(process.pid)
        self._outputs[handle] = outputs
        self._keep(self._follow(handle, process, outputs, key if is_instance else None))
        if not self._flusher or self._flusher.done():
            self._flusher = self._keep(self._keep_flushing())
        return process

    async def _keep_flushing(self) -> None:
        while self._outputs:
            await asyncio.sleep(OUTPUT_EVERY_S)
            await self._flush()

    async def _flush(self) -> None:
        for outputs in list(self._outputs.values()):
            await outputs.flush()

    async def _follow(self, handle: int, process: Local, outputs: Outputs, key: int | None) -> None:
        """What it wrote is sent before the news of its end."""
        exit = await process.wait()
        await outputs.flush()
        self.wire.send({"event": "exited", "handle": handle, "exit": asdict(exit)})
        await process.gone
        await outputs.flush()
        await outputs.close()
        del self._outputs[handle], self._commands[handle]
        usage = self._places[key].figures() if key in self._places else None
        self.wire.send({"event": "gone", "handle": handle, "usage": usage})

    async def op_signal(self, handle: int, number: int) -> None:
        if handle in self._commands:
            (await self._commands[handle]).signal(number)

    async def op_fire(self, shots: list[tuple[int, int, bool]]) -> Message:
        """All of a fault in one request. `reaches` has what each signal met, or null if that had exited."""
        aimed = [Shot(self._places[key], number, stops) for key, number, stops in shots]
        places = [self._places[key] for key, _, _ in shots]
        for place in places:
            await place.settle()
        reaches, table = await here.look_at(places)
        met = [reaches[place].record() if place in reaches else None for place in places]
        volleys, calls = here.volleys(aimed, table), left_to_engines(aimed)
        began = time.monotonic()
        for volley in volleys:
            volley.send()
        if calls:
            await asyncio.gather(*calls)
        fired = [began, time.monotonic()]
        await here.until_paused(aimed, None if calls else volleys[0].after_stop)
        return {"fired": fired, "reaches": met}

    async def op_catch_up(self, key: int) -> Message:
        place = self._places[key]
        await place.settle()
        await self._flush()
        exit = place.process and place.process.exit
        return {"usage": place.figures(), "exit": exit and asdict(exit)}

    async def op_read(self, key: int) -> Message:
        return asdict(await self._places[key].read())

    async def op_restart_count(self, key: int) -> None:
        self._places[key].restart_count()

    async def op_empty(self, key: int) -> None:
        await self._places[key].empty()

    async def op_close(self, key: int) -> None:
        await self._places[key].close()
        self._sampled.remove(place := self._places.pop(key))
        if self._root in place.dir.parents:
            await asyncio.to_thread(remove_tree, place.dir)

    async def op_disk(self, question: str, given: list[Any]) -> Message:
        return await self._lending.answer(question, given)

    async def op_sweep(self, root: str, used: dict[str, dict[str, str]]) -> None:
        """Remove what an earlier agent has left."""
        await remains.remove(Path(root), used, PATIENCE_S + 5)

    async def op_end(self) -> None:
        self.ended.set()

    async def end_all(self) -> bool:
        """Gives whether every container is known to be gone."""
        for task in list(self._tasks):
            task.cancel()
        await asyncio.gather(*(place.close() for place in self._places.values()), return_exceptions=True)
        try:
            for engine in self._engines.values():
                await engine.remove_all_of(self._root.name)
        except Failure:
            return False
        return True


def _usable(cores: list[int] | None) -> list[int] | None:
    allowed = os.sched_getaffinity(0)
    if lacking := set(cores or ()) - allowed:
        raise Failure(f"core {min(lacking)} cannot be used there: choose from {sorted(allowed)}")
    return cores


async def _serve(root: Path) -> None:
    async with Reaper() as reaper:
        agent = Agent(root, reaper)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, agent.ended.set)
        await agent.ended.wait()
        agent.ledger.note_ending()
        # Nothing more is said of the commands: the runner must not take this end for theirs.
        is_clean = await agent.end_all()
    remove_tree(root)
    if is_clean and not root.exists():
        agent.wire.send({"event": "cleaned"})
    agent.wire.close(wait_s=2)


def main(root: str) -> None:
    # Under sshd, a bash that takes itself for the first would run ~/.bashrc, and what that prints would be its output.
    os.environ["SHLVL"] = "1"
    try:
        asyncio.run(_serve(Path(root)))
    finally:
        remove_tree(Path(root))
