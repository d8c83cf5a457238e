"""Which cgroups a process is in, and what they allow it."""

from __future__ import annotations

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from runner.process.limits import Limits

PROC = Path("/proc")


@dataclass(frozen=True)
class Membership:
    """`folder` is a process's cgroup, in the hierarchy that is mounted at `top`."""

    version: int
    top: Path
    folder: Path

    @property
    def lineage(self) -> list[Path]:
        """All the cgroups that bind it, as far as they can be seen, its own first."""
        return [each for each in (self.folder, *self.folder.parents) if each == self.top or self.top in each.parents]

    @property
    def oom_counter(self) -> Path:
        return self.folder / ("memory.oom_control" if self.version == 1 else "memory.events")


def words(path: Path) -> list[str]:
    """No words if there is no such file, as for a controller that is off."""
    try:
        return path.read_text().split()
    except FileNotFoundError:
        return []


def membership(controller: str, pid: int | str = "self") -> Membership | None:
    """None if no mount shows it. A controller that version 1 has is not available to version 2."""
    lines = [line.split(":", 2) for line in os.fsdecode((PROC / f"{pid}/cgroup").read_bytes()).splitlines()]
    paths = {name: Path(path) for _, names, path in lines for name in names.split(",")}
    version, path = (1, paths[controller]) if controller in paths else (2, paths.get(""))
    if path is None or ".." in path.parts:
        return None
    for line in reversed(os.fsdecode((PROC / "self/mountinfo").read_bytes()).splitlines()):
        fields = line.split(" ")
        kind, options = fields[-3], fields[-1].split(",")
        if (kind == "cgroup" and controller in options) if version == 1 else kind == "cgroup2":
            shown, top = (Path(re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), each)) for each in fields[3:5])
            if path.is_relative_to(shown) and (folder := top / path.relative_to(shown)).is_dir():
                return Membership(version, top, folder)
    return None


def allowed(controller: str, folder: Path) -> float:
    """The cores or bytes that this one cgroup allows."""
    if controller == "memory":
        found = [*words(folder / "memory.max"), *words(folder / "memory.limit_in_bytes"), "max"]
        return math.inf if found[0] == "max" else int(found[0])
    found = [word for name in ("max", "cfs_quota_us", "cfs_period_us") for word in words(folder / f"cpu.{name}")]
    return math.inf if not found or found[0] in ("max", "-1") else int(found[0]) / int(found[1])


def has_swap() -> bool:
    return any(word.isdecimal() for word in words(PROC / "swaps"))


def unenforced(limits: Limits, pid: int) -> str | None:
    """What is wrong, if the process can use more than `limits`."""
    for controller, wanted in limits.given().items():
        found = membership(controller, pid)
        rounding = 0.001 if controller == "cpu" else 0
        if not found or all(allowed(controller, each) > wanted + rounding for each in found.lineage):
            return f"no cgroup holds it to `limits.{controller}`"
        if controller == "memory" and has_swap() and not _bars_swap(found, wanted):
            return "it could swap to get past `limits.memory`"
    return None


def _bars_swap(found: Membership, most: float) -> bool:
    if found.version == 2:
        return any(words(each / "memory.swap.max") == ["0"] for each in found.lineage)
    with_swap = [int(word) for each in found.lineage for word in words(each / "memory.memsw.limit_in_bytes")]
    return min(with_swap, default=math.inf) <= most or words(found.folder / "memory.swappiness") == ["0"]
