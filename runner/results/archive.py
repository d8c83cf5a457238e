"""Many stored runs, found in the folders that a user names. Each counts once, and one bad folder stops nothing."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from runner.results.records import Results
from runner.results.stored import read_stored
from runner.spec.problems import BadInput

_RUN_FILES = ("events.jsonl", "results.json")
_LEFTOVERS = ("results.md", "report.html", "junit.xml", "cells")


@dataclass(frozen=True)
class ArchivedRun:
    path: Path
    results: Results
    started: datetime

    @property
    def origin(self) -> str:
        """The id of the run that took the measurements. A folder that `runner judge` wrote has another itself."""
        return self.results.judged[0]["run"] if self.results.judged else self.results.id


@dataclass(frozen=True)
class Skipped:
    path: Path
    reason: str


@dataclass
class Archive:
    """`runs` are in the order in which they began. `copies` are folders whose run another folder stands for."""

    runs: list[ArchivedRun] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    copies: list[Path] = field(default_factory=list)


def read_archive(paths: Sequence[Path], out: Path | None = None) -> Archive:
    """`out` is where the page goes. It may lie among the runs, and is no failed one."""
    archive = Archive()
    by_id: dict[str, list[ArchivedRun]] = {}
    seen: set[str] = set()
    for path in paths:
        for found in _search(path, seen, out):
            run = _read(found) if isinstance(found, Path) else found
            if isinstance(run, Skipped):
                archive.skipped.append(run)
            else:
                by_id.setdefault(run.origin, []).append(run)
    for copies in by_id.values():
        kept = max(copies, key=_completeness)
        archive.runs.append(kept)
        archive.copies += [run.path for run in copies if run is not kept]
    archive.runs.sort(key=lambda run: (run.started, _in_counting_order(run.path)))
    return archive


def _search(path: Path, seen: set[str], out: Path | None) -> list[Path | Skipped]:
    """The runs at or under `path`. A folder without any is named once, as a whole."""
    real = os.path.realpath(path)
    if real in seen:
        return []
    seen.add(real)
    if not os.path.isdir(path):
        return [path.parent if path.name == "events.jsonl" and os.path.isfile(path) else path]
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        return [Skipped(path, f"cannot read {path}: {error.strerror}")]
    if any(name in names for name in _RUN_FILES):
        return [path]
    if any(name in names for name in _LEFTOVERS):
        return [Skipped(path, f"{path} has neither events.jsonl nor results.json")]
    folders = list(_subfolders(path, names))
    found = [each for folder in folders for each in _search(folder, seen, out)]
    if folders and not all(isinstance(each, Skipped) and each.reason == _no_run(each.path) for each in found):
        return found
    is_ours = "trend.html" in names or (out is not None and real == os.path.realpath(out))
    return [] if is_ours or (folders and not found) else [Skipped(path, _no_run(path))]


def _no_run(path: Path) -> str:
    return f"{path} holds no run"


def _subfolders(path: Path, names: Sequence[str]) -> Iterator[Path]:
    """Hidden ones, such as .git and the builds' cache, are large and hold no runs."""
    return (path / name for name in names if not name.startswith(".") and os.path.isdir(path / name))


def _read(path: Path) -> ArchivedRun | Skipped:
    try:
        results = read_stored(path)
    except BadInput as error:
        return Skipped(path, str(error))
    if results.status == "running":
        return Skipped(path, f"the run in {path} has not ended")
    try:
        started = datetime.fromisoformat(results.started_at)
        return ArchivedRun(path, results, started.replace(tzinfo=started.tzinfo or UTC).astimezone(UTC))
    except (ValueError, OverflowError):
        return Skipped(path, f"{path} is damaged: its started_at is not a time")


def _completeness(run: ArchivedRun) -> tuple[int, str, int]:
    """Of one run's copies, that which was resumed the furthest, and then that which was judged last."""
    judged = run.results.judged
    ended = sum(cell.status != "interrupted" for cell in run.results.cells)
    return ended, judged[-1]["at"] if judged else "", len(judged)


def _in_counting_order(path: Path) -> str:
    """Start times are whole seconds, so names break ties: run-9 comes before run-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
