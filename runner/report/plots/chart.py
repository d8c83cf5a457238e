"""Panels of lines, one above the other on a shared axis, with marks that run through them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from runner.report.plots import scales
from runner.report.plots.scales import Scale
from runner.report.plots.svg import CHARACTER, GRID, INK, MARGIN, MUTED, WIDTH, Drawing, Plot, clipped
from runner.report.plots.thinning import Point
from runner.report.units import shown

LEFT, RIGHT = 84, WIDTH - 28
_LINE = 16
_MARK_LANES = 3


@dataclass(frozen=True)
class Series:
    """None among the points is a gap. Series of one name share an entry in the legend."""

    name: str
    colour: str
    points: Sequence[Point | None]
    dots: bool = False
    dashed: bool = False


@dataclass(frozen=True)
class Band:
    """A named stretch of the shared axis, such as a stage."""

    start: float
    end: float
    label: str


@dataclass(frozen=True)
class Panel:
    """`unit` is a name whose suffix says how the values are printed. With `log`, a wide range is logarithmic."""

    title: str
    unit: str
    series: Sequence[Series]
    log: bool = False
    bands: Sequence[Band] = ()

    @property
    def points(self) -> list[Point]:
        return [point for series in self.series for point in series.points if point]


@dataclass(frozen=True)
class Marker:
    """A labelled line through every panel, such as a fault."""

    at: float
    label: str
    colour: str


def chart(
    title: str, axis: Scale, axis_title: str, panels: Sequence[Panel], marks: Sequence[Marker] = (), caption: str = ""
) -> Plot:
    def x(value: float) -> float:
        return LEFT + axis.share(value) * (RIGHT - LEFT)

    drawing = Drawing()
    drawing.heading(title)
    lines = _mark_lines(marks, x)
    y = 32 + _label_marks(drawing, lines, 44)
    height = {1: 220, 2: 130}.get(len(panels), 96)
    for panel in panels:
        top = _legend(drawing, panel, y + _LINE) + 12
        if panel.bands:
            top += _LINE
            _bands(drawing, panel.bands, x, top, height)
        y = top + height
        drawing.path("".join(f"M{x(at):.1f} {top}V{y}" for at, _ in axis.ticks), GRID)
        _panel(drawing, panel, x, top, height, lines)
        y += 10
    for at, label in axis.ticks:
        drawing.text(x(at), y + 8, label, anchor="middle")
    drawing.text((LEFT + RIGHT) / 2, y + 26, axis_title, anchor="middle")
    return drawing.plot(title, y + 38, caption)


def _mark_lines(marks: Sequence[Marker], x: Callable[[float], float]) -> list[Marker]:
    """At pixels. Marks that would fall on one another become one."""
    groups: list[list[Marker]] = []
    for mark in sorted(marks, key=lambda each: each.at):
        if groups and x(mark.at) - x(groups[-1][0].at) < 2:
            groups[-1].append(mark)
        else:
            groups.append([mark])
    labels = (clipped(", ".join(dict.fromkeys(mark.label for mark in group)), 800) for group in groups)
    return [Marker(x(group[0].at), label, group[0].colour) for group, label in zip(groups, labels, strict=True)]


def _label_marks(drawing: Drawing, lines: Sequence[Marker], top: int) -> int:
    """Each label goes in the first lane that has room. Gives the height that they take."""
    ends: list[float] = []
    for line in lines:
        label = clipped(line.label, 240)
        width = (len(label) + 2) * CHARACTER
        flipped = line.at + width > WIDTH
        start = line.at - width if flipped else line.at
        lane = next((n for n, end in enumerate(ends) if end < start), len(ends))
        if lane < _MARK_LANES:
            if lane == len(ends):
                ends.append(0)
            ends[lane] = start + width
            y = top + lane * _LINE
            drawing.path(f"M{line.at:.1f} {y - 10}v12", line.colour, 1.5)
            drawing.text(line.at + (-5 if flipped else 5), y, label, line.colour, anchor="end" if flipped else "start")
    return len(ends) * _LINE


def _legend(drawing: Drawing, panel: Panel, y: int) -> int:
    """The panel's title, and after it the series' names on as many lines as they need. Gives the last line's place."""
    title = clipped(panel.title, 420)
    drawing.text(MARGIN, y, title, INK, bold=True)
    x = MARGIN + len(title) * CHARACTER + 24
    by_name = {series.name: series for series in panel.series if series.name and any(series.points)}
    for name, series in by_name.items():
        label = clipped(name, 360)
        width = 32 + len(label) * CHARACTER
        if x + width > WIDTH:
            x, y = LEFT, y + _LINE
        if series.dots:
            drawing.dot(x + 8, y - 4, series.colour)
        else:
            drawing.path(f"M{x:.0f} {y - 4}h12", series.colour, 1.5 if series.dashed else 3, dashed=series.dashed)
        drawing.text(x + 18, y, label)
        x += width
    return y


def _bands(drawing: Drawing, bands: Sequence[Band], x: Callable[[float], float], top: int, height: int) -> None:
    """Two shades take turns. A label stands above the panel, if its band has room for a few letters."""
    for n, band in enumerate(bands):
        left, right = x(band.start), x(band.end)
        drawing.shade(left, right, top - _LINE, height + _LINE, 0.13 if n % 2 else 0.04, band.label)
        if right - left >= min(len(band.label), 4) * CHARACTER:
            drawing.text((left + right) / 2, top - 4, clipped(band.label, right - left), anchor="middle")


def _panel(
    drawing: Drawing, panel: Panel, x: Callable[[float], float], top: int, height: int, marks: Sequence[Marker]
) -> None:
    values = [value for _, value in panel.points]
    scale = (scales.fitting if panel.log else scales.linear)(values, panel.unit, max(3, height // 32))

    def y(value: float) -> float:
        return top + (1 - scale.share(value)) * height

    drawing.path("".join(f"M{LEFT} {y(at):.1f}H{RIGHT}" for at, _ in scale.ticks), GRID)
    for at, label in scale.ticks:
        drawing.text(LEFT - 6, y(at) + 4, label, MUTED, anchor="end")
    for mark in marks:
        drawing.path(f"M{mark.at:.1f} {top - 4}v{height + 4}", mark.colour, 1.2, dashed=True, tip=mark.label)
    for series in reversed(panel.series):  # the first lies on top
        if series.dots:
            for at, value in filter(None, series.points):
                drawing.dot(x(at), y(value), series.colour, f"{series.name}: {shown(value, panel.unit)}")
        elif any(series.points):
            data = "".join(_strokes([point and (x(point[0]), y(point[1])) for point in series.points]))
            peak = max(value for _, value in filter(None, series.points))
            tip = f"{series.name or panel.title}: at most {shown(peak, panel.unit)}"
            drawing.path(data, series.colour, 1.5 if series.dashed else 2, dashed=series.dashed, tip=tip)


def _strokes(points: Sequence[Point | None]) -> Iterator[str]:
    """Each stretch begins with a stroke of no length, so that a lone point shows."""
    for before, point in zip([None, *points], points, strict=False):
        if point:
            yield f"L{point[0]:.1f} {point[1]:.1f}" if before else f"M{point[0]:.1f} {point[1]:.1f}h0"
