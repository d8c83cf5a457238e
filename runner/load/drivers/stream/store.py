"""All that it takes to reach a store from any machine, and the choice of its backend."""

import asyncio
import contextlib
import importlib.util
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from runner.clients.tls import Tls
from runner.expr import ExprError
from runner.load.drivers.stream.address import StoreAddress
from runner.load.drivers.stream.backend import Backend, Broken, StreamError
from runner.results.failures import SetupFailure
from runner.spec.bundled import bundled
from runner.spec.nodes import folder_of

T = TypeVar("T")

RETRY_S = 0.05
LEAST_PATIENCE_S = 10.0


@dataclass(frozen=True)
class Store:
    address: StoreAddress
    tls: Tls | None
    budget_s: float  # the load's `request_timeout`
    code: bytes = b""  # the compiled stream.proto, or the source of the user's backend
    origin: str = ""  # the path of that source
    proxied: bool = False  # a seed is one of the scenario's proxies, which a redirect must not lead round

    @classmethod
    def read(cls, value: Mapping[str, object], folder: Path, budget_s: float) -> "Store":
        """From the evaluated keys `addr` and `tls`. Raises ExprError, or SetupFailure if an extra is missing."""
        address, tls = StoreAddress.parse(value["addr"]), Tls.read(value.get("tls"), folder)
        if address.kind == "grpc":
            from runner.clients.descriptors import compile_protos

            return cls(address, tls, budget_s, compile_protos([bundled("schemas") / "stream.proto"]))
        if address.kind == "python":
            path = backend_file(address, folder_of(value["addr"], folder))
            return cls(address, tls, budget_s, path.read_bytes(), str(path))
        _require_extra(address.kind)
        return cls(address, tls, budget_s)

    @property
    def patience_s(self) -> float:
        """The limit on a call that is not measured. A short `request_timeout` is meant for the measured ones."""
        return max(self.budget_s, LEAST_PATIENCE_S)

    @property
    def backend_module(self) -> str:
        return f"runner.load.drivers.stream.{self.address.kind}_backend"

    def backend(self) -> Backend:
        """Not yet open. Each kind imports its own client library."""
        _require_extra(self.address.kind)  # again, since this may be another machine
        module = importlib.import_module(self.backend_module)
        backend: Backend = getattr(module, f"{self.address.kind.capitalize()}Backend")(self)
        return backend

    @contextlib.asynccontextmanager
    async def opened(self, *, patient: bool = False) -> AsyncIterator[Backend]:
        """An open backend. If `patient`, a store that is not there is waited for."""

        async def attempt() -> Backend:
            backend = self.backend()
            try:
                await backend.open()
            except BaseException:
                await backend.close()
                raise
            return backend

        backend = await (self.patiently(attempt) if patient else self.once(attempt()))
        try:
            yield backend
        finally:
            await backend.close()

    async def once(self, call: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(self.patience_s):
                return await call
        except TimeoutError:
            raise StreamError("timeout", f"no answer within {self.patience_s:g} s") from None

    async def patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        """Repeat a call that is safe to repeat, through a restart or an election."""
        deadline = asyncio.get_running_loop().time() + self.patience_s
        while True:
            try:
                return await self.once(call())
            except StreamError as error:
                if isinstance(error, Broken) or asyncio.get_running_loop().time() > deadline:
                    raise
            await asyncio.sleep(RETRY_S)


def _require_extra(kind: str) -> None:
    if kind in ("redis", "nats") and importlib.util.find_spec(kind) is None:
        raise SetupFailure(
            f"a {kind}:// address needs runner's `{kind}` extra: in its checkout, pip install '.[{kind}]'"
        )


def backend_file(address: StoreAddress, folder: Path) -> Path:
    """Beside the scenario, or else where the user stands, since an address often comes from the command line."""
    name = address.seeds[0].rpartition(":")[0]
    for path in (folder / name, Path(name).resolve()):
        if path.is_file():
            return path
    raise ExprError(f"there is no backend file {folder / name}")
