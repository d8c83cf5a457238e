"""The files of another host, through its agent."""

import base64
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from runner.probes.disk import Disk
from runner.services.places.host import Host


class HostDisk(Disk):
    def __init__(self, host: Host) -> None:
        self._host, self.suffix = host, f" on {host.name}"

    async def _ask(self, question: str, *given: object) -> Any:
        answer = await self._host.request("disk", question=question, given=given)
        if "error" in answer:
            raise OSError(*answer["error"])
        return answer["value"]

    async def matches(self, pattern: str, folder: str) -> list[str] | None:
        found: list[str] | None = await self._ask("matches", pattern, folder)
        return found

    async def mode_and_size(self, path: str) -> tuple[int, int]:
        mode, size = await self._ask("mode_and_size", path)
        return mode, size

    async def total_bytes(self, paths: Sequence[str]) -> int | None:
        total: int | None = await self._ask("total_bytes", paths)
        return total

    @asynccontextmanager
    async def at_hand(self, path: Path) -> AsyncIterator[Path]:
        """As much as it had when it was opened, since a file can grow faster than it is read."""
        handle = next(self._host.numbers)
        with tempfile.TemporaryFile() as copy:  # it may hold a secret, and without a name no crash can leave it
            try:
                left = await self._ask("begin", handle, str(path))
                while left and (part := base64.b64decode(await self._ask("part", handle, left))):
                    left -= copy.write(part)
            finally:
                self._host.post("disk", question="end", given=[handle])
            copy.flush()
            yield Path(f"/proc/self/fd/{copy.fileno()}")
