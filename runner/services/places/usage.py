"""What an instance used of the machine in one cell, over all its starts."""

from __future__ import annotations

import asyncio

from runner.process.process import Local
from runner.process.tree import ProcessTable, Tree, TreeMember


class InstanceUsage:
    """Peak memory is the most seen in all its processes together, or the kernel's record for one if that is more."""

    def __init__(self) -> None:
        self._process: Local | None = None
        self._earlier_cpu_s = self._cpu_s = self._offset_s = 0.0
        self._unawaited: list[TreeMember] = []  # children whose CPU time the kernel will hand to no one
        self._dropped_cpu_s = 0.0
        self._peak_bytes = 0
        self._seen_to_the_end = False
        self._cells = 0

    def follow(self, process: Local) -> None:
        self.sample()
        self._earlier_cpu_s += self._cpu_s
        self._process, self._cpu_s, self._seen_to_the_end = process, 0.0, False
        self._unawaited, self._dropped_cpu_s = [], 0.0

    def sample(self, table: ProcessTable | None = None, *, last: bool = False) -> None:
        process = self._process
        if process and not process.gone.done():
            tree = process.tree(table)
            self._count_cpu(tree)
            self._peak_bytes = tree.peak_bytes(self._peak_bytes)
            self._seen_to_the_end = self._seen_to_the_end or last
        elif process:
            self._cpu_s = max(self._cpu_s, (process.total_cpu_s or 0.0) + self._dropped_cpu_s)
            if process.exit and not self._seen_to_the_end:
                self._peak_bytes = max(self._peak_bytes, process.exit.max_rss_bytes)

    async def sample_aside(self, table: ProcessTable) -> None:
        """As `sample`, but memory is read in a thread: that takes long for large processes, and steps must go on."""
        if self._process and not self._process.gone.done():
            tree, cells = self._process.tree(table), self._cells
            self._count_cpu(tree)
            peak_bytes = await asyncio.to_thread(tree.peak_bytes, self._peak_bytes)
            if cells == self._cells:
                self._peak_bytes = max(self._peak_bytes, peak_bytes)

    def restart_count(self) -> None:
        """A new cell begins while the instance goes on."""
        self.sample()
        self._cells += 1
        self._offset_s, self._peak_bytes = self._earlier_cpu_s + self._cpu_s, 0
        if self._process and not self._process.gone.done():
            self._process.tree().reset_peaks()
        else:
            self._seen_to_the_end = True  # its peak belongs to the cell in which it ran

    def figures(self) -> dict[str, float]:
        self.sample()
        cpu_s = self._earlier_cpu_s + self._cpu_s - self._offset_s
        return {"cpu_s": round(max(cpu_s, 0.0), 3), "max_rss_bytes": self._peak_bytes}

    def _count_cpu(self, tree: Tree) -> None:
        """The time of a child whose parent ignores SIGCHLD vanishes with it, so what was last seen of it is kept."""
        members = {member.pid: member for member in tree.members}
        ignoring = {member.pid for member in tree.members if member.ignores_children}
        for child in self._unawaited:
            if child.pid not in members and child.parent in ignoring:
                self._dropped_cpu_s += child.cpu_s
        self._unawaited = [member for member in tree.members if member.parent in ignoring]
        self._cpu_s = max(self._cpu_s, tree.cpu_s + self._dropped_cpu_s)
