"""A run's verdict, from its results and from the way in which it ended."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from runner.results.records import SETUP, Results, RunCause, RunStatus


@dataclass(frozen=True)
class Ending:
    """What the runner knows of a run beside its results. Each is a reason, or None if it did not happen."""

    signal: str | None = None
    unwritten: str | None = None  # the journal could not be written
    refusal: str | None = None  # a resumed run found its builds changed
    setup_failure: str | None = None
    internal_error: str | None = None


class RunVerdict(NamedTuple):
    status: RunStatus
    reason: str | None = None
    cause: RunCause | None = None


def verdict(results: Results, ending: Ending) -> RunVerdict:
    if ending.signal:
        return RunVerdict("interrupted", f"interrupted by {ending.signal}", "signal")
    if ending.unwritten:
        return RunVerdict("failed", ending.unwritten, "journal")
    if ending.refusal:
        return RunVerdict("interrupted", ending.refusal, "builds")
    if ending.setup_failure:
        return RunVerdict("setup_failed", ending.setup_failure, "setup")
    if results.cells and all(cell.setup_failed for cell in results.cells):
        return RunVerdict("setup_failed", results.cells[0].reason, "cell")
    if failure := _failure(results):
        return failure
    if ending.internal_error:
        return RunVerdict("failed", ending.internal_error, "runner")
    if not ran_every_cell(results):
        return RunVerdict("failed", "not every cell was run", "incomplete")
    return RunVerdict("passed")


def without_reports(results: Results, problem: str) -> RunVerdict:
    """The verdict of an ended run whose reports could not be written. A pass that nobody can read is none."""
    status = "failed" if results.status == "passed" else results.status
    return RunVerdict(status, f"{results.reason}; {problem}" if results.reason else problem, "reports")


def status_of_all(statuses: Collection[RunStatus], *, interrupted: bool) -> RunStatus:
    """The verdict of several runs together. It says "no numbers" only when none of them gave any."""
    if interrupted:
        return "interrupted"
    if all(status == "passed" for status in statuses):
        return "passed"
    return "setup_failed" if all(status == "setup_failed" for status in statuses) else "failed"


def was_checked(results: Results) -> bool:
    """Whether any check ran. If none did, a pass says only that the run was measured."""
    return any(check.verdict != "skipped" for check in results.all_checks())


def ran_every_cell(results: Results) -> bool:
    finished = sum(cell.status != "interrupted" for cell in results.cells)
    return finished >= max(sum(row["repetitions"] for row in results.planned), 1)


def _failure(results: Results) -> RunVerdict | None:
    bad = [cell for cell in results.cells if not cell.ok]
    if bad and len(results.cells) > 1:
        reason = f"{len(bad)} of {len(results.cells)} cells did not pass, the first because {bad[0].reason}"
        return RunVerdict("failed", reason, "cell")
    if bad:
        return RunVerdict("failed", bad[0].reason or bad[0].status, "cell")
    if results.teardown and not results.teardown.ok:
        return RunVerdict("failed", f"teardown failed: {results.teardown.reason}", "teardown")
    for check in results.checks:
        if check.failed:
            return RunVerdict("failed", f"the check `{check.name}` did not pass", "check")
    return _failure_before_resuming(results)


def _failure_before_resuming(results: Results) -> RunVerdict | None:
    """To run something again does not undo its failure. Only a setup may be mended, since it measures nothing."""
    for attempt in results.earlier:
        if attempt.key != SETUP and attempt.own_failure:
            reason = f"before the run was resumed, {attempt.key} failed: {attempt.own_failure}"
            return RunVerdict("failed", reason, "earlier")
    return None
