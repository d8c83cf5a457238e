"""The bytes of files and folders, for `file: {size: true}`."""

import asyncio
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from runner.probes.source import Unreadable

_FILES_PER_TURN = 200  # then a timeout or another step may have the event loop


async def total_bytes(paths: Sequence[Path], written: Path) -> int:
    """Of the files at or below `paths`, each once however many names it has. `written` is for the message."""
    sizes: dict[tuple[int, int], int] = {}
    entered: set[tuple[int, int]] = set()
    waiting, looked_at = [str(path) for path in paths], 0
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
        except OSError as error:
            raise Unreadable(f"cannot read {path}: {error.strerror}") from None
        looked_at += 1
        if looked_at % _FILES_PER_TURN == 0:
            await asyncio.sleep(0)
    if not sizes:
        raise Unreadable(f"there is no file at {written}")
    return sum(sizes.values())
