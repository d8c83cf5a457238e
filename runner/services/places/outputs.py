"""What a command under an agent writes, sent on to the runner as it appears."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from runner.services.places.wire import CHUNK_BYTES, Wire


class Outputs:
    """The command writes to files, so that a slow connection never holds it up."""

    def __init__(self, handle: int, paths: Sequence[Path], wire: Wire) -> None:
        self.paths, self._handle, self._wire = paths, handle, wire
        self._files = [os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o600) for path in paths]
        self._sent = [0] * len(paths)
        self._turn = asyncio.Lock()

    async def flush(self) -> None:
        """Send all that has been written up to now."""
        async with self._turn:
            for stream, file in enumerate(self._files):
                size = os.fstat(file).st_size
                if size < self._sent[stream]:  # as after `echo > /dev/stderr`
                    self._sent[stream] = 0
                while data := os.pread(file, min(CHUNK_BYTES, size - self._sent[stream]), self._sent[stream]):
                    await self._wire.room()
                    self._wire.send({"event": "output", "handle": self._handle, "stream": stream}, data)
                    self._sent[stream] += len(data)

    async def close(self) -> None:
        async with self._turn:
            while self._files:
                os.close(self._files.pop())
            for path in self.paths:
                path.unlink(missing_ok=True)
