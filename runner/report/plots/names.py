"""A load's latency by name: a line for each name, from its median to its 99th percentile."""

from collections.abc import Mapping

from runner.judging.rows import Measure
from runner.report.plots import scales
from runner.report.plots.svg import (
    BLUE,
    CHARACTER,
    GREY,
    GRID,
    INK,
    MARGIN,
    ORANGE,
    PURPLE,
    RED,
    WIDTH,
    Drawing,
    Plot,
    clipped,
)
from runner.report.tables.figures import measure_of, total
from runner.report.tables.steps import Result
from runner.report.units import share, shown

MAX_NAMES = 60
_HEIGHT = 20
_TOP = 72
_COLOURS = {"p50": BLUE, "p95": PURPLE, "p99": ORANGE}


def names_plot(title: str, by_name: Mapping[str, Measure[Result]]) -> Plot | None:
    """The slowest comes first. One name has nothing to be set against, and gives no plot."""
    medians = {name: found for name, part in by_name.items() if (found := _percentiles(part))}
    if len(medians) < 2:
        return None
    names = sorted(medians, key=lambda name: (-medians[name].get("p95", 0), -max(medians[name].values())))[:MAX_NAMES]
    notes = {name: _errors(by_name[name]) for name in names}
    label_width = min(280, max(map(len, names)) * CHARACTER)
    left, right = MARGIN + label_width + 24, WIDTH - MARGIN - max(map(len, notes.values())) * CHARACTER - 24
    scale = scales.fitting([ms for name in names for ms in medians[name].values()], "ms", int((right - left) / 90))
    bottom = _TOP + len(names) * _HEIGHT

    def x(ms: float) -> float:
        return left + scale.share(ms) * (right - left)

    drawing = Drawing()
    drawing.heading(title)
    for n, (key, colour) in enumerate(_COLOURS.items()):
        drawing.dot(left + 60 * n, 40, colour)
        drawing.text(left + 60 * n + 10, 44, key)
    drawing.path("".join(f"M{x(at):.1f} {_TOP}V{bottom}" for at, _ in scale.ticks), GRID)
    for at, label in scale.ticks:
        drawing.text(x(at), _TOP - 6, label, anchor="middle")
    for n, name in enumerate(names):
        y, latency = _TOP + (n + 0.5) * _HEIGHT, medians[name]
        drawing.text(MARGIN, y + 4, clipped(name, label_width + 1), INK)
        drawing.path(f"M{left:.1f} {y}H{right:.1f}", GRID)
        drawing.path(f"M{x(min(latency.values())):.1f} {y}H{x(max(latency.values())):.1f}", GREY, 1.5)
        for key, ms in reversed(latency.items()):
            drawing.dot(x(ms), y, _COLOURS[key], f"{name}: {key} {shown(ms, 'ms')}")
        if notes[name]:
            drawing.text(right + 16, y + 4, notes[name], RED)
    return drawing.plot(title, bottom + 14, _caption(by_name, len(medians)))


def _percentiles(part: Measure[Result]) -> dict[str, float]:
    medians = {key: measure_of(part, "latency_ms", key).median for key in _COLOURS}
    return {key: ms for key, ms in medians.items() if ms is not None}


def _errors(part: Measure[Result]) -> str:
    errors = total(part, "errors")
    return f"{share(errors, total(part, 'ops'))} errors" if errors else ""


def _caption(by_name: Mapping[str, Measure[Result]], with_latency: int) -> str:
    sentences = []
    if any(len(part.by_repetition) > 1 for part in by_name.values()):
        sentences.append("Each dot is the median over the repetitions.")
    if with_latency > MAX_NAMES:
        sentences.append(f"The slowest {MAX_NAMES} of {with_latency:,} names.")
    if without := len(by_name) - with_latency:
        sentences.append(f"Names with no success have no latency, and are not drawn: {without:,}.")
    return " ".join(sentences)
