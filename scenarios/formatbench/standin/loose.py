"""git's own layout in a bucket: a key for each object and for each ref."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bucket import Keys
from dulwich.object_store import DiskObjectStore
from dulwich.objects import ObjectID, ShaFile
from dulwich.pack import Pack
from dulwich.refs import Ref


def prefix(path: str) -> str:
    """The URL's path as it is, with `.git`."""
    return f"{path}/"


def read_refs(keys: Keys) -> dict[Ref, bytes]:
    names = ["HEAD", *keys.names("refs/")]
    return {Ref(name.encode()): target for name in names if (target := keys.get(name))}


def write_refs(keys: Keys, before: Mapping[Ref, bytes], after: Mapping[Ref, bytes]) -> None:
    for name in before.keys() - after.keys():
        keys.delete(name.decode())
    for name, target in after.items():
        if before.get(name) != target:
            keys.put(name.decode(), target)


def _name(sha: ObjectID) -> str:
    return f"objects/{sha[:2].decode()}/{sha[2:].decode()}"


class Store(DiskObjectStore):
    """The folder is a cache of what has been pushed or read."""

    def __init__(self, keys: Keys, folder: Path) -> None:
        super().__init__(folder)
        self._keys = keys

    def add_thin_pack(self, *args: Any, **kwargs: Any) -> Pack:
        pack = super().add_thin_pack(*args, **kwargs)
        for each in pack.iterobjects():
            if not self._keys.has(_name(each.id)):
                self._keys.put(_name(each.id), each.as_legacy_object())
        return pack

    def _get_loose_object(self, sha: ObjectID) -> ShaFile | None:
        path = Path(os.fspath(self.path), _name(sha).removeprefix("objects/"))
        if not path.exists() and (data := self._keys.get(_name(sha))):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
        return super()._get_loose_object(sha)
