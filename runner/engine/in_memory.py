"""Running a scenario that a command has built in memory."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from runner.engine.planning.placement import folders_for
from runner.engine.planning.plan import Options, make_plans
from runner.engine.run import run_plan
from runner.engine.running.session import Observer
from runner.engine.running.signals import Interrupts
from runner.results.records import Results
from runner.spec.problems import BadInput, Problem
from runner.spec.scenario import load


def run_document(
    mapping: Mapping[str, Any],
    *,
    out: Path,
    observer: Observer,
    interrupts: Interrupts,
    cluster: str | None = None,
    accepted: Callable[[], None] = lambda: None,
) -> Results:
    """Paths in `mapping` must be absolute. The caller has `interrupts` handled.

    `accepted` is called when the scenario and `out` have been found good, before anything runs.
    """
    with interrupts.temporary_folder() as folder:
        path = folder / "scenario.yaml"
        path.write_text(json.dumps(mapping, indent=1, ensure_ascii=False), encoding="utf-8")
        try:
            (plan,) = make_plans([load(path)], Options(cluster=cluster))
        except BadInput as error:  # a place in a file that the user never saw would only confuse
            raise BadInput([Problem(None, problem.message) for problem in error.problems]) from None
        (run,) = folders_for([plan], out, several=False)
        accepted()
        return run_plan(plan, run, observer, interrupts, resuming=False)
