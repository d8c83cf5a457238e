"""What `runner load` prints."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from runner.cli.latency_bars import bars
from runner.cli.stream_output import error_lines
from runner.clients.redirects import STATUSES as REDIRECTS
from runner.engine.running.session import Observer
from runner.load.histogram import Histogram
from runner.load.op import ABANDONED, UNSENT
from runner.report.escaping import one_line
from runner.report.units import nearly_exact, plain, share
from runner.results.history import Event, History
from runner.results.records import Check, Results
from runner.results.rows import read_rows
from runner.steps.base import Progress

Load = Mapping[str, Any]

NARROWEST, WIDEST = 30, 100
LABEL = 12  # columns
PERCENTILES = ("min", "mean", "p50", "p90", "p99", "p999", "max")

_PLACE = re.compile(r"\S*/scenario\.yaml:\d+:\d+: ")  # in a file that the user never saw
# A load's messages advise a scenario's keys.
_AS_FLAGS = {
    "set `allow_errors: true`": "give --allow-errors a share such as 1%",
    "set `allow_saturated: true`": "give --allow-saturated",
    "`allow_errors`": "--allow-errors",
    "`processes`": "--processes",
    "`version: 2`": "--http2",
    "`rate`": "--rate",
    "`cpus`": "--cpus",
    "`request_timeout`": "--timeout",
    "part of `latency_ms`; `service_time_ms` leaves it out": "part of the latency; --concurrency gives more workers",
}


class OnlyProgress(Observer):
    """Keeps from a display what the summary is about to say."""

    def __init__(self, display: Observer) -> None:
        self._display = display

    def begin(self, history: History) -> None:
        self._display.begin(history)

    def event(self, event: Event) -> None:
        if event["event"] in ("step_started", "step", "note", "run_ended"):
            self._display.event(event)

    def progress(self, step: str, progress: Progress) -> None:
        self._display.progress(step, progress)


def measured(results: Results, folder: Path) -> Load | None:
    """The load's result with its long fields read in, unless it has no numbers that may be used."""
    for cell in results.cells:
        stored: Load = cell.steps.get("load", {})
        if stored.get("duration_s") and (cell.gives_numbers or cell.status == "interrupted"):
            return {key: _whole(value, folder) for key, value in stored.items()}
    return None


def _whole(value: object, folder: Path) -> object:
    if not isinstance(value, Mapping) or not isinstance(value.get("file"), str):
        return value
    path = folder / value["file"]
    return list(read_rows(path)) if path.suffix == ".jsonl" else json.loads(path.read_text())


def without_files(load: Load) -> Load:
    return {key: value for key, value in load.items() if key not in ("hlog", "histograms")}


def summary(load: Load, results: Results, folder: Path, width: int, encoding: str) -> str:
    width = min(max(width, NARROWEST), WIDEST)
    lines = _wrapped(f"{load['workload']['request']} {load['workload']['shape']}", width)
    for label, text in _figures(load, interrupted=results.status == "interrupted"):
        lines += _wrapped(text, width, f"  {label}".ljust(LABEL), " " * LABEL)
    if latency := _latency(load, folder):
        lines += ["", *bars(latency, width, encoding)]
    lines.append("")
    for text in [*redirects(load), *verdict(results, has_numbers=True)]:
        lines += _wrapped(text, width)
    return "\n".join(lines)


def redirects(load: Load) -> Iterator[str]:
    """A warning, since they count as successes and often lead to a login page."""
    if count := sum(count for status, count in load.get("by_status", {}).items() if status in map(str, REDIRECTS)):
        yield (
            f"warning: {count:,} of the replies redirected, which counts as ok and is not followed. "
            "Check the URL and the credentials."
        )


def verdict(results: Results, *, has_numbers: bool) -> Iterator[str]:
    """Warnings, checks, and how the run ended."""
    cell = results.cells[0] if results.cells else None
    for warning in [*results.warnings, *(cell.warnings if cell else ())]:
        yield f"warning: {_for_flags(warning)}"
    yield from (_checked(check) for check in results.all_checks() if has_numbers)
    reason = _for_flags((cell and not cell.ok and cell.reason) or results.reason or "")
    if not has_numbers:
        yield f"no numbers: {reason}"
    elif results.status == "interrupted":
        yield "INTERRUPTED: these are the figures so far"
    elif results.status == "passed":
        yield "PASSED"
    else:
        yield "FAILED" if cell and cell.reason_is_check else f"FAILED: {reason}"


def _checked(check: Check) -> str:
    word = check.verdict.replace("_", " ")
    read = check.reason or ", ".join(f"{name} = {nearly_exact(value)}" for name, value in check.observed.items())
    return one_line(f"{word.upper() if check.failed else word}: {check.name}" + (f" ({read})" if read else ""))


def _for_flags(message: str) -> str:
    message = _PLACE.sub("", message)
    for keys, flags in _AS_FLAGS.items():
        message = message.replace(keys, flags)
    return one_line(message.removeprefix("load 'load': ").removeprefix("Load 'load': "))


def _figures(load: Load, *, interrupted: bool) -> Iterator[tuple[str, str]]:
    kinds = dict(load["error_kinds"])
    cut_off = kinds.pop(ABANDONED, 0) + kinds.pop(UNSENT, 0) if interrupted else 0
    failed = load["errors"] - cut_off
    counts = [f"{load['ops']:,} in {plain(load['duration_s'], 3)} s", f"{load['ok']:,} ok", f"{failed:,} failed"]
    if failed:
        counts[-1] += f" ({share(failed, load['ops'])})"
    if cut_off:
        counts.append(f"{cut_off:,} cut off")
    yield "requests", _listed(counts)
    rates = [f"{plain(load['ops_per_s'])} ok/s", f"{plain(load['throughput_mibps'], 3)} MiB/s"]
    if load["offered_per_s"] is not None:
        rates.insert(1, f"{plain(load['offered_per_s'])}/s offered")
    yield "rate", _listed(rates)
    latency = load["latency_ms"]
    if latency["p50"] is None:
        yield "latency", "no data"
    else:
        yield "latency", _listed([f"{name} {plain(latency[name], 3)} ms" for name in PERCENTILES])
    if load["by_status"]:
        yield "statuses", _listed([f"{status}: {count:,}" for status, count in load["by_status"].items()])
    for number, line in enumerate(error_lines({**load, "error_kinds": kinds})):
        yield "" if number else "errors", line


def _latency(load: Load, folder: Path) -> Histogram | None:
    lines = (line for line in read_rows(folder / load["histograms"]) if line.get("summary") == ["latency_ms"])
    return next((Histogram.from_text(line["buckets"]) for line in lines), None)


def _listed(parts: list[str]) -> str:
    return ", ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts)


def _wrapped(text: str, width: int, first: str = "", later: str = "  ") -> list[str]:
    lines = textwrap.wrap(one_line(text), width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]
