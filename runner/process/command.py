"""What to run, and how it ended."""

from __future__ import annotations

import signal
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO


@dataclass(frozen=True)
class Command:
    """Output is appended to files, because a pipe stays open for as long as any grandchild holds it."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    stdout: Path
    stderr: Path | None = None  # None: with stdout
    stdin: Path | IO[bytes] | None = None  # an open file needs no name, so a killed runner leaves none behind
    cpus: Sequence[int] | None = None
    fds: Sequence[int] = ()  # they arrive as 3, 4, …; the caller still closes its own
    namespaces: Sequence[int] = ()  # descriptors of those to join first, in order
    changes: Mapping[str, str | None] = field(default_factory=dict)  # those in `env` that its own keys made
    before_start: Callable[[int], Awaitable[None]] | None = None  # is given the keeper's pid, and is not timed
    cgroups: Sequence[str] = ()  # it starts in these, which `before_start` makes and its keeper removes
    oom_counter: str = ""  # the file that tells when one of its processes was killed for memory; then all are
    # These matter only to an instance in a container.
    is_script: bool = False
    names_cwd: bool = False  # otherwise the image's own may take its place
    on_host: bool = False  # it runs beside the container


def module_argv(module: str) -> tuple[str, ...]:
    """How to run a Python module. If all that it does as a program is to call its `main()`, it can also be forked."""
    return (sys.executable, "-P", "-m", module)


@dataclass(frozen=True)
class Exit:
    """`code` is minus the signal's number when one ended it. `max_rss_bytes` is that of the largest single process."""

    code: int
    elapsed_s: float
    cpu_s: float
    max_rss_bytes: int
    out_of_memory: bool = False

    def __str__(self) -> str:
        if self.out_of_memory:
            return "was killed for running out of memory"
        if self.code >= 0:
            return f"exited with code {self.code}"
        return f"was ended by signal {-self.code} ({signal.strsignal(-self.code)})"
