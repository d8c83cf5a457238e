"""One value over the runs of its series, with its levels and steps."""

import math

from runner.judging.trend.series import Change, Point, Series
from runner.report.plots import scales
from runner.report.plots.chart import LEFT, RIGHT
from runner.report.plots.svg import BLUE, CHARACTER, GREEN, GREY, GRID, ORANGE, PURPLE, RED, Drawing, Plot, clipped
from runner.report.tables.trend import size_of, subject, when
from runner.report.units import counted, shown

_TOP, _HEIGHT = 58, 170
_TICKS = 6
_MAX_DOTS = 400  # beyond this they would overlap, and one path is far smaller
_COLOURS = {"worse": RED, "better": GREEN, "changed": PURPLE}


def trend_plot(series: Series) -> Plot:
    """Runs are evenly spaced, so that a burst of them stays readable beside a quiet month."""
    runs = len(series.group.runs)
    scale = scales.fitting([point.number for point in series.points], series.value, 5, zero=False)

    def x(place: float) -> float:
        return LEFT + (place + 0.5) / runs * (RIGHT - LEFT)

    def y(number: float) -> float:
        return _TOP + (1 - scale.share(number)) * _HEIGHT

    drawing = Drawing()
    drawing.heading(subject(series))
    drawing.path("".join(f"M{LEFT} {y(at):.1f}H{RIGHT}" for at, _ in scale.ticks), GRID)
    for at, label in scale.ticks:
        drawing.text(LEFT - 6, y(at) + 4, label, anchor="end")
    for gap in series.gaps:
        tip = f"{when(gap.run)}: it {gap.reason}"
        drawing.shade(x(gap.place - 0.5), x(gap.place + 0.5), _TOP, _HEIGHT, 0.18, tip)
    for point in _ticks(series):
        drawing.path(f"M{x(point.place):.1f} {_TOP + _HEIGHT}v5", GREY)
        lines = [point.commit and clipped(point.commit, 18 * CHARACTER), *when(point.run).split()]
        for n, line in enumerate(list(filter(None, lines))[:2]):
            drawing.text(x(point.place), _TOP + _HEIGHT + 18 + 15 * n, line, anchor="middle")
    for failed, colour in ((False, BLUE), (True, ORANGE)):
        points = [point for point in series.points if point.failed == failed]
        if len(points) > _MAX_DOTS:
            drawing.path("".join(f"M{x(point.place):.1f} {y(point.number):.1f}h0" for point in points), colour, 3)
        else:
            for point in points:
                drawing.dot(x(point.place), y(point.number), colour, _tip(point, series.value))
    for level in series.levels:
        line = f"M{x(level.points[0].place - 0.5):.1f} {y(level.median):.1f}H{x(level.points[-1].place + 0.5):.1f}"
        drawing.path(line, GREY, 2, tip=f"median {shown(level.median, series.value)}")
    _mark(drawing, [(x(change.after.points[0].place - 0.5), change) for change in series.changes])
    return drawing.plot(subject(series), _TOP + _HEIGHT + 46, _caption(series))


def _ticks(series: Series) -> list[Point]:
    """Far enough apart for their labels, also where runs have no point."""
    apart = math.ceil(len(series.group.runs) / _TICKS)
    chosen: list[Point] = []
    for point in series.points:
        if not chosen or point.place - chosen[-1].place >= apart:
            chosen.append(point)
    return chosen


def _mark(drawing: Drawing, marks: list[tuple[float, Change]]) -> None:
    """The worst steps get their labels first, and one without room has only its tip."""
    taken: list[float] = []
    for at, change in sorted(marks, key=lambda mark: mark[1].rank):
        label, colour = f"{size_of(change)} {change.verdict}", _COLOURS[change.verdict]
        drawing.path(f"M{at:.1f} {_TOP - 8}v{_HEIGHT + 8}", colour, 1.5, dashed=True, tip=label)
        if all(abs(at - other) > 15 * CHARACTER for other in taken):
            taken.append(at)
            drawing.text(min(at, RIGHT - 30), _TOP - 13, label, colour, anchor="middle", bold=True)


def _tip(point: Point, unit: str) -> str:
    parts = [shown(point.number, unit), point.commit, when(point.run), str(point.run.path), point.failed and "failed"]
    return ", ".join(part for part in parts if part)


def _caption(series: Series) -> str:
    sentences = [f"{series.better.capitalize()} is better." if series.better else ""]
    if failed := sum(point.failed for point in series.points):
        sentences.append(f"Orange: {counted(failed, 'run')} in which a cell failed.")
    if series.points[0].profiled:
        sentences.append("Every point was measured under a profiler.")
    if series.gaps:
        reasons = "; ".join(dict.fromkeys(f"it {gap.reason}" for gap in series.gaps))
        sentences.append(f"Shaded: {counted(len(series.gaps), 'run')} with no point ({reasons}).")
    return " ".join(filter(None, sentences))
