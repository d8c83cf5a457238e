"""Containers in a bucket: a .bin of objects and a .cue index for each push, and one key for all the refs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bucket import Keys
from dulwich.object_store import DiskObjectStore
from dulwich.pack import Pack
from dulwich.refs import Ref


def prefix(path: str) -> str:
    """The URL's path without `.git`."""
    return f"{path.removesuffix('.git')}/"


def read_refs(keys: Keys) -> dict[Ref, bytes]:
    lines = (line.partition(b" ") for line in (keys.get("refs") or b"").splitlines())
    return {Ref(name): target for name, _, target in lines}


def write_refs(keys: Keys, before: Mapping[Ref, bytes], after: Mapping[Ref, bytes]) -> None:
    if after != before:
        keys.put("refs", b"".join(b"%s %s\n" % pair for pair in sorted(after.items())))


class Store(DiskObjectStore):
    """The folder is a cache of containers. An index is written after its container, so it vouches for it."""

    def __init__(self, keys: Keys, folder: Path) -> None:
        super().__init__(folder)
        self._keys = keys
        for name in keys.names("packs/"):
            index = Path(self.pack_dir, Path(name).with_suffix(".idx").name)
            if name.endswith(".cue") and not index.exists():
                index.with_suffix(".pack").write_bytes(keys.get(f"packs/{index.stem}.bin") or b"")
                index.write_bytes(keys.get(name) or b"")

    def add_thin_pack(self, *args: Any, **kwargs: Any) -> Pack:
        pack = super().add_thin_pack(*args, **kwargs)
        container = Path(pack.data.path)
        self._keys.put(f"packs/{container.stem}.bin", container.read_bytes())
        self._keys.put(f"packs/{container.stem}.cue", container.with_suffix(".idx").read_bytes())
        return pack
