"""`py-spy`, for Python's own functions."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from runner.process.profilers.base import Profiler
from runner.results.stacks import Stacks

_PROCESS = re.compile(r'process (\d+):"')


class PySpy(Profiler):
    name = "py-spy"
    to_install = "pip install py-spy"
    to_permit = "run as root, or set the sysctl kernel.yama.ptrace_scope to 0; a container needs SYS_PTRACE"
    when_empty = "it was idle or is not Python, or the step was too short"
    sampling = "Sampling process"
    misses_latecomers = True

    def to_try(self, pid: int, data: Path) -> list[str]:
        return ["dump", "--nonblocking", f"--pid={pid}"]

    def to_record(self, keeper: int, members: Sequence[int], data: Path) -> list[str]:
        return [*self.to_record_one(keeper, data), "--subprocesses"]

    def to_record_one(self, pid: int, data: Path) -> list[str]:
        # Without --nonblocking it stops the program for each sample, which a load would report as latency.
        how = ["--nonblocking", "--function", f"--rate={self.rate}"]
        # Its `raw` format quotes no command line, so one with a semicolon or a line break could not be read back.
        return ["record", *how, "--format=speedscope", f"--output={data}", f"--pid={pid}"]

    def read(self, path: Path, pid: int) -> dict[int, Stacks]:
        """A stack starts with a frame for each process from the keeper down. Those are dropped: they hold arguments."""
        document = json.loads(path.read_text(encoding="utf-8", errors="replace"))
        frames = document["shared"]["frames"]
        pids = {n: int(found[1]) for n, frame in enumerate(frames) if (found := _PROCESS.match(frame["name"]))}
        names = [f"{frame['name']} ({frame['file']}:{frame['line']})" for frame in frames]
        seen = Counter(tuple(sample) for thread in document["profiles"] for sample in thread["samples"])
        stacks: dict[int, Stacks] = defaultdict(Stacks)
        for sample, count in seen.items():
            functions = tuple(names[n] for n in sample if n not in pids)
            if functions:
                stacks[next((pids[n] for n in reversed(sample) if n in pids), pid)][functions] += count
        return stacks
