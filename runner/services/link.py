"""The runner's end of a proxy. relay.py carries the bytes, in its own process so that no step's work delays them."""

import asyncio
import json
import socket
import sys
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from runner.expr import ExprError, Scope, render
from runner.probes.tcp import host_and_port
from runner.process import launch
from runner.process.command import Command
from runner.process.started import Started
from runner.results.failures import Failure
from runner.services.definition import ServiceDefinition


@dataclass(frozen=True)
class Shaping:
    delay_s: float = 0.0
    jitter_s: float = 0.0
    bytes_per_s: float | None = None
    cut: str | None = None


class ProxyLink:
    def __init__(self) -> None:
        self.shaping = Shaping()
        self._turn = asyncio.Lock()
        self._writer: asyncio.StreamWriter | None = None

    async def open(
        self,
        definition: ServiceDefinition,
        scope: Scope,
        env: Mapping[str, str],
        log: Path,
        launch_it: Callable[[Command], Awaitable[Started]],
    ) -> Started:
        try:
            host, port = host_and_port(render(definition.proxy, scope))
        except ExprError as error:
            raise error.at(definition.proxy) from None
        relay = Path(__file__).with_name("relay.py")
        argv = [sys.executable, "-P", str(relay), str(scope["self"]["ports"]["proxy"]), host, str(port)]
        command = launch.command_of({**definition.launch, "command": "relay"}, scope, env, Path("/"), log)
        ours, theirs = socket.socketpair()
        self._reader, self._writer = await asyncio.open_unix_connection(sock=ours)
        with theirs:
            return await launch_it(replace(command, argv=argv, fds=[theirs.fileno()]))

    async def listening(self) -> bool:
        return bool(await self._reader.readline())

    async def shape(self, shaping: Shaping) -> int:
        """Returns once it is in force, with the number of connections that the link has had."""
        assert self._writer
        async with self._turn:
            self.shaping = shaping
            self._writer.write(json.dumps(asdict(shaping)).encode() + b"\n")
            if not (answer := await self._reader.readline()):
                raise Failure("the proxy has ended")
            return int(answer)

    async def connections(self) -> int:
        return await self.shape(self.shaping)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
