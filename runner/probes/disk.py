"""The files of the machine that this code runs on, which is the runner's or an agent's."""

from __future__ import annotations

import asyncio
import glob
import os
import stat
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

_FILES_PER_TURN = 200  # then a timeout or another step may have the event loop


class Disk:
    """Each method may raise OSError. `suffix` follows a path in a message, to say where it is."""

    suffix = ""

    async def matches(self, pattern: str, folder: str) -> list[str] | None:
        """Whole paths, or None if it is the name of one file.

        A folder that exists is no pattern, so that `${{ cell.dir }}/*.csv` holds in a run folder named `run[1]`.
        """
        if pattern == glob.escape(pattern) or Path(folder, pattern).exists():
            return None
        parts = pattern.split("/")
        plain = 0
        while plain < len(parts) - 1 and os.path.isdir(Path(folder, "/".join(parts[: plain + 1]) or "/")):
            plain += 1
        escaped = "/".join([*map(glob.escape, parts[:plain]), *parts[plain:]])
        return sorted(glob.glob(os.path.join(glob.escape(folder), escaped), recursive=True))

    async def mode_and_size(self, path: str) -> tuple[int, int]:
        found = os.stat(path)
        return found.st_mode, found.st_size

    async def total_bytes(self, paths: Sequence[str]) -> int | None:
        """Of the files at or below `paths`, each once however many names it has. None if there is no file."""
        sizes: dict[tuple[int, int], int] = {}
        entered: set[tuple[int, int]] = set()
        waiting, looked_at = list(paths), 0
        while waiting:
            path = waiting.pop()
            try:
                found = os.stat(path)
                identity = (found.st_dev, found.st_ino)
                if stat.S_ISREG(found.st_mode):
                    sizes[identity] = found.st_size
                elif stat.S_ISDIR(found.st_mode) and identity not in entered:
                    entered.add(identity)
                    waiting += [os.path.join(path, name) for name in os.listdir(path)]
            except FileNotFoundError:
                pass  # a broken link, or a running program has just removed it
            looked_at += 1
            if looked_at % _FILES_PER_TURN == 0:
                await asyncio.sleep(0)
        return sum(sizes.values()) if sizes else None

    @asynccontextmanager
    async def at_hand(self, path: Path) -> AsyncIterator[Path]:
        """A path on the caller's machine that has this file's content."""
        yield path
