"""A service's `upload`: files packed here, and unpacked in an instance's `dir` by its own user, wherever that is."""

import asyncio
import os
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from runner.expr import ExprError, Scope, render, to_text
from runner.process.command import Command
from runner.process.group import Group
from runner.process.reaper import SpawnError
from runner.results.failures import tail
from runner.services.places.place import Place
from runner.spec.nodes import folder_of, listed
from runner.spec.schema.checking import conform


def sources(node: object, scope: Scope, folder: Path) -> dict[str, Path]:
    """By the name that each gets in `dir`. A folder that is written with a final slash gives what is in it."""
    try:
        conform(written := render(node, scope), "service", "upload")
    except ExprError as error:
        raise error.at(node) from None
    found: dict[str, Path] = {}
    for text in filter(None, map(to_text, listed(written))):
        path = Path(os.path.abspath(folder_of(node, folder) / os.path.expanduser(text)))
        if not path.exists():
            raise SpawnError(f"there is no {path} to upload")
        for each in sorted(path.iterdir()) if text.endswith(("/", "/.")) and path.is_dir() else [path]:
            if found.setdefault(each.name, each) != each:
                raise SpawnError(f"both {found[each.name]} and {each} would be uploaded as {each.name}")
    return found


async def copy(files: Mapping[str, Path], place: Place, env: Mapping[str, str], processes: Group, logs: Path) -> None:
    with tempfile.TemporaryFile() as packed, tempfile.NamedTemporaryFile(prefix="upload-", dir=logs) as output:
        said = Path(output.name)
        try:
            await asyncio.to_thread(_pack, files, packed)
        except OSError as error:
            raise SpawnError(f"cannot upload {error.filename or 'its files'}: {error.strerror}") from None
        unpacking = Command(["tar", "-xof", "-"], place.dir, env, said, stdin=packed, on_host=True)
        process = await place.spawn(unpacking, processes)
        try:
            exit = await process.wait()
        finally:
            await process.stop()
        if exit.code != 0:
            raise SpawnError(f"cannot unpack its upload: {tail(said) or exit}")


def _pack(files: Mapping[str, Path], packed: IO[bytes]) -> None:
    """A link that is named is followed, and those within a folder stay links."""
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, path in files.items():
            archive.add(path.resolve(), name)
    packed.seek(0)
