"""Finding the processes that become Python after they have started, as behind a shell's `exec` or pyenv's shim.

py-spy looks at each process of a tree once, so it would leave these out without a word.
"""

import os
from contextlib import suppress
from pathlib import Path

from runner.process.tree import Tree


class Latecomers:
    def __init__(self, keeper: int) -> None:
        self._keeper = keeper
        self._programs: dict[int, str] = {}
        self._changed: set[int] = set()

    def new(self) -> list[int]:
        """Those that have become Python since an earlier call. Each is given once."""
        found, programs = [], {}
        for member in Tree.below(self._keeper).members:
            with suppress(OSError):
                programs[member.pid] = program = os.readlink(f"/proc/{member.pid}/exe")
                if self._programs.get(member.pid, program) != program:
                    self._changed.add(member.pid)
                if member.pid in self._changed and _is_python(member.pid, program):
                    self._changed.remove(member.pid)
                    found.append(member.pid)
        self._programs = programs
        self._changed &= programs.keys()
        return found


def _is_python(pid: int, program: str) -> bool:
    return os.path.basename(program).startswith("python") or b"/libpython" in Path(f"/proc/{pid}/maps").read_bytes()
