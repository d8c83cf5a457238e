"""One value's repetitions, each as a dot, so that the spread behind a median or a verdict can be seen."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from runner.judging.compare import Comparison
from runner.judging.rows import Row, matrix_label
from runner.report.plots import scales
from runner.report.plots.svg import BLUE, CHARACTER, GREEN, GREY, GRID, INK, MARGIN, RED, WIDTH, Drawing, Plot, clipped
from runner.report.tables.differences import centre, change, worst_first
from runner.report.units import shown

MAX_STRIPS = 32
_HEIGHT = 24
_LANES = (0, -4, 4, -7, 7)
_COLOURS = {"better": GREEN, "worse": RED}


@dataclass(frozen=True)
class Strip:
    """`centre` is where the bar stands."""

    label: str
    samples: Sequence[float]
    centre: float | None
    colour: str = BLUE
    note: str = ""


def comparison_plot(title: str, comparisons: Sequence[Comparison]) -> Plot | None:
    """Each baseline with what was compared with it, on an axis of their own."""
    groups: dict[str, list[Strip]] = {}
    kept = worst_first(comparisons, MAX_STRIPS)[:MAX_STRIPS]
    for each in kept:
        label, baseline = matrix_label(each.matrix), matrix_label(each.baseline_matrix)
        if label == baseline:
            label, baseline = (", ".join(filter(None, [label, run])) for run in ("this run", "earlier run"))
        before, after = each.sides()
        group = groups.setdefault(baseline, [Strip(baseline, [], None, GREY)])
        if len(before) > len(group[0].samples):
            group[0] = Strip(baseline, before, centre(each, before), GREY, "baseline")
        note = f"{change(each)} {each.verdict.replace('_', ' ')}" if each.made else each.reason or ""
        if each.profiled or each.baseline_profiled:
            note += " (profiled)"
        group.append(Strip(label, after, centre(each, after), _COLOURS.get(each.verdict, BLUE), note))
    bar = "the figure that the comparison's table shows"
    return _plot(title, comparisons[0].value, list(groups.values()), len(comparisons) - len(kept), bar)


def spread_plot(title: str, name: str, rows: Sequence[Row]) -> Plot | None:
    """For a matrix that is not compared."""
    strips = []
    for row in rows[:MAX_STRIPS]:
        measure = row.value(name)
        note = "" if measure.median is None else shown(measure.median, name)
        if row.is_profiled(name):
            note += " (profiled)"
        strips.append(Strip(row.label, list(measure.numbers.values()), measure.median, note=note))
    return _plot(title, name, [strips], len(rows) - len(strips), "the median", zero=True)


def _plot(
    title: str, unit: str, groups: Sequence[Sequence[Strip]], left_out: int, bar: str, zero: bool = False
) -> Plot | None:
    groups = [group for group in groups if any(strip.samples for strip in group)]
    if not groups:
        return None
    strips = [strip for group in groups for strip in group]
    label_width = min(280, max(len(strip.label) for strip in strips) * CHARACTER)
    note_width = min(260, max(len(strip.note) for strip in strips) * CHARACTER)
    left, right = MARGIN + label_width + 24, WIDTH - MARGIN - note_width - 24
    drawing = Drawing()
    drawing.heading(title)
    y = 36
    for group in groups:
        values = [sample for strip in group for sample in strip.samples if abs(sample) != math.inf]
        scale = scales.fitting(values, unit, int((right - left) / 90), zero=zero)
        ticks = [(left + scale.share(at) * (right - left), label) for at, label in scale.ticks]
        drawing.path("".join(f"M{x:.1f} {y}v{len(group) * _HEIGHT}" for x, _ in ticks), GRID)
        for strip in group:
            middle = y + _HEIGHT / 2
            drawing.text(MARGIN, middle + 4, clipped(strip.label, label_width + 1), INK)
            drawing.text(right + 24, middle + 4, clipped(strip.note, note_width + 1))
            _samples(drawing, strip, unit, scale, left, right - left, middle)
            y += _HEIGHT
        for x, label in ticks:
            drawing.text(x, y + 14, label, anchor="middle")
        y += 32
    caption = f"A dot for each repetition, and a bar at {bar}."
    if any(abs(sample) == math.inf for strip in strips for sample in strip.samples):
        caption += " What is infinite stands at the edge."
    if left_out:
        caption += f" {left_out:,} more rows are not drawn."
    return drawing.plot(title, y - 6, caption)


def _samples(
    drawing: Drawing, strip: Strip, unit: str, scale: scales.Scale, left: float, width: float, y: float
) -> None:
    """Dots that would hide one another step aside; only when every lane is taken is one left under the others."""
    taken: Counter[int] = Counter()  # the dots so far in each column of four pixels
    if strip.centre is not None:
        place = f"M{left + scale.share(strip.centre) * width:.1f} {y - 9}v18"
        drawing.path(place, strip.colour, 1.5, tip=shown(strip.centre, unit))
    for sample in strip.samples:
        x = left + scale.share(sample) * width
        column = round(x / 4)
        lane = taken[column]
        taken[column] += 1
        if lane < 4 * len(_LANES):
            drawing.dot(x, y + _LANES[lane % len(_LANES)], strip.colour, shown(sample, unit))
