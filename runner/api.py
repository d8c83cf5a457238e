"""Running a scenario and reading a run folder from Python."""

import logging
import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.results.records import Results
from runner.spec.problems import BadInput


@dataclass
class Run(Results):
    """The fields of results.json, and the folder that holds it."""

    folder: Path = Path()

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def summary(self) -> str:
        """What `runner run` prints at its end."""
        from runner.report.formats.summary import summary
        from runner.results.folder import RunFolder

        folder = RunFolder(self.folder)
        return summary(folder.read().results, folder)


def run(
    scenario: str | os.PathLike[str],
    params: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    reps: int | None = None,
    only: Mapping[str, str | Sequence[Any]] | None = None,
    cluster: str | None = None,
    seed: int | None = None,
) -> Run:
    """Run one scenario, given by its path or bundled name, and print nothing.

    A failed run is returned, not raised: look at `passed`. BadInput is raised where `runner run` exits with 2.
    A file that is passed over in a folder is a warning of the logger `runner`.
    A signal ends the run in good order, and is then passed on to the calling program.
    """
    from concurrent.futures import ThreadPoolExecutor

    from runner.engine.planning.placement import folders_for
    from runner.engine.planning.plan import Options, make_plans
    from runner.engine.run import run_plan
    from runner.engine.running.session import Observer
    from runner.engine.running.signals import Interrupts
    from runner.expr import to_text
    from runner.spec.finding import candidates, find, passed_over
    from runner.spec.scenario import load

    first, *others = find(os.fspath(scenario))
    if others:
        raise BadInput(f"{os.fspath(scenario)} holds {len(others) + 1} scenarios: run one at a time, such as {first}")
    if reps is not None and reps < 1:
        raise BadInput(f"reps must be at least 1, not {reps}")
    if seed is not None and (type(seed) is not int or seed < 0):
        raise BadInput(f"seed must be a whole number of at least 0, not {seed!r}")
    wanted = {
        axis: [to_text(value) for value in (values if isinstance(values, list | tuple) else [values])]
        for axis, values in (only or {}).items()
    }
    document = load(first)
    for line in passed_over(candidates(os.fspath(scenario)), document.files):
        logging.getLogger("runner").warning(line)
    (plan,) = make_plans([document], Options(params or {}, wanted, reps, cluster, seed))
    (folder,) = folders_for([plan], None if out is None else Path(out), several=False)
    interrupts = Interrupts()
    with interrupts.handled(), ThreadPoolExecutor(1) as thread:  # the caller may have an event loop running
        results = thread.submit(run_plan, plan, folder, Observer(), interrupts, resuming=False).result()
    if interrupts.received:
        signal.raise_signal(interrupts.received)
    return _opened(results, folder.path)


def load_results(folder: str | os.PathLike[str]) -> Run:
    """A run folder's results, also those of a run that crashed or is still going."""
    from runner.results.folder import RunFolder

    found = RunFolder.at(Path(folder))
    return _opened(found.read().results, found.path)


def _opened(results: Results, folder: Path) -> Run:
    from runner.load.control.stored_summaries import restore_summaries

    restore_summaries([cell.steps for cell in results.cells], folder)
    return Run(**vars(results), folder=folder)
