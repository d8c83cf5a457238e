"""A load's percentile curve, and a search's capacity curve."""

import math
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter

from runner.judging.rows import Row
from runner.report.plots import scales
from runner.report.plots.chart import Marker, Panel, Series, chart
from runner.report.plots.scales import Scale
from runner.report.plots.svg import BLUE, GREEN, GREY, ORANGE, PALETTE, RED, Plot
from runner.report.plots.thinning import Point
from runner.report.tables.steps import LoadRecord, loads_by_row, stored_rows
from runner.report.units import plain, share, shown
from runner.results.folder import RunFolder
from runner.results.load import Trial

MAX_CURVES = 10  # of one row

Curves = Sequence[tuple[str, Sequence[LoadRecord]]]  # by label, a result for each repetition
Reading = Callable[[Trial], float | None]


def curve_groups(rows: Sequence[Row]) -> Iterator[tuple[str, Curves]]:
    """For each load its rows, as many at a time as there are colours."""
    loads: dict[str, list[tuple[str, list[LoadRecord]]]] = {}
    for row, name, whole in loads_by_row(rows):
        if results := [result for result in whole.by_repetition.values() if _has_curve(result)]:
            loads.setdefault(name, []).append((row.label, results))
    for name, curves in loads.items():
        yield from ((name, curves[n : n + len(PALETTE)]) for n in range(0, len(curves), len(PALETTE)))


def _has_curve(result: LoadRecord) -> bool:
    """It takes two operations, and a success, without which there is no latency."""
    return any(each["ms"] is not None for each in result.get("percentiles") or ()) and result["ops"] > 1


def percentile_plot(title: str, curves: Curves) -> Plot:
    """Percentiles cannot be averaged, so each repetition has a line of its own."""
    series = []
    for (label, results), colour in zip(curves, PALETTE, strict=False):
        errors, ops = sum(result["errors"] for result in results), sum(result["ops"] for result in results)
        name = f"{label} ({share(errors, ops)} errors)" if label else f"{share(errors, ops)} errors"
        series += [Series(name if errors else label, colour, _curve(result)) for result in results[:MAX_CURVES]]
    panel = Panel("Latency", "ms", series, log=True)
    reach = max(1.0, *(nines for nines, _ in panel.points))
    ticks = [(0.0, "min"), (math.log10(2), "p50")]
    ticks += [(nines, f"p{plain(100 - 100 / 10**nines, 12)}") for nines in range(1, int(reach) + 1)]
    most = max(len(results) for _, results in curves)
    caption = ""
    if most > MAX_CURVES:
        caption = f"A line for each repetition, up to {MAX_CURVES}."
    elif most > 1:
        caption = "A line for each repetition."
    return chart(title, Scale(0, reach, ticks), "Percentile", [panel], caption=caption)


def _curve(result: LoadRecord) -> list[Point | None]:
    """On an axis that counts nines. The maximum stands where the samples give out: at p99.9 for a thousand."""
    last = math.log10(max(result["ops"], 1))
    below = [each for each in result["percentiles"] if each["percentile"] < 100]
    points = [(-math.log10(1 - each["percentile"] / 100), each["ms"]) for each in below]
    kept = [*((nines, ms) for nines, ms in points if nines < last), (last, result["percentiles"][-1]["ms"])]
    return [None if ms is None else (nines, ms) for nines, ms in kept]


def capacity_plot(title: str, result: LoadRecord, run: RunFolder) -> Plot | None:
    trials = sorted(stored_rows(result["trials"], run), key=lambda trial: trial["rate"])

    def points(read: Reading, among: Sequence[Trial] = trials) -> list[Point | None]:
        values = ((trial["rate"], read(trial)) for trial in among)
        return [None if value is None else (rate, value) for rate, value in values]

    def outcomes(read: Reading) -> list[Series]:
        held = [trial for trial in trials if trial["held"]]
        failed = [trial for trial in trials if not trial["held"]]
        return [
            Series("held", GREEN, points(read, held), dots=True),
            Series("did not hold", RED, points(read, failed), dots=True),
        ]

    def p99(trial: Trial) -> float | None:
        return trial["latency_ms"]["p99"]

    def p50(trial: Trial) -> float | None:
        return trial["latency_ms"]["p50"]

    achieved, offered = itemgetter("ops_per_s"), itemgetter("rate")
    rates = [Series("achieved", BLUE, points(achieved)), Series("offered", GREY, points(offered), dashed=True)]
    latencies = [Series("p99", ORANGE, points(p99)), Series("p50", BLUE, points(p50))]
    panels = [
        Panel("Throughput", "ops_per_s", outcomes(achieved) + rates),
        Panel("Latency", "ms", outcomes(p99) + latencies, log=True),
    ]
    best = result.get("max_rate")
    marks = [Marker(best, f"highest that held: {shown(best, 'ops_per_s')}", GREEN)] if best else []
    axis = scales.fitting([trial["rate"] for trial in trials], "ops_per_s", 8)
    return chart(title, axis, "Offered rate", [panel for panel in panels if panel.points], marks) if trials else None
