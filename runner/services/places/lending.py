"""An agent's files, as the runner reads them. host_disk.py is the other end."""

from __future__ import annotations

import base64
import errno
import os
import stat
from typing import Any, BinaryIO

from runner.probes.disk import Disk
from runner.services.places.wire import CHUNK_BYTES, Message


class Lending(Disk):
    """A file stays open while it is read, so that one that is replaced meanwhile is still read whole."""

    def __init__(self) -> None:
        self._open: dict[int, BinaryIO] = {}

    async def answer(self, question: str, given: list[Any]) -> Message:
        try:
            return {"value": await getattr(self, question)(*given)}
        except OSError as error:
            return {"error": [error.errno, error.strerror, error.filename]}

    async def begin(self, handle: int, path: str) -> int:
        """Gives its size."""
        if not stat.S_ISREG(mode := os.stat(path).st_mode):  # a pipe would hold up the agent
            raise OSError(errno.EINVAL, "Is a directory" if stat.S_ISDIR(mode) else "Not a regular file", path)
        self._open[handle] = file = open(path, "rb", buffering=0)  # noqa: SIM115 - until `end`
        return os.fstat(file.fileno()).st_size

    async def part(self, handle: int, most: int) -> str:
        return base64.b64encode(self._open[handle].read(min(most, CHUNK_BYTES))).decode()

    async def end(self, handle: int) -> None:
        if file := self._open.pop(handle, None):
            file.close()
