"""From a stored run to a new run folder, with nothing started."""

import json
import shutil
import uuid
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from runner.engine.planning.placement import require_unused
from runner.engine.publishing import Publisher
from runner.engine.rejudging.attempts import StoredJournal
from runner.engine.rejudging.cells import judge_cell, withhold
from runner.engine.rejudging.limits import Changes, changes_to, thresholds_read, unknown_uses
from runner.engine.rejudging.questions import Questions, ask
from runner.engine.rejudging.rows import judge_rows, written
from runner.expr import bare
from runner.judging.verdict import Ending, RunVerdict, verdict, without_reports
from runner.masking.secrets import MASK, current_secrets
from runner.results.folder import RunFolder
from runner.results.history import Event
from runner.results.judged import Judgment
from runner.results.records import Results
from runner.results.secrets import Data, plain
from runner.results.stored import BASELINE, read_baseline
from runner.spec.problems import BadInput

_COPIED = ("cells", "template", BASELINE)  # the rest is written anew from the journal
_SCRATCH = ("scratch", "services")
_FROM_RECORDS = ("cell", "teardown", "check", "earlier", "incomplete")  # the causes that `verdict` finds by itself


def judge_run(
    source: RunFolder, named: str, target: RunFolder, thresholds: Mapping[str, str], questions: Questions
) -> Results:
    """`named` is the source as the user named it. Nothing is written if BadInput is raised."""
    history = source.read()
    before = history.results
    if before.status == "running":
        raise BadInput(f"a runner is still at work in {source.path}: wait for it to end")
    if target.path.resolve().is_relative_to(source.path.resolve()):
        raise BadInput(f"{source.path} is left untouched, so --out must be a folder outside it")
    require_unused(target.path, resumable=False)
    changes = changes_to(before, thresholds)
    journal = StoredJournal(source)
    judgment = _begin(journal, before, named, changes, questions)
    _judge_cells(journal, changes)
    ask(questions, journal, source.path)
    if journal.across:
        baseline = read_baseline(before, source)
        judge_rows(journal.across.event, before, journal.results(), changes, baseline, history.identity.get("only"))
    judgment["changed_checks"] = _changed_checks(before, journal.results())
    if unknown := unknown_uses(before, changes):
        across = journal.across or journal.add("judged", checks=[], comparisons=[])
        across.event["checks"] += map(written, unknown)
    _end(journal, before, _verdict(journal, before))
    _copy(source, target)
    return _publish(journal, target)


def _begin(journal: StoredJournal, before: Results, named: str, changes: Changes, questions: Questions) -> Judgment:
    thresholds = changes.applied_to(before.thresholds)
    questions.parsed()
    for name, source in questions.records.items():
        for read in thresholds_read([bare(source)], thresholds):
            if "used_at" in thresholds[read]:
                thresholds[read]["used_at"] = [*thresholds[read]["used_at"], f"--record {name}"]
    for read in thresholds_read(map(bare, questions.asserts), thresholds):
        thresholds[read]["read"] = True
    judgment: Judgment = {
        "run": before.id,
        "folder": named,
        "status": before.status,
        "at": datetime.now(UTC).isoformat(timespec="seconds"),
        "thresholds": {
            name: {"before": before.thresholds[name]["value"], "after": changes.values.get(name, MASK)}
            for name in changes.names
        },
        "asserts": plain(Data(questions.asserts), current_secrets()),
        "records": {name: current_secrets().mask(source) for name, source in questions.records.items()},
        "changed_checks": 0,
    }
    journal.entries[0].event |= {"id": str(uuid.uuid4()), "thresholds": thresholds}
    journal.entries[0].event["judged"] = [*before.judged, judgment]
    for entry in journal.entries:
        # What the run left behind is its own to remove, and only once.
        entry.dropped = entry.event["event"] in ("deferred", "defer_done")
    known = journal.results().warnings
    for text in before.warnings:
        if text not in known:  # reading the folder found it
            journal.add("warning", text=text)
    return judgment


def _judge_cells(journal: StoredJournal, changes: Changes) -> None:
    for attempt in journal.attempts:
        judge_cell(attempt, changes)
    for attempt, setup in journal.with_setups():
        if setup and setup.status in ("failed", "invalid"):
            withhold(attempt, setup)


def _changed_checks(before: Results, after: Results) -> int:
    """The checks of a cell keep their places, and those of the run their names."""
    count = sum(
        old.verdict != new.verdict
        for was, now in zip(before.cells, after.cells, strict=True)
        for old, new in zip(was.checks, now.checks, strict=False)
    )
    earlier, later = (Counter((check.name, check.verdict) for check in each.checks) for each in (before, after))
    return count + (earlier - later).total()


def _verdict(journal: StoredJournal, before: Results) -> RunVerdict:
    """A run that was broken off or never got going stays so, as does a failure that its records do not explain."""
    stood = RunVerdict(before.status, before.reason, before.cause)
    if not journal.end or before.status in ("interrupted", "setup_failed"):
        return stood
    internal_error = journal.end.event.get("internal_error")
    if before.status == "failed" and before.cause not in _FROM_RECORDS:
        is_explained = (
            before.cause is None and verdict(before, Ending()).status == "failed"
        )  # an older run has no cause
        if not is_explained:
            return stood
    after = journal.results()
    setup_failure = f"setup failed: {after.setup.reason}" if after.setup and not after.setup.ok else None
    return verdict(after, Ending(setup_failure=setup_failure, internal_error=internal_error))


def _end(journal: StoredJournal, before: Results, found: RunVerdict) -> None:
    earlier: Event = journal.end.event if journal.end else {}
    if journal.end:
        journal.end.dropped = True
    kept = {key: value for key, value in earlier.items() if key not in ("event", "time")}
    journal.end = journal.add("run_ended", **kept | found._asdict() | {"elapsed_s": before.elapsed_s})


def _copy(source: RunFolder, target: RunFolder) -> None:
    def left_out(folder: str, names: list[str]) -> list[str]:
        """A cell's working folders may hold whole databases, and no report reads them."""
        paths = [Path(folder, name) for name in names]
        depth = len(Path(folder).relative_to(source.path).parts)
        is_cell = depth == 2 or (depth == 3 and Path(folder).parent.name.startswith("earlier-"))
        return [p.name for p in paths if not (p.is_file() or p.is_dir()) or (is_cell and p.name in _SCRATCH)]

    try:
        target.path.mkdir(parents=True, exist_ok=True)
        for name in _COPIED:
            if (source.path / name).is_dir():
                shutil.copytree(source.path / name, target.path / name, True, left_out, dirs_exist_ok=True)
            elif (source.path / name).is_file():
                shutil.copyfile(source.path / name, target.path / name)
    except OSError as error:
        shutil.rmtree(target.path / "cells", ignore_errors=True)
        raise BadInput(f"cannot copy the run to {target.path}: {error.strerror or error}") from None


def _publish(journal: StoredJournal, target: RunFolder) -> Results:
    results = _write(journal, target)
    if problem := Publisher(target, results).everything():
        _end(journal, results, without_reports(results, problem))
        results = _write(journal, target)
        Publisher(target, results).results_only()
    return results


def _write(journal: StoredJournal, target: RunFolder) -> Results:
    target.write(target.journal.name, "".join(json.dumps(event) + "\n" for event in journal.events()))
    return target.read().results
