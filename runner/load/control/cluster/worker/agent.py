"""The functions that the runner calls on a Dask worker. Dask fills in `dask_worker`."""

import asyncio
import hashlib
import socket
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from runner.load.control.cluster.wire import Launch
from runner.load.control.cluster.worker.relay import Shard
from runner.load.protocol import Order

PACKAGE = Path(__file__).parents[4]
GENERATOR_CODE = ("clients", "expr", "load", "process")


def release() -> str:
    """The version, and a digest of the code that a generator runs: two commits can share a version number."""
    digest = hashlib.sha256()
    for path in sorted(path for folder in GENERATOR_CODE for path in (PACKAGE / folder).rglob("*.py")):
        digest.update(path.read_text(encoding="utf-8").encode())
    return f"{version('runner')} (code {digest.hexdigest()[:8]})"


def network() -> str:
    """Equal for two processes that share a loopback interface."""
    addresses = sorted(each.address for interface in psutil.net_if_addrs().values() for each in interface)
    return " ".join([socket.gethostname(), *addresses])


def identify(dask_worker: Any) -> dict[str, Any]:
    """Every version must keep this function and its `release`, which is how versions are told apart."""
    return {
        "release": release(),
        "name": str(dask_worker.name),
        "network": network(),
        "busy": len(_shards(dask_worker)),
    }


async def launch(request: Launch, dask_worker: Any) -> None:
    """It returns at once. All that follows, a failure to start too, is told in events."""
    shards = _shards(dask_worker)
    key = (request.session, request.shard)
    shards[key] = Shard(request, dask_worker)
    shards[key].task.add_done_callback(lambda _: shards.pop(key))


async def order(session: str, orders: Sequence[Order], dask_worker: Any) -> None:
    """`orders` are all so far, since two calls may overtake each other."""
    for shard in _of(session, dask_worker):
        shard.obey(orders)


async def end(session: str, dask_worker: Any) -> None:
    await asyncio.gather(*(shard.end() for shard in _of(session, dask_worker)))


def _of(session: str, worker: Any) -> list[Shard]:
    return [shard for (owner, _), shard in _shards(worker).items() if owner == session]


def _shards(worker: Any) -> dict[tuple[str, int], Shard]:
    shards: dict[tuple[str, int], Shard] = worker.extensions.setdefault("runner", {})
    return shards
