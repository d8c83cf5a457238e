"""Where a cluster's workers come from."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Door:
    """How to reach a scheduler. The TLS settings are file names; those left out come from Dask's configuration."""

    address: str
    ca: str | None = None
    cert: str | None = None
    key: str | None = None


class Pool(Protocol):
    @property
    def door(self) -> Door: ...

    async def supply(self, count: int, joined: Set[str]) -> str:
        """See to it that `count` workers exist or are on their way, and say what holds them up.

        It is called again and again until they are there. `joined` names all that ever reached the scheduler: one of
        these that has ended is replaced, and any other that has ended is a SetupFailure.
        """

    async def fate(self, name: str) -> str | None:
        """What is known of a worker that was lost."""


@dataclass(frozen=True)
class Borrowed:
    """Somebody else starts these workers."""

    door: Door

    async def supply(self, count: int, joined: Set[str]) -> str:
        return "start more with `dask worker`, lower `machines`, or give them longer with ?wait=2m"

    async def fate(self, name: str) -> str | None:
        return None
