"""A load's percentile curve, and a search's capacity curve."""

import math
from collections.abc import Callable, Iterator, Sequence

from runner.judging.rows import Row
from runner.report.plots import scales
from runner.report.plots.chart import Mark, Panel, Series, chart
from runner.report.plots.scales import Scale
from runner.report.plots.svg import BLUE, GREEN, GREY, ORANGE, PALETTE, RED, Plot
from runner.report.plots.thinning import Point
from runner.report.tables.steps import Result, dig, steps_by_row, stored_rows
from runner.report.units import plain, share, shown
from runner.results.folder import RunFolder

MAX_CURVES = 10  # of one row

Curves = Sequence[tuple[str, Sequence[Result]]]  # by label, a result for each repetition


def curve_groups(rows: Sequence[Row]) -> Iterator[tuple[str, Curves]]:
    """For each load its rows, as many at a time as there are colours."""
    loads: dict[str, list[tuple[str, list[Result]]]] = {}
    for row, name, whole in steps_by_row(rows, "load"):
        if results := [result for result in whole.by_repetition.values() if result.get("percentiles")]:
            loads.setdefault(name, []).append((row.label, results))
    for name, curves in loads.items():
        yield from ((name, curves[n : n + len(PALETTE)]) for n in range(0, len(curves), len(PALETTE)))


def percentile_plot(title: str, curves: Curves) -> Plot:
    """Percentiles cannot be averaged, so each repetition has a line of its own."""
    series = []
    for (label, results), colour in zip(curves, PALETTE, strict=False):
        errors, ops = (sum(result[key] for result in results) for key in ("errors", "ops"))
        name = f"{label} ({share(errors, ops)} errors)" if label else f"{share(errors, ops)} errors"
        series += [Series(name if errors else label, colour, _curve(result)) for result in results[:MAX_CURVES]]
    panel = Panel("Latency", "ms", series, log=True)
    reach = max(1.0, *(nines for nines, _ in panel.points))
    ticks = [(0.0, "min"), (math.log10(2), "p50")]
    ticks += [(nines, f"p{plain(100 - 100 / 10**nines, 12)}") for nines in range(1, int(reach) + 1)]
    most = max(len(results) for _, results in curves)
    caption = "A line for each repetition" + f", up to {MAX_CURVES}" * (most > MAX_CURVES) + "."
    return chart(title, Scale(0, reach, ticks), "Percentile", [panel], caption=caption * (most > 1))


def _curve(result: Result) -> list[Point | None]:
    """On an axis that counts nines. The maximum stands where the samples give out: at p99.9 for a thousand."""
    points = [(-math.log10(1 - p["percentile"] / 100), p["ms"]) for p in result["percentiles"] if p["percentile"] < 100]
    last = math.log10(max(result["ops"], 1))
    return [*(point for point in points if point[0] < last), (last, result["percentiles"][-1]["ms"])]


def capacity_plot(title: str, result: Result, run: RunFolder) -> Plot | None:
    trials = sorted(stored_rows(result["trials"], run), key=lambda trial: trial["rate"])

    def points(*keys: str, only: Callable[[Result], bool] = lambda _: True) -> list[Point | None]:
        values = ((trial["rate"], dig(trial, *keys)) for trial in trials if only(trial))
        return [None if value is None else (rate, value) for rate, value in values]

    def outcomes(*keys: str) -> list[Series]:
        return [
            Series("held", GREEN, points(*keys, only=lambda trial: trial["held"]), dots=True),
            Series("did not hold", RED, points(*keys, only=lambda trial: not trial["held"]), dots=True),
        ]

    rates = [Series("achieved", BLUE, points("ops_per_s")), Series("offered", GREY, points("rate"), dashed=True)]
    latencies = [Series("p99", ORANGE, points("latency_ms", "p99")), Series("p50", BLUE, points("latency_ms", "p50"))]
    panels = [
        Panel("Throughput", "ops_per_s", outcomes("ops_per_s") + rates),
        Panel("Latency", "ms", outcomes("latency_ms", "p99") + latencies, log=True),
    ]
    best = result.get("max_rate")
    marks = [Mark(best, f"highest that held: {shown(best, 'ops_per_s')}", GREEN)] if best else []
    axis = scales.fitting([trial["rate"] for trial in trials], "ops_per_s", 8)
    return chart(title, axis, "Offered rate", [panel for panel in panels if panel.points], marks) if trials else None
