"""One instance of a service, through all its starts and stops."""

import asyncio
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from runner.expr import ExprError, Scope, render, seconds
from runner.process import launch, signals
from runner.process.command import Command, Exit
from runner.process.group import Group
from runner.process.process import Process
from runner.process.reaper import SpawnError
from runner.process.tree import ProcessTable, Tree, has_exited
from runner.process.users import other_user
from runner.process.volley import Aim, Volley
from runner.results.failures import Failure, tail
from runner.services.addresses import Address
from runner.services.definition import ServiceDefinition
from runner.services.folder import InstanceFolder
from runner.services.link import ProxyLink, Shaping
from runner.services.place import Place
from runner.services.usage import InstanceUsage
from runner.spec.schema.checking import conform

GRACE = "5s"
_SUSPENDING = frozenset({signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU})


class InstanceView(Mapping[str, object]):
    """An instance as expressions read it. `pid` and `running` are those of the moment."""

    def __init__(self, instance: "Instance") -> None:
        self._instance = instance
        self._fixed = {
            "name": instance.name,
            "index": instance.index,
            "host": instance.place.host,
            "ports": instance.ports,
            "addr": {name: str(address) for name, address in instance.addresses.items()},
            "dir": str(instance.dir),
            "log": str(instance.log),
        }

    def __getitem__(self, key: str) -> object:
        process, running = self._instance.process, self._instance.running
        if key == "pid":
            return process.pid if process and running else None
        return running if key == "running" else self._fixed[key]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._fixed, "pid", "running"])

    def __len__(self) -> int:
        return len(self._fixed) + 2


