"""What is wrong with a scenario, and where."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, order=True)
class Position:
    file: Path
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        relative = os.path.relpath(self.file)
        return f"{self.file if relative.startswith('..') else relative}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Problem:
    """`where` is a place in a file, or the part of the command line that is at fault."""

    where: Position | str | None
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class BadInput(Exception):
    """The scenario or the command line is wrong, and nothing was started: exit 2."""

    def __init__(self, problems: Iterable[Problem] | str) -> None:
        found = [Problem(None, problems)] if isinstance(problems, str) else dict.fromkeys(problems)
        self.problems = sorted(found, key=lambda p: p.where if isinstance(p.where, Position) else Position(Path()))
        super().__init__("\n".join(map(str, self.problems)))
