"""Writing results.json and the reports: during a run on a throttle, and in full at its end."""

import time
from contextlib import suppress

from runner.engine.running.cell import trouble_of
from runner.report.write import write
from runner.results.folder import RunFolder
from runner.results.records import Results
from runner.spec.problems import BadInput

_LEAST_INTERVAL_S = 5.0
_WORK_PER_WRITE = 50  # rewriting grows with the run, so it may take only this small a share of the time


class Publisher:
    def __init__(self, folder: RunFolder, results: Results) -> None:
        self._folder, self._results = folder, results
        self._due = time.monotonic() + _LEAST_INTERVAL_S

    def now_and_then(self) -> None:
        start = time.monotonic()
        if start >= self._due:
            self.everything(plots=False)  # what fails here fails again at the end, and is reported then
            self._due = time.monotonic() + max(_LEAST_INTERVAL_S, (time.monotonic() - start) * _WORK_PER_WRITE)

    def everything(self, *, plots: bool = True) -> str | None:
        """Write it all, or say why not."""
        try:
            self._folder.write_results(self._results)
            write(self._results, self._folder, plots=plots)
        except Exception as error:
            reason = str(error) if isinstance(error, BadInput) else trouble_of(error).reason
            return f"the reports could not be written ({reason}); `runner report` tries again"
        return None

    def results_only(self) -> None:
        with suppress(OSError):
            self._folder.write_results(self._results)
