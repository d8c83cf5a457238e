"""Which plots a run gets. However many cells it has, their number is bounded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from runner.expr.values import brief
from runner.judging.compare import Comparison
from runner.judging.rows import STATUS_WORDS, value_names
from runner.report.formats.view import View
from runner.report.plots.anomalies import anomaly_plot
from runner.report.plots.curves import capacity_plot, curve_groups, percentile_plot
from runner.report.plots.dots import comparison_plot, spread_plot
from runner.report.plots.names import names_plot
from runner.report.plots.svg import Plot
from runner.report.plots.timeline import has_timeline, timeline
from runner.report.tables.audits import anomalies_of
from runner.report.tables.cells import cell_namer
from runner.report.tables.loads import parts_of
from runner.report.tables.steps import finished_loads, loads_by_row, results_of
from runner.results.folder import RunFolder

MAX_OF_A_KIND = 12
FOLDER = "plots"

Painter = Callable[[], Plot | None]


@dataclass(frozen=True)
class Gallery:
    """The plots of one kind. `more` says how many were not drawn."""

    title: str
    plots: list[Plot]
    more: str


def galleries(seen: View, run: RunFolder) -> list[Gallery]:
    kinds = {
        "anomaly": ("Anomalies", _anomalies(seen, run)),
        "repetitions": ("Repetitions", _dots(seen)),
        "capacity": ("Capacity curves", _capacities(seen, run)),
        "timeline": ("Over time", _timelines(seen, run)),
        "names": ("Latency by name", _names(seen, run)),
        "percentiles": ("Percentiles", _percentiles(seen)),
    }
    found = []
    for stem, (title, painters) in kinds.items():
        plots: list[Plot] = []
        for paint in painters:
            if plot := paint():
                plots.append(replace(plot, file=f"{FOLDER}/{stem}-{len(plots) + 1}.svg"))
            if len(plots) == MAX_OF_A_KIND:
                break
        left = sum(1 for _ in painters)
        more = f"{left:,} more are not drawn: the limit is {MAX_OF_A_KIND}." if left else ""
        found.append(Gallery(title, plots, more))
    return [gallery for gallery in found if gallery.plots]


def _titled(seen: View, *parts: str) -> str:
    """With the layer and the scenario, as a plot is often passed on without its report."""
    return f"{seen.title}: {', '.join(filter(None, parts))}"


def _timelines(seen: View, run: RunFolder) -> Iterator[Painter]:
    name, cells = cell_namer(seen.results), seen.results.phases()
    instances = {instance for cell in cells for instance in cell.usage}
    for cell in sorted(filter(has_timeline, cells), key=lambda cell: (cell.status == "passed", cell.repetition)):
        title = _titled(seen, name(cell) or "over time", "" if cell.status == "passed" else STATUS_WORDS[cell.status])
        yield partial(timeline, title, cell, run, instances)


def _anomalies(seen: View, run: RunFolder) -> Iterator[Painter]:
    name = cell_namer(seen.results)
    for cell in seen.results.phases():
        for audit, result in results_of(cell, "audit"):
            for anomaly in anomalies_of(result, run):
                key = "" if anomaly["key"] is None else f"key {brief(anomaly['key'])}"
                yield partial(anomaly_plot, _titled(seen, audit, key, name(cell)), anomaly, cell.faults)


def _capacities(seen: View, run: RunFolder) -> Iterator[Painter]:
    name = cell_namer(seen.results)
    for cell, load, result in finished_loads(seen.results):
        if result.get("trials"):
            yield partial(capacity_plot, _titled(seen, f"capacity of {load}", name(cell)), result, run)


def _names(seen: View, run: RunFolder) -> Iterator[Painter]:
    for row, load, whole in loads_by_row(seen.rows):
        if len(by_name := parts_of(whole, "by_name", run)) > 1:
            yield partial(names_plot, _titled(seen, f"latency of {load} by name", row.label), by_name)


def _percentiles(seen: View) -> Iterator[Painter]:
    for load, curves in curve_groups(seen.rows):
        yield partial(percentile_plot, _titled(seen, f"percentiles of {load}"), curves)


def _dots(seen: View) -> Iterator[Painter]:
    by_value: dict[str, list[Comparison]] = {}
    for each in seen.results.comparisons:
        by_value.setdefault(each["value"], []).append(Comparison(**each))
    for name, comparisons in by_value.items():
        yield partial(comparison_plot, _titled(seen, name), comparisons)
    if not by_value and len(seen.rows) > 1:
        for name in value_names(seen.results.cells):
            yield partial(spread_plot, _titled(seen, name), name, seen.rows)
