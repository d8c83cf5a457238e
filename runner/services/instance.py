"""One instance of a service, through all its starts and stops."""

import asyncio
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from runner.expr import Scope, seconds
from runner.process import launch, signals
from runner.process.command import Command, Exit
from runner.process.group import Group
from runner.process.reach import Reach
from runner.process.reaper import SpawnError
from runner.process.started import Started
from runner.process.tree import Tree, TreeReading
from runner.process.volley import ENDING
from runner.results.failures import Failure, tail
from runner.services import upload
from runner.services.addresses import Address
from runner.services.definition import ServiceDefinition
from runner.services.link import ProxyLink, Shaping
from runner.services.places.firing import Mark, fire
from runner.services.places.here import Here
from runner.services.places.place import Place, Shot
from runner.services.terms import evaluated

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
        log: Path,
        processes: Group,
        on_exit: Callable[[Failure], None],
    ) -> None:
        self.name, self.index, self.definition, self.addresses = name, index, definition, addresses
        self.ports = {port: address.port for port, address in addresses.items()}
        self.place, self.dir, self.log = place, place.dir, log
        self._processes, self._on_exit = processes, on_exit
        self.view = InstanceView(self)
        self.link: ProxyLink | None = None
        self.log_start = 0
        self.was_ready = self.paused = self.may_exit = False
        self.ending = False  # a step has asked it to end
        self.probe_blocks = False  # its `ready` gives no answer while it is down
        self.stop_signal, self._grace_s = signal.SIGTERM, seconds(GRACE)
        self._watched = False
        self._excused = False  # its exit was put down to a step
        self._uploaded: Mapping[str, Path] = {}
        self._sent: set[int] = set()
        self._usual_shaping, self._usually_paused = Shaping(), False
        self._watcher: asyncio.Task[None] | None = None

    @property
    def process(self) -> Started | None:
        return self.place.process

    @property
    def is_here(self) -> bool:
        """Whether the runner itself holds its processes, and no agent."""
        return isinstance(self.place, Here)

    @property
    def away_dir(self) -> Path | None:
        """Its `dir` if that is on another machine."""
        return self.dir if self.place.machine else None

    @property
    def work_dir(self) -> Path | None:
        """Its `dir` if commands cannot see the scenario's folder where it lives."""
        return self.dir if self.place.machine or self.place.is_container else None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.exit is None

    def tree(self) -> Tree:
        """Empty unless it `is_here`."""
        return self.place.tree() if isinstance(self.place, Here) else Tree([])

    async def read(self) -> TreeReading:
        return await self.place.read()

    def failure(self, problem: str, kind: type[Failure] = Failure) -> Failure:
        return kind(f"{self.name} {problem}", tail(self.log, self.log_start))

    async def launch(self, scope: Scope, env: Mapping[str, str], folder: Path) -> None:
        await self.stop()  # what an earlier start left behind
        # A port on another host was not looked at when it was chosen.
        unproved = self.place.machine and not self.process
        ports = [address.port for address in self.addresses.values() if address.is_fixed or unproved]
        if taken := await self.place.taken(ports):
            raise SpawnError(f"port {taken[0]} is in use, and what listens there would be measured")
        scope = {**scope, "self": self.view}
        definition = self.definition
        stop = evaluated(definition.stop, "stop", scope)
        self.may_exit = evaluated(definition.may_exit, "may_exit", scope)
        self.stop_signal, self._grace_s = signals.named(stop.get("signal", "TERM")), seconds(stop.get("grace", GRACE))
        self.log_start = self.log_size()
        self.ending = self.paused = self._watched = self._excused = False
        self._sent.clear()
        if definition.is_proxy:
            self.link = ProxyLink()
            await self.link.open(definition, scope, env, self.log, self._launch)
        else:
            folder = definition.folder(folder)
            await self._launch(launch.command_of(definition.launch, scope, env, folder, self.log, self.work_dir))

    async def _launch(self, command: Command) -> Started:
        return await self.place.launch(command, self._processes)

    async def upload(self, scope: Scope, env: Mapping[str, str], folder: Path) -> None:
        """Only what is not there yet, so that a restart neither waits for it nor loses what has been changed."""
        wanted = upload.sources(self.definition.upload, {**scope, "self": self.view}, self.definition.folder(folder))
        if new := {name: path for name, path in wanted.items() if self._uploaded.get(name) != path}:
            await upload.copy(new, self.place, env, self._processes, self.log.parent)
            self._uploaded = {**self._uploaded, **new}

    async def spawn(self, command: Command, processes: Group) -> Started:
        """Start a command where this instance lives, as its user."""
        return await self.place.spawn(command, processes)

    def watch(self) -> None:
        """It is ready, and from now on its exit is news."""
        assert self.process
        self.was_ready = self._watched = True
        self._watcher = asyncio.ensure_future(self._notice(self.process))

    async def settle(self) -> None:
        """Take note of an exit that has just happened, so that a stop or kill cannot be taken for its cause."""
        await self.place.settle()
        if self.process and self.process.exit:
            self._report(self.process.exit)

    async def catch_up(self) -> None:
        """As `settle`, and its log and usage are those of this moment. On another host that takes a round trip."""
        await self.place.catch_up()
        await self.settle()

    async def stop(self) -> None:
        """End all its processes."""
        if self.process:
            await self.settle()
            await signal_all([self], None)
            await self.finish()

    def shot(self, number: int | None) -> Shot:
        """Take note that a signal is about to be sent. None is its stop signal."""
        if number in (signal.SIGSTOP, signal.SIGCONT):
            self.paused = number == signal.SIGSTOP
        elif number is None or number in ENDING:
            self.ending = True
        else:
            self.expect(number)
        return Shot(self.place, number or self.stop_signal, stops=number is None)

    async def was_missed(self) -> None:
        """It had exited by itself before a signal came, though the news of that was still on its way."""
        assert self.process
        self.ending = False
        self._sent.clear()
        self._watched = self._watched or self._excused
        self._report(await self.process.wait())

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
            await signal_all([self], signal.SIGCONT)
        if self.link and reshaped:
            await self.link.shape(self._usual_shaping)
        if self._usually_paused:
            await signal_all([self], signal.SIGSTOP)

    def expect(self, number: int) -> None:
        """A step is about to send this signal to its first process."""
        self._sent.add(number)
        self.ending = self.ending or number in ENDING

    async def empty(self) -> None:
        await self.place.empty()
        self._uploaded = {}

    def log_size(self) -> int:
        return self.log.stat().st_size if self.log.exists() else 0

    async def _notice(self, process: Started) -> None:
        exit = await process.wait()
        if process is self.process:
            self._report(exit)

    def _report(self, exit: Exit) -> None:
        caused = self.ending or -exit.code in self._sent or exit.code - 128 in self._sent
        self._excused = self._excused or (self._watched and caused)
        is_lost = self.process is not None and self.process.lost  # that has been said of its host
        if self._watched and not caused and not self.may_exit and not is_lost:
            problem = f"{exit}, and no step caused that"
            if exit.code == 0:
                problem += "; a service must stay in the foreground, or have `may_exit: true`"
            self._on_exit(self.failure(problem))
        self._watched = False


async def signal_all(
    instances: Sequence[Instance], number: int | None, mark: Mark = lambda _: None
) -> dict[Instance, Reach | None]:
    """As one event, which `mark` puts on the timeline. A `number` of None is each one's stop signal.

    For those that an agent holds and that seemed to run, it gives what the signal met, or None if they had exited.
    """
    started = [each for each in instances if each.process]
    running = [each for each in started if each.running and not each.ending]
    shots = [each.shot(number) for each in started]
    met = await fire([shot for shot in shots if shot.place.process and not shot.place.process.gone.done()], mark)
    for instance in running:
        if instance.place in met and met[instance.place] is None:
            await instance.was_missed()
    return {each: met[each.place] for each in started if each.place in met and (each in running or met[each.place])}
