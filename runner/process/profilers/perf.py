"""Linux's `perf`, for programs in machine code."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from runner.process.profilers.base import Profiler
from runner.results.stacks import Stacks

_SYS_ADMIN_OR_PERFMON = 1 << 21 | 1 << 38
_THREAD = re.compile(r"\s*(.*?)\s+(-?\d+)\s*")
_FRAME = re.compile(r"\s*[0-9a-f]+ (.*?) \(([/\[].*)\)\s*")


class Perf(Profiler):
    name = "perf"
    to_install = "install linux-perf"
    to_permit = "run as root, or set the sysctl kernel.perf_event_paranoid to 2 or less"
    when_empty = "it was idle, or the step was too short"
    sampling = "Events enabled"
    orders = b"enable\n"
    # A user's settings could change what is printed, and perf would ask servers for symbols.
    variables: ClassVar[Mapping[str, str]] = {"PERF_CONFIG": os.devnull, "DEBUGINFOD_URLS": ""}

    def _recording(self, pids: Sequence[int], data: Path) -> list[str]:
        # Virtual machines often have no hardware counters, and every kernel has this clock.
        what = ["--event=cpu-clock", f"--freq={self.rate}", f"--call-graph={'dwarf' if self.dwarf else 'fp'}"]
        if not _may_see_the_kernel():  # perf would be refused, and not try again without its stacks
            what.append("--user-callchains")
        spared = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        return ["record", *what, *spared, f"--output={data}", f"--pid={','.join(map(str, pids))}"]

    def to_try(self, pid: int, data: Path) -> list[str]:
        return [*self._recording([pid], data), "--", "/bin/true"]

    def to_record(self, keeper: int, members: Sequence[int], data: Path) -> list[str]:
        """Only when it is told to begin does perf say that it has."""
        return [*self._recording([keeper, *members], data), "--delay=-1", "--control=fd:3"]

    def to_print(self, data: Path) -> list[str]:
        return ["script", f"--input={data}", "--fields=comm,pid,ip,sym,dso", "--no-inline"]

    def read(self, path: Path, pid: int) -> dict[int, Stacks]:
        """A sample is a line with its thread's name, a line for each frame from the innermost, and an empty one."""
        stacks: dict[int, Stacks] = defaultdict(Stacks)
        with path.open(encoding="utf-8", errors="replace") as file:
            for is_gap, lines in itertools.groupby(file, str.isspace):
                if is_gap or not (thread := _THREAD.fullmatch(next(lines))):
                    continue
                frames = [_function(*found.groups()) for found in map(_FRAME.fullmatch, lines) if found]
                stacks[int(thread[2])][(thread[1], *reversed(frames))] += 1
        return stacks


def _may_see_the_kernel() -> bool:
    """The root of a user namespace may not, whatever its capabilities."""
    effective = re.search(r"^CapEff:\s*(\w+)", Path("/proc/self/status").read_text(errors="replace"), re.MULTILINE)
    is_outermost = Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]
    return bool(is_outermost and effective and int(effective[1], 16) & _SYS_ADMIN_OR_PERFMON)


def _function(symbol: str, file: str) -> str:
    """Code without symbols goes by its file."""
    return f"[{os.path.basename(file).strip('[]')}]" if symbol == "[unknown]" else symbol
