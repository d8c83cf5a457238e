"""A value from the run folder, as an expression would have read it in the run.

What the folder does not hold truly is marked as secret. The reader then knows that an expression touched it, even if
`default` or `is defined` carried the expression past it.
"""

import json
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from runner.expr import Missing
from runner.expr.bounds import Side, bounded
from runner.expr.marks import Mark, Marked
from runner.expr.summaries import Summary
from runner.expr.values import Partial, is_number
from runner.load.control.stored_summaries import restore_summaries
from runner.masking.secrets import CUT, MASK
from runner.results.evidence import lost_percentile
from runner.results.migration import guessed_bound
from runner.results.rows import read_rows
from runner.results.step_result import COMMON_KEYS

NOT_STORED = Marked(Missing("the run did not store it"), Mark.SECRET)

_STAND_IN = re.compile(r"<\d+ bytes>|<a number of [\d,]+ bits>")


def step_result(name: str, steps: Mapping[str, Mapping[str, object]], folder: Path, *, has_lets: bool) -> object:
    """One of a cell's `steps`, with its bulk data, and each load's percentiles and seconds."""
    whole = _with_bounds(_with_files(steps[name], folder), steps, is_kept=has_lets)
    _restore_loads(whole, folder)
    return readable(whole)


def readable(stored: object) -> object:
    """For a scope, or a key of a MarkedDict."""
    if isinstance(stored, str):
        return NOT_STORED if MASK in stored or stored == CUT or _STAND_IN.fullmatch(stored) else stored
    if isinstance(stored, list):
        items = [readable(item) for item in stored]
        return NOT_STORED if any(isinstance(item, Marked) for item in items) else items
    if not isinstance(stored, dict):
        return stored
    if isinstance(stored, Summary) or _was_summary(stored):
        return Summary(stored, partial(_percentile, stored))
    if any(MASK in key for key in stored):
        return NOT_STORED
    found = mapping({key: readable(item) for key, item in stored.items()})
    if _is_step(stored) and stored["status"] != "ok":
        found.lacking = "the step did not run" if stored["status"] == "skipped" else "the step did not finish"
    elif stored.keys() == set(COMMON_KEYS):  # all that is written of a secret step
        found.marks = Mark.SECRET
    if "hlog" in stored and "histograms" not in stored:  # an older run's load: a key that it lacks was not stored
        found.marks = Mark.SECRET
    if _is_step(stored) and stored.get("profiled") is True:
        found.marks_by_key = {key: marks | Mark.PROFILED for key, marks in found.marks_by_key.items()}
    return found


def _was_summary(stored: Mapping[str, object]) -> bool:
    """An older run lists fewer percentiles."""
    return {"p50", "p99", "max"} <= stored.keys() and all(each is None or is_number(each) for each in stored.values())


def _percentile(summary: Mapping[str, object], percent: Fraction) -> object:
    """Only a load's own summaries have their buckets in the folder, and not in an older run."""
    found = summary.percentile(percent) if isinstance(summary, Summary) else None
    return lost_percentile() if found is None and summary["p50"] is not None else found


def profiled(value: object, is_profiled: bool) -> object:
    return Marked(value, Mark.PROFILED) if is_profiled and not isinstance(value, Marked) else value


def mapping(items: Mapping[str, object]) -> Partial:
    found = Partial()
    for key, item in items.items():
        found.put(key, *((item.value, item.marks) if isinstance(item, Marked) else (item, Mark.NONE)))
    return found


def _is_step(stored: Mapping[str, object]) -> bool:
    return "status" in stored and "elapsed_s" in stored


def _with_files(stored: Any, folder: Path) -> Any:
    if isinstance(stored, list):
        return [_with_files(item, folder) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if stored.keys() not in ({"file", "count"}, {"file", "bytes"}) or not str(stored["file"]).startswith("cells/"):
        return {key: _with_files(item, folder) for key, item in stored.items()}
    if not (path := _file(stored["file"], folder)):
        return NOT_STORED
    try:
        if "bytes" in stored:
            return _with_files(json.loads(path.read_bytes()), folder)
        rows = list(read_rows(path))
    except (OSError, ValueError):
        return NOT_STORED
    return rows if len(rows) == stored["count"] else NOT_STORED


def _file(link: str, folder: Path) -> Path | None:
    path = folder / link
    return path if ".." not in Path(link).parts and link.startswith("cells/") and path.is_file() else None


def _restore_loads(stored: Any, folder: Path) -> None:
    if isinstance(stored, dict) and "hlog" in stored and isinstance(link := stored.get("histograms"), str):
        from runner.load.control.stretches import LoggedSeconds  # it needs numpy

        if path := _file(link, folder):
            restore_summaries(stored, folder)
            stored["histograms"] = LoggedSeconds.of(link, path, stored["window"]["start_s"], stored["duration_s"])
        else:
            stored["histograms"] = NOT_STORED
    if isinstance(stored, dict | list):
        for part in stored.values() if isinstance(stored, dict) else stored:
            _restore_loads(part, folder)


def _with_bounds(stored: Any, steps: Mapping[str, Mapping[str, object]], *, is_kept: bool) -> Any:
    """A search that the server did not limit found only a bound, and JSON has no way to say so.

    A `let` within a call or a loop `is_kept` as a plain number too, and counts as that bound if it equals it.
    """
    if isinstance(stored, list):
        return [_with_bounds(item, steps, is_kept=is_kept) for item in stored]
    if not isinstance(stored, dict):
        side = guessed_bound(stored, steps) if is_kept and is_number(stored) else None
        return bounded(stored, [side])
    if "hlog" in stored or "limited_by" in stored:
        if is_number(stored.get("max_rate")) and stored.get("limited_by") != "server":
            return stored | {"max_rate": bounded(stored["max_rate"], [Side.AT_LEAST])}
        return stored
    return {key: _with_bounds(item, steps, is_kept=is_kept and key not in COMMON_KEYS) for key, item in stored.items()}
