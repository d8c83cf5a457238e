"""Who may write in an instance's `dir`: the container's user while it runs, and the runner's again afterwards."""

from __future__ import annotations

import io
import os
import tarfile
from contextlib import suppress
from pathlib import Path

from runner.results.failures import Failure, SetupFailure
from runner.services.places.containers.engine import Engine


def is_root(user: str) -> bool:
    return user.partition(":")[0] in ("", "0", "root")


async def give(folder: Path, user: str, engine: Engine, container: str) -> None:
    """For Docker, which has no mount option that does it. Only root can give a file away."""
    if os.geteuid() != 0:
        folder.chmod(0o777)
        return
    name = user.partition(":")[0]
    uid = int(name) if name.isdecimal() else await _uid_of(name, engine, container)
    for each in (folder, *folder.rglob("*")):
        os.chown(each, uid, -1, follow_symlinks=False)


async def _uid_of(name: str, engine: Engine, container: str) -> int:
    with suppress(Failure):
        packed = await engine.output("cp", "--follow-link", f"{container}:/etc/passwd", "-")
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            for line in archive.extractfile(archive.getmembers()[0]) or ():
                if (fields := line.split(b":"))[0] == name.encode():
                    return int(fields[2])
    raise SetupFailure(f"the image has no user '{name}'")


async def take_back(folder: Path, engine: Engine, container: str) -> None:
    """So that an ordinary user can remove it. This needs no program in the image, which may have none."""
    if os.geteuid() == 0:
        return
    if engine.is_podman:
        await engine.output("unshare", "chown", "-hR", "0:0", str(folder))
        return
    opened: list[Path] = []
    while (closed := _closed_folders(folder)) and closed != opened:  # each pass shows what lies a level further down
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for each in (opened := closed):
                entry = tarfile.TarInfo(str(each.relative_to(folder)))
                entry.type, entry.mode = tarfile.DIRTYPE, 0o777
                archive.addfile(entry)
        await engine.output("cp", "-", f"{container}:{folder}", stdin=packed.getvalue())


def _closed_folders(folder: Path) -> list[Path]:
    inner = [Path(parent, name) for parent, names, _ in os.walk(folder) for name in names]
    wanted = os.R_OK | os.W_OK | os.X_OK
    return [
        each
        for each in inner
        if os.access(each.parent, os.X_OK) and not each.is_symlink() and not os.access(each, wanted)
    ]
