"""What the runner needs to know of a profiler."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from runner.results.stacks import Stacks

DEFAULT_RATE = 99  # not a round number, so that it does not keep step with a program's timers


@dataclass(frozen=True)
class Profiler:
    """It is pointed at a keeper, which starts nothing but one command, so it sees only what the run started."""

    rate: int = DEFAULT_RATE
    dwarf: bool = False

    name: ClassVar[str]
    to_install: ClassVar[str]
    to_permit: ClassVar[str]
    when_empty: ClassVar[str]
    sampling: ClassVar[str]  # what it prints once it has begun
    orders: ClassVar[bytes] = b""  # what it reads from descriptor 3
    misses_latecomers: ClassVar[bool] = False
    variables: ClassVar[Mapping[str, str]] = {}

    def program(self, env: Mapping[str, str]) -> str | None:
        """pip puts one beside the runner's Python, which need not be on PATH."""
        on_path = shutil.which(self.name, path=env.get("PATH"))
        return on_path or shutil.which(self.name, path=os.path.dirname(sys.executable))

    @property
    def absence(self) -> str:
        return f"the command {self.name}, which is not on PATH: {self.to_install}"

    def to_try(self, pid: int, data: Path) -> list[str]:
        """The arguments that look at a Python process for a moment, and fail if that is not allowed."""
        raise NotImplementedError

    def to_record(self, keeper: int, members: Sequence[int], data: Path) -> list[str]:
        """The arguments that sample the tree, and all that it starts, until SIGINT."""
        raise NotImplementedError

    def to_record_one(self, pid: int, data: Path) -> list[str]:
        """The same for one process, if it `misses_latecomers`."""
        raise NotImplementedError

    def to_print(self, data: Path) -> list[str] | None:
        """The arguments that print `data` as `read` takes it, if it cannot take it as it is."""
        return None

    def read(self, path: Path, pid: int) -> dict[int, Stacks]:
        """The samples by process. `pid` is the one that it was pointed at."""
        raise NotImplementedError
