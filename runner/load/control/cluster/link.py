"""The runner's connection to a Dask scheduler. No other module of the runner's side speaks to Dask."""

import asyncio
import importlib
import itertools
import logging
import secrets
import time
import warnings
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from runner.load.control.cluster.pool import Door
from runner.load.control.cluster.wire import PULSE_S, TOPIC
from runner.results.failures import SetupFailure

CONNECT_S = 10.0
ATTEMPT_S = 3.0
CLOSE_S = 2.0


class Link:
    def __init__(self, client: Any, address: str) -> None:
        self.address = address
        self.run = secrets.token_hex(8)
        self.listeners: dict[str, Callable[[Sequence[Any]], None]] = {}  # by session; each gets the pulse
        self.version_note = ""  # for the end of a message about a failure
        self.answered_at = time.monotonic()
        self._client = client
        self._subscribed = asyncio.Event()

    async def workers(self) -> list[str]:
        """The addresses of the workers that the scheduler has now."""
        try:
            async with asyncio.timeout(CONNECT_S):
                return list(await self._client.nthreads())
        except Exception as error:
            why = cause(error) + self.version_note
            raise SetupFailure(f"the Dask scheduler at {self.address} no longer answers: {why}") from None

    async def call(self, worker: str, timeout_s: float, function: Callable[..., Any], *arguments: object) -> Any:
        """What `function` returns on a worker. It raises whatever the network, Dask or the function does."""
        async with asyncio.timeout(timeout_s):
            return (await self._client.run(function, *arguments, workers=[worker]))[worker]

    async def tell(
        self, workers: Sequence[str], timeout_s: float, function: Callable[..., Any], *arguments: object
    ) -> dict[str, str]:
        """Call `function` on all `workers` at once, and give the errors of those that may not have run it."""
        try:
            async with asyncio.timeout(timeout_s):
                answers = await self._client.run(function, *arguments, workers=list(workers), on_error="return")
        except Exception as error:
            return dict.fromkeys(workers, cause(error))
        return {worker: cause(answer) for worker, answer in answers.items() if isinstance(answer, Exception)}

    async def subscribe(self) -> None:
        """Dask does not confirm a subscription, so wait for an event of our own to come back."""
        for topic in ("print", "warn"):  # other people's tasks would write to our stdout
            self._client.subscribe_topic(topic, lambda _: None)
        self._client.subscribe_topic(TOPIC, self._route)
        while not self._subscribed.is_set():
            await self._client.log_event(TOPIC, [self.run])
            await asyncio.sleep(0.02)

    async def pulse(self) -> None:
        for beat in itertools.count():
            if self.listeners:
                with suppress(Exception):  # workers and sessions each notice a scheduler that is gone
                    async with asyncio.timeout(CONNECT_S):
                        await self._client.set_metadata([TOPIC, self.run], dict.fromkeys(self.listeners, beat))
                    self.answered_at = time.monotonic()
            await asyncio.sleep(PULSE_S)

    def _route(self, stamped: tuple[float, Any]) -> None:
        match stamped[1]:
            case [self.run]:
                self._subscribed.set()
            case [str(session), *_] as fields if session in self.listeners:
                self.listeners[session](fields)


async def _import_dask() -> None:
    """It takes a second, during which the run's other steps must go on."""
    await asyncio.to_thread(importlib.import_module, "distributed")
    # Its tracebacks for a lost connection are not for users, and it gives handlers to child loggers too.
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("distributed", "tornado"):
            logging.getLogger(name).handlers = [logging.NullHandler()]
            logging.getLogger(name).propagate = False
    warnings.filterwarnings("ignore", module=r"distributed(\..*)?")


@asynccontextmanager
async def connect(door: Door) -> AsyncIterator[Link]:
    await _import_dask()
    from distributed import Client

    client: Any = None
    try:
        try:
            options = {"asynchronous": True, "set_as_default": False, "name": "runner", "timeout": CONNECT_S}
            client = Client(door.address, security=_security(door), **options)  # type: ignore[no-untyped-call]
            link = Link(client, door.address)
            async with asyncio.timeout(2 * CONNECT_S):
                await client
                await link.subscribe()
        except Exception as error:
            refusal, note = await asyncio.gather(_refusal(door), _version_note(door))
            why = (refusal or cause(error)) + (note or f". {_advice(door)}")
            raise SetupFailure(f"cannot connect to a Dask scheduler at {door.address}: {why}") from None
        link.version_note = await _version_note(door)
        pulse = asyncio.create_task(link.pulse())
        try:
            yield link
        finally:
            pulse.cancel()
    finally:
        with suppress(Exception):
            await client.close(timeout=CLOSE_S)


async def _refusal(door: Door) -> str | None:
    """Why one whole attempt to connect fails. Dask keeps only its last retry's error, which is often its deadline."""
    from distributed.comm.addressing import parse_address
    from distributed.comm.registry import get_backend

    try:
        scheme, place = parse_address(door.address)
        connector: Any = get_backend(scheme).get_connector()  # type: ignore[no-untyped-call]
        async with asyncio.timeout(ATTEMPT_S):
            (await connector.connect(place, **_security(door).get_connection_args("client"))).abort()
    except TimeoutError:
        return None
    except Exception as error:
        return cause(error)
    return None


async def _version_note(door: Door) -> str:
    """Empty unless the scheduler has another Dask. Many such pairs work, so this only explains a failure.

    It needs no Client, which is what fails first between versions.
    """
    import distributed

    untyped: Any = distributed
    with suppress(Exception):
        arguments = _security(door).get_connection_args("client")
        async with asyncio.timeout(ATTEMPT_S), untyped.rpc(door.address, connection_args=arguments) as scheduler:
            theirs, ours = (await scheduler.versions())["packages"]["distributed"], untyped.__version__
        if theirs != ours:
            return (
                f". The scheduler has Dask (distributed) {theirs} and the runner has {ours}:"
                " install one version for the runner, the scheduler and the workers"
            )
    return ""


def cause(error: BaseException) -> str:
    """Dask wraps a refused connection or certificate in "timed out trying to connect"."""
    if isinstance(error, TimeoutError) and not str(error):
        return "no answer in time"
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error).rpartition(">: ")[2] or type(error).__name__


def _security(door: Door) -> Any:
    from distributed import Security

    tls = door.address.startswith("tls://")
    files = {"tls_ca_file": door.ca, "tls_client_cert": door.cert, "tls_client_key": door.key} if door.ca else {}
    security: Any = Security(require_encryption=tls or None, **files)  # type: ignore[no-untyped-call]
    if tls and not (security.tls_ca_file and security.tls_client_cert):
        raise ValueError("no certificate was given")
    return security


def _advice(door: Door) -> str:
    if door.address.startswith("tls://"):
        return "It must be running and accept the certificate in tls://HOST:PORT?ca=FILE&cert=FILE&key=FILE"
    return "It must be running, and if it uses TLS the address is tls://HOST:PORT?ca=FILE&cert=FILE&key=FILE"
