"""What an instance used of the machine in one cell, over all its starts."""

from runner.process.process import Process
from runner.process.tree import ProcessTable, Tree


class Usage:
    """Peak memory is the most seen in all its processes together, or the kernel's record for one if that is more."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._earlier_cpu_s = self._cpu_s = self._offset_s = 0.0
        self._peak_bytes = 0
        self._seen_to_the_end = False

    def follow(self, process: Process) -> None:
        self.sample()
        self._earlier_cpu_s += self._cpu_s
        self._process, self._cpu_s, self._seen_to_the_end = process, 0.0, False

    def sample(self, table: ProcessTable | None = None, *, last: bool = False) -> None:
        process = self._process
        if process and not process.gone.done():
            tree = Tree.below(process.keeper, table)
            self._cpu_s = max(self._cpu_s, tree.cpu_s)
            self._peak_bytes = max(self._peak_bytes, tree.peak_bytes())
            self._seen_to_the_end = self._seen_to_the_end or last
        elif process:
            self._cpu_s = max(self._cpu_s, process.total_cpu_s or 0.0)
            if process.exit and not self._seen_to_the_end:
                self._peak_bytes = max(self._peak_bytes, process.exit.max_rss_bytes)

    def restart_count(self) -> None:
        """A new cell begins while the instance goes on."""
        self.sample()
        self._offset_s, self._peak_bytes = self._earlier_cpu_s + self._cpu_s, 0
        if self._process and not self._process.gone.done():
            Tree.below(self._process.keeper).reset_peaks()

    def figures(self) -> dict[str, float]:
        self.sample()
        cpu_s = self._earlier_cpu_s + self._cpu_s - self._offset_s
        return {"cpu_s": round(max(cpu_s, 0.0), 3), "max_rss_bytes": self._peak_bytes}
