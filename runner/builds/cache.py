"""The folder that runs share. Whoever changes an entry holds its lock, and an entry appears whole or not at all."""

import asyncio
import fcntl
import hashlib
import json
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

_POLL_S = 0.1


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def section(root: Path, name: str) -> Path:
    """A folder of the cache. It ignores itself, so that a checkout around it stays clean."""
    folder = root / name
    folder.mkdir(parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    if not ignore.exists() or not ignore.stat().st_size:
        ignore.write_text("*\n")
    return folder


def clear(path: Path) -> None:
    """Remove what an interrupted run left, also where a tool made its folders read-only, as Go does."""
    if path.exists():
        for folder in path.rglob("*"):
            if folder.is_dir() and not folder.is_symlink():
                folder.chmod(0o700)
        shutil.rmtree(path)


@asynccontextmanager
async def locked(entry: Path, on_wait: Callable[[], None]) -> AsyncIterator[None]:
    """The lock dies with its process, so a crash leaves none behind. Polling keeps the wait interruptible."""
    with entry.with_name(f"{entry.name}.lock").open("a") as file:
        told = False
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not told:
                    on_wait()
                told = True
                await asyncio.sleep(_POLL_S)
        yield
