"""Which folder each run gets."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from runner.engine.planning.plan import Plan
from runner.results.folder import RunFolder
from runner.spec.problems import BadInput

_RUN_FILES = ("events.jsonl", "results.json", "results.md", "cells")


def folders_for(plans: Sequence[Plan], out: Path | None, *, several: bool) -> list[RunFolder]:
    """All are checked before the first run starts. Nothing is created."""
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    chosen: list[Path] = []
    for plan in plans:
        name = re.sub(r"[^\w.-]+", "-", plan.name).strip(".-")[:80] or "scenario"
        if out is None:
            parent = plan.results_dir or Path("results", name)
            path = next(p for p in _numbered(parent / stamp) if p not in chosen and not os.path.lexists(p))
        else:
            path = next(p for p in _numbered(out / name) if p not in chosen) if several else out
        require_unused(path)
        chosen.append(path)
    return [RunFolder(Path(os.path.abspath(path))) for path in chosen]


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (Path(f"{path}-{n}") for n in itertools.count(2))


def require_unused(path: Path, *, resumable: bool = True) -> None:
    if os.path.lexists(path / _RUN_FILES[0]):
        other = f", or go on with it by --resume {path}" if resumable else ""
        raise BadInput(f"{path} already holds a run: choose another --out{other}")
    if taken := [name for name in _RUN_FILES if os.path.lexists(path / name)]:
        raise BadInput(f"{path} already holds {taken[0]}, which a run would replace: choose another --out")
    existing = next(each for each in (path, *Path(os.path.abspath(path)).parents) if os.path.lexists(each))
    if not os.path.isdir(existing):
        raise BadInput(f"cannot write to {path}: {existing} is not a folder; choose another --out")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise BadInput(f"cannot write to {path}: {existing} is read-only; choose another --out")
