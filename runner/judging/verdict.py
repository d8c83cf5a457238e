"""A run's verdict, from its results and from the way in which it ended."""

from dataclasses import dataclass

from runner.results.records import SETUP, Results, RunStatus


@dataclass(frozen=True)
class Ending:
    """What the runner knows of a run beside its results. Each is a reason, or None if it did not happen."""

    signal: str | None = None
    unwritten: str | None = None  # the journal could not be written
    refusal: str | None = None  # a resumed run found its builds changed
    setup_failure: str | None = None
    own_failure: str | None = None


def verdict(results: Results, ending: Ending) -> tuple[RunStatus, str | None]:
    if ending.signal:
        return "interrupted", f"interrupted by {ending.signal}"
    if ending.unwritten:
        return "failed", ending.unwritten
    if ending.refusal:
        return "interrupted", ending.refusal
    if ending.setup_failure:
        return "setup_failed", ending.setup_failure
    if results.cells and all(cell.setup_failed for cell in results.cells):
        return "setup_failed", results.cells[0].reason
    if reason := _failure(results) or ending.own_failure:
        return "failed", reason
    if not ran_every_cell(results):
        return "failed", "not every cell was run"
    return "passed", None


def ran_every_cell(results: Results) -> bool:
    finished = sum(cell.status != "interrupted" for cell in results.cells)
    return finished >= max(sum(row["repetitions"] for row in results.planned), 1)


def _failure(results: Results) -> str | None:
    bad = [cell for cell in results.cells if not cell.ok]
    if bad and len(results.cells) > 1:
        return f"{len(bad)} of {len(results.cells)} cells did not pass, the first because {bad[0].reason}"
    if bad:
        return bad[0].reason or bad[0].status
    if results.teardown and not results.teardown.ok:
        return f"teardown failed: {results.teardown.reason}"
    for check in results.checks:
        if check.failed:
            return f"the check `{check.name}` did not pass"
    return _failure_before_resuming(results)


def _failure_before_resuming(results: Results) -> str | None:
    """To run something again does not undo its failure. Only a setup may be mended, since it measures nothing."""
    for attempt in results.earlier:
        if attempt.key != SETUP and attempt.own_failure:
            return f"before the run was resumed, {attempt.key} failed: {attempt.own_failure}"
    return None
