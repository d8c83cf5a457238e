"""The name of an agent's folder, which shows whose it is. Its containers have it as their label."""

import hashlib
import uuid
from pathlib import Path


def new_root(base: Path, to: str, run: str) -> Path:
    """`to` is the host, and `run` the run's id."""
    return _root(base, to, run, uuid.uuid4().hex[:16])


def is_root_of(root: Path, to: str, run: str) -> bool:
    return root == _root(root.parent, to, run, root.name.removeprefix("runner-")[:16])


def _root(base: Path, to: str, run: str, chance: str) -> Path:
    seal = hashlib.sha256(ascii([str(base), to, run, chance]).encode()).hexdigest()[:16]
    return base / f"runner-{chance}{seal}"