class Instance:
    """`on_exit` hears of an exit that no step caused, once the instance has been ready."""

    def __init__(
        self,
        name: str,
        index: int,
        definition: ServiceDefinition,
        addresses: Mapping[str, Address],
        place: Place,
        paths: tuple[InstanceFolder, Path],
        user: str,
        processes: Group,
        on_exit: Callable[[Failure], None],
    ) -> None:
        self.name, self.index, self.definition, self.addresses = name, index, definition, addresses
        self.ports = {port: address.port for port, address in addresses.items()}
        self.place = place
        self._folder, self.log = paths
        self.dir, self._user = self._folder.path, user
        self._processes, self._on_exit = processes, on_exit
        self.view = InstanceView(self)
        self.usage = InstanceUsage()
        self.process: Process | None = None
        self.link: ProxyLink | None = None
        self.log_start = 0
        self.was_ready = self.paused = self.may_exit = False
        self.ending = False  # a step has asked it to end
        self.probe_blocks = False  # its `ready` gives no answer while it is down
        self.stop_signal, self._grace_s = signal.SIGTERM, seconds(GRACE)
        self._watched = False
        self._sent: set[int] = set()
        self._usual_shaping, self._usually_paused = Shaping(), False
        self._watcher: asyncio.Task[None] | None = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.exit is None

    def tree(self) -> Tree:
        return Tree.below(self.process.keeper) if self.process and not self.process.gone.done() else Tree([])

    def failure(self, problem: str, kind: type[Failure] = Failure) -> Failure:
        return kind(f"{self.name} {problem}", tail(self.log, self.log_start))

    async def launch(self, scope: Scope, env: Mapping[str, str], folder: Path) -> None:
        await self.stop()  # what an earlier start left behind
        for address in self.addresses.values():
            if address.is_fixed and not self.place.is_free(address.port):
                raise SpawnError(f"port {address.port} is in use, and what listens there would be measured")
        scope = {**scope, "self": self.view}
        definition = self.definition
        stop = _evaluated(definition.stop, "stop", scope)
        self.may_exit = _evaluated(definition.may_exit, "may_exit", scope)
        self.stop_signal, self._grace_s = signals.named(stop.get("signal", "TERM")), seconds(stop.get("grace", GRACE))
        self.log_start = self.log_size()
        self.ending = self.paused = self._watched = False
        self._sent.clear()
        if definition.is_proxy:
            self.link = ProxyLink()
            self.process = await self.link.open(definition, scope, env, self.log, self._processes)
        else:
            command = launch.command_of(definition.launch, scope, env, definition.folder(folder), self.log)
            self.process = await self.spawn(command, self._processes)
        self.usage.follow(self.process)

    async def spawn(self, command: Command, processes: Group) -> Process:
        """Start a command where this instance lives, as its user."""
        user = other_user(self._user)
        return await self.place.spawn(user.running(command) if user else command, processes)

    def watch(self) -> None:
        """It is ready, and from now on its exit is news."""
        assert self.process
        self.was_ready = self._watched = True
        self._watcher = asyncio.ensure_future(self._notice(self.process))

    async def settle(self) -> None:
        """Take note of an exit that has just happened, so that a stop or kill cannot be taken for its cause."""
        if self.process and self.running and has_exited(self.process.pid):
            with suppress(TimeoutError):
                await asyncio.wait_for(self.process.wait(), 1)
        if self.process and self.process.exit:
            self._report(self.process.exit)

    async def stop(self) -> None:
        """End all its processes."""
        if self.process:
            await self.settle()
            Volley([*self.prepare_to_stop(), *self.process.aims(signal.SIGCONT)]).send()
            await self.finish()

    def prepare(self, number: int, table: ProcessTable | None = None) -> list[Aim]:
        """Take note that a signal is about to be sent, and say where it goes."""
        assert self.process
        if number in signals.ENDING:
            self.ending = True
            self.usage.sample(table, last=number == signal.SIGKILL)
        elif number in (signal.SIGSTOP, signal.SIGCONT):
            self.paused = number == signal.SIGSTOP
        else:
            self.expect(number)
            return [Aim(number, self.process.keeper, only=self.process.pid)]
        return self.process.aims(number)

    def prepare_to_stop(self, table: ProcessTable | None = None) -> list[Aim]:
        if not self.process:
            return []
        self.ending = True
        self.usage.sample(table, last=True)
        return self.process.aims(self.stop_signal)

    async def finish(self, number: int | None = None) -> bool:
        """Wait for its end after `number` or its stop signal. Gives whether that took a KILL that was not asked for."""
        if not self.process:
            return False
        self.paused = False
        try:
            return await self.process.finish(number or self.stop_signal, self._grace_s)
        finally:
            if self.link:
                self.link.close()

    def remember(self) -> None:
        """Keep the pause and the shaping that setup left, for `restore`."""
        self._usual_shaping = self.link.shaping if self.link else Shaping()
        self._usually_paused = self.paused

    async def restore(self) -> None:
        """Undo what a cell did to them, also by a restart."""
        if not self.running:
            return
        reshaped = self.link is not None and self.link.shaping != self._usual_shaping
        held = self.paused or self._sent & _SUSPENDING
        if held and (reshaped or not self._usually_paused):
            Volley(self.prepare(signal.SIGCONT)).send()
        if self.link and reshaped:
            await self.link.shape(self._usual_shaping)
        if self._usually_paused:
            Volley(self.prepare(signal.SIGSTOP)).send()

    def expect(self, number: int) -> None:
        """A step is about to send this signal to its first process."""
        self._sent.add(number)
        self.ending = self.ending or number in signals.ENDING

    def empty(self) -> None:
        self._folder.empty()

    def log_size(self) -> int:
        return self.log.stat().st_size if self.log.exists() else 0

    async def _notice(self, process: Process) -> None:
        exit = await process.wait()
        if process is self.process:
            self._report(exit)

    def _report(self, exit: Exit) -> None:
        caused = self.ending or -exit.code in self._sent or exit.code - 128 in self._sent
        if self._watched and not caused and not self.may_exit:
            problem = f"{exit}, and no step caused that"
            if exit.code == 0:
                problem += "; a service must stay in the foreground, or have `may_exit: true`"
            self._on_exit(self.failure(problem))
        self._watched = False


def _evaluated(written: object, key: str, scope: Scope) -> Any:
    """The value of a service's `key`, which the schema has then accepted."""
    try:
        conform(value := render(written, scope), "service", key)
    except ExprError as error:
        raise error.at(written) from None
    return value
