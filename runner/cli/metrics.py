"""The figures of `run --metrics`: what the runs' events add up to, as Prometheus's metrics."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from runner.cli.progress import cell_label
from runner.engine.running.session import Observer
from runner.load.control.counts import BOUNDS_S, LoadCounts
from runner.masking.secrets import Secrets
from runner.report.escaping import printable
from runner.results.history import Event, History
from runner.results.records import CELL_STATUSES, SETUP, TEARDOWN
from runner.steps.base import Progress

Labels = tuple[str, ...]
Family = TypeVar("Family", CounterMetricFamily, GaugeMetricFamily)

VERDICTS = ("pass", "fail", "no_data", "skipped", "known_gap", "gap_closed")
_OF_A_LOAD = ("scenario", "row", "load")


class Figures(Collector):
    """Of all the scenarios of one command. Scrapes come from other threads, so each use takes `lock`."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.loads: defaultdict[Labels, LoadCounts] = defaultdict(LoadCounts)
        self.faults: Counter[Labels] = Counter()
        self.repairs: Counter[Labels] = Counter()
        self.cells: Counter[Labels] = Counter()
        self.checks: Counter[Labels] = Counter()
        self.planned: dict[Labels, int] = {}
        self.running: dict[Labels, int] = {}

    def collect(self) -> list[Metric]:
        with self.lock:
            return [*_of_loads(self.loads), *self._of_runs()]

    def _of_runs(self) -> Iterator[Metric]:
        counter, gauge, fault = CounterMetricFamily, GaugeMetricFamily, ("scenario", "kind", "target")
        yield _family(counter, "faults", "Faults that were caused.", fault, self.faults)
        yield _family(counter, "repairs", "Faults that were undone.", fault, self.repairs)
        yield _family(counter, "cells", "Cells that have ended.", ("scenario", "status"), self.cells)
        yield _family(counter, "checks", "Checks, by their verdict.", ("scenario", "verdict"), self.checks)
        yield _family(gauge, "cells_planned", "Cells that the scenario is to run.", ("scenario",), self.planned)
        yield _family(gauge, "running", "1 while the scenario runs, and then 0.", ("scenario",), self.running)


def _of_loads(loads: Mapping[Labels, LoadCounts]) -> Iterator[Metric]:
    operations = {labels: each.ok.count + each.failed.count for labels, each in loads.items()}
    errors = {(*labels, kind): count for labels, each in loads.items() for kind, count in each.error_kinds.items()}
    moved = {labels: each.bytes for labels, each in loads.items()}
    counter = CounterMetricFamily
    yield _family(counter, "load_operations", "Measured operations, failures included.", _OF_A_LOAD, operations)
    yield _family(counter, "load_errors", "Operations that failed, by cause.", (*_OF_A_LOAD, "kind"), errors)
    yield _family(counter, "load_payload_bytes", "The payload that the successes moved.", _OF_A_LOAD, moved)
    latency = HistogramMetricFamily(
        "runner_load_latency_seconds", "From when an operation was due to its end.", labels=(*_OF_A_LOAD, "outcome")
    )
    for labels, each in loads.items():
        for outcome, times in (("ok", each.ok), ("error", each.failed)):
            buckets = [*zip(map(floatToGoString, BOUNDS_S), times.up_to, strict=True), ("+Inf", times.count)]
            latency.add_metric((*labels, outcome), buckets, times.sum_s)
    yield latency


def _family(kind: type[Family], name: str, text: str, labels: Sequence[str], values: Mapping[Labels, int]) -> Family:
    family = kind(f"runner_{name}", text, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family


class Counting(Observer):
    """Adds one run to the figures, and passes it on to its display."""

    def __init__(self, figures: Figures, secrets: Secrets, display: Observer) -> None:
        self._figures, self._secrets, self._display = figures, secrets, display
        self._history = History()
        self._scenario = ""

    def begin(self, history: History) -> None:
        self._history, self._scenario = history, printable(history.results.scenario)
        figures, scenario = self._figures, self._scenario
        with figures.lock:
            figures.running[scenario,] = 1
            # A series that appears with its first count shows no increase.
            figures.cells.update({(scenario, status): 0 for status in CELL_STATUSES})
            figures.checks.update({(scenario, verdict): 0 for verdict in VERDICTS})
            self._count_planned()
        self._display.begin(history)

    def event(self, event: Event) -> None:
        figures, scenario = self._figures, self._scenario
        with figures.lock:
            match event["event"]:
                case "planned" | "settled":
                    self._count_planned()
                case "fault":
                    counter = figures.repairs if event["repair"] else figures.faults
                    counter[scenario, self._label(event["kind"]), self._label(event["target"])] += 1
                case "check":
                    figures.checks[scenario, event["verdict"]] += 1
                case "judged":
                    figures.checks.update((scenario, check["verdict"]) for check in event["checks"])
                case "cell_ended" if event["cell"] not in (SETUP, TEARDOWN):
                    figures.cells[scenario, event["status"]] += 1
                case "run_ended":
                    figures.running[scenario,] = 0
        self._display.event(event)

    def progress(self, step: str, progress: Progress) -> None:
        self._display.progress(step, progress)

    def counted(self, cell: str, step: str, counts: LoadCounts) -> None:
        row = cell_label(self._history.cells[cell].matrix, 1, repeated=False)
        with self._figures.lock:
            self._figures.loads[self._scenario, self._label(row), without_passes(step)] += counts

    def _count_planned(self) -> None:
        self._figures.planned[self._scenario,] = sum(row["repetitions"] for row in self._history.results.planned)

    def _label(self, text: str) -> str:
        return printable(self._secrets.mask(text))


def without_passes(step: str) -> str:
    """One name for all the passes of a loop, or else a long run would make series without end."""
    parts = step.split(".")
    if not any(part.isdigit() for part in parts):
        return step
    return ".".join(re.sub(r"-\d+$", "", part) for part in parts if not part.isdigit())
