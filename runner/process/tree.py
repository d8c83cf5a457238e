"""A process and its descendants at one moment: who they are, and what they use."""

from __future__ import annotations

import os
import re
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.process.keeper import (
    CAUGHT_SIGNALS,
    GROUP,
    IGNORED_SIGNALS,
    OWN_TICKS,
    PARENT,
    REAPED_TICKS,
    RSS_PAGES,
    STATE,
    descendants,
    process_table,
)
from runner.process.keeper import ProcessTable as ProcessTable

_FLAGS, _PF_EXITING = 6, 4
REAPING_S = 0.1  # how long a reading waits for a process that has exited to be reaped


@dataclass(frozen=True)
class TreeMember:
    pid: int
    parent: int
    group: int
    busy: bool
    cpu_s: float  # with that of the children it has reaped
    rss_bytes: int
    ignored: int  # a bit for each signal
    caught: int

    @classmethod
    def of(cls, pid: int, fields: list[bytes]) -> TreeMember:
        return cls(
            pid,
            parent=int(fields[PARENT]),
            group=int(fields[GROUP]),
            busy=fields[STATE] in (b"R", b"D"),
            cpu_s=_seconds(fields[OWN_TICKS] + fields[REAPED_TICKS]),
            rss_bytes=int(fields[RSS_PAGES]) * os.sysconf("SC_PAGE_SIZE"),
            ignored=int(fields[IGNORED_SIGNALS]),
            caught=int(fields[CAUGHT_SIGNALS]),
        )

    @property
    def name(self) -> str:
        with suppress(OSError):
            return os.fsdecode(Path(f"/proc/{self.pid}/comm").read_bytes()).strip()
        return ""

    @property
    def ignores_children(self) -> bool:
        return bool(self.ignored & 1 << (signal.SIGCHLD - 1))

    def catches(self, number: int) -> bool:
        return bool(self.caught & 1 << (number - 1))

    def proportional_bytes(self) -> int:
        """Its PSS, in which a shared page is divided among those that hold it."""
        try:
            return _size(Path(f"/proc/{self.pid}/smaps_rollup"), b"Pss")
        except PermissionError:  # of another user's process, the kernel tells only the resident size
            return self.rss_bytes
        except OSError:
            return 0

    @property
    def hides_memory(self) -> bool:
        try:
            os.close(os.open(f"/proc/{self.pid}/smaps_rollup", os.O_RDONLY))
        except OSError as error:
            return isinstance(error, PermissionError)
        return False

    def peak_bytes(self) -> int:
        with suppress(OSError):
            return _size(Path(f"/proc/{self.pid}/status"), b"VmHWM")
        return 0


@dataclass(frozen=True)
class TreeReading:
    """What a tree uses at one moment. None is what cannot be known."""

    processes: int
    cpu_s: float
    memory_bytes: int
    pss_bytes: int | None
    read_bytes: int | None
    written_bytes: int | None


def has_exited(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    return True


def is_exiting(pid: int) -> bool:
    """True from the start of its exit, which is before `has_exited`."""
    with suppress(OSError):
        return bool(int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[_FLAGS]) & _PF_EXITING)
    return True


def _storage_bytes(task: int | str) -> tuple[int, int]:
    """Read and written. A process's figures include those of the children that it has reaped; a thread's do not."""
    counts = dict(line.split(b": ") for line in Path(f"/proc/{task}/io").read_bytes().splitlines())
    return int(counts[b"read_bytes"]), int(counts[b"write_bytes"])


def _seconds(ticks: list[bytes]) -> float:
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _size(path: Path, field: bytes) -> int:
    found = re.search(rb"^%b:\s*(\d+) kB" % field, path.read_bytes(), re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


@dataclass(frozen=True)
class Tree:
    members: list[TreeMember]
    reaped_cpu_s: float = 0.0
    keeper: int | None = None

    @classmethod
    def below(cls, keeper: int, table: ProcessTable | None = None) -> Tree:
        """A command's tree. The keeper is no part of it, but holds the CPU time of those that it has reaped."""
        table = table or process_table()
        reaped = _seconds(table.get(keeper, [])[REAPED_TICKS])
        return cls([TreeMember.of(pid, table[pid]) for pid in descendants(keeper, table)], reaped, keeper)

    @classmethod
    def at(cls, pid: int, table: ProcessTable | None = None) -> Tree:
        """Any process, first, and its descendants. Empty if it has exited."""
        table = table or process_table()
        if pid not in table or table[pid][STATE] == b"Z":
            return cls([])
        return cls([TreeMember.of(each, table[each]) for each in (pid, *descendants(pid, table))])

    @property
    def cpu_s(self) -> float:
        return round(self.reaped_cpu_s + sum(member.cpu_s for member in self.members), 6)

    def reading(self) -> TreeReading:
        memory = self.memory_bytes()
        pss = None if any(member.hides_memory for member in self.members) else memory
        read, written = self.storage_bytes() or (None, None)
        return TreeReading(len(self.members), self.cpu_s, memory, pss, read, written)

    def storage_bytes(self) -> tuple[int, int] | None:
        """Read and written, also by those that have exited. None if a part of that is hidden or lost."""
        if any(member.ignores_children for member in self.members):  # the kernel then drops a child's figures
            return None
        pids = [*filter(None, [self.keeper]), *(member.pid for member in self.members)]
        root, deadline = pids[:1], time.monotonic() + REAPING_S
        while pids and pids[:1] == root:
            counts = []
            try:
                for pid in pids:  # parents first, so that one which is reaped meanwhile is never counted twice
                    counts.append(_storage_bytes(pid))
                    if pid == self.keeper:
                        read, written = _storage_bytes(f"{pid}/task/{pid}")
                        counts.append((-read, -written))
                return sum(read for read, _ in counts), sum(written for _, written in counts)
            except PermissionError:  # only root may read one that has exited, until its parent has its figures
                if not is_exiting(pid) or time.monotonic() > deadline:
                    return None
                time.sleep(0.002)
            except (FileNotFoundError, ProcessLookupError):  # its parent has them now, and is read again
                pids.remove(pid)
        return None

    def memory_bytes(self, floor: int = 0) -> int:
        """What its processes hold together, with a page that they share counted once; or `floor`, if that is more."""
        total = sum(member.proportional_bytes() for member in self.members)
        if total > floor and len(self.members) > 1:
            # One that exits after it was read leaves its share to those that are read later, so it counts twice.
            total = min(total, sum(member.proportional_bytes() for member in self.members))
        return max(total, floor)

    @property
    def stopped(self) -> bool:
        """Each thread stops by itself, and a process shows only the state of its first."""
        for member in self.members:
            with suppress(OSError):
                for stat in Path(f"/proc/{member.pid}/task").glob("*/stat"):
                    if stat.read_bytes().rpartition(b") ")[2][:1] not in b"TtZX":
                        return False
        return True

    def peak_bytes(self, known: int = 0) -> int:
        """The most that it is known to have held: `known`, its memory now, or the kernel's record for one member."""
        peak = max([known, *(member.peak_bytes() for member in self.members)])
        # Reading PSS walks every page table. It is never above the resident size, which is free to read.
        if sum(member.rss_bytes for member in self.members) <= peak:
            return peak
        return self.memory_bytes(floor=peak)

    def reset_peaks(self) -> None:
        for member in self.members:
            with suppress(OSError):
                Path(f"/proc/{member.pid}/clear_refs").write_text("5")
