"""A process and its descendants at one moment: who they are, and what they use."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.process.keeper import descendants, process_table

ProcessTable = dict[int, list[bytes]]


@dataclass(frozen=True)
class Member:
    pid: int
    group: int
    cpu_s: float  # with that of the children it has reaped
    rss_bytes: int

    @classmethod
    def of(cls, pid: int, fields: list[bytes]) -> "Member":
        cpu_s = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
        return cls(pid, int(fields[2]), cpu_s, int(fields[21]) * os.sysconf("SC_PAGE_SIZE"))


@dataclass(frozen=True)
class Tree:
    members: list[Member]
    reaped_cpu_s: float = 0.0

    @classmethod
    def below(cls, keeper: int, table: ProcessTable | None = None) -> "Tree":
        """A command's tree. The keeper is no part of it, but holds the CPU time of those that it has reaped."""
        table = table or process_table()
        reaped = sum(map(int, table.get(keeper, [])[13:15])) / os.sysconf("SC_CLK_TCK")
        return cls([Member.of(pid, table[pid]) for pid in descendants(keeper, table)], reaped)

    @classmethod
    def at(cls, pid: int) -> "Tree":
        """Any process, first, and its descendants. Empty if it has exited."""
        table = process_table()
        if pid not in table or table[pid][0] == b"Z":
            return cls([])
        return cls([Member.of(each, table[each]) for each in (pid, *descendants(pid, table))])

    @property
    def cpu_s(self) -> float:
        return round(self.reaped_cpu_s + sum(member.cpu_s for member in self.members), 6)

    @property
    def rss_bytes(self) -> int:
        return sum(member.rss_bytes for member in self.members)

    @property
    def stopped(self) -> bool:
        """Each thread stops by itself, and a process shows only the state of its first."""
        for member in self.members:
            with suppress(OSError):
                for stat in Path(f"/proc/{member.pid}/task").glob("*/stat"):
                    if stat.read_bytes().rpartition(b") ")[2][:1] not in b"TtZX":
                        return False
        return True

    def peak_bytes(self) -> int:
        """The most that the tree is known to have held: its sum now, or the kernel's record for one member."""
        peaks = [self.rss_bytes]
        for member in self.members:
            with suppress(OSError):
                status = Path(f"/proc/{member.pid}/status").read_bytes()
                peaks += [int(kib) * 1024 for kib in re.findall(rb"VmHWM:\s*(\d+)", status)]
        return max(peaks)

    def reset_peaks(self) -> None:
        for member in self.members:
            with suppress(OSError):
                Path(f"/proc/{member.pid}/clear_refs").write_text("5")
