"""A bisect's cells over its commits."""

import statistics

from runner.judging.bisecting.failures import NewFailure
from runner.judging.bisecting.replay import Replay
from runner.report.plots import scales
from runner.report.plots.svg import BLUE, GREY, GRID, MARGIN, RED, WIDTH, Drawing, Plot
from runner.report.units import shown

_LEFT, _RIGHT, _TOP, _HEIGHT = 100, WIDTH - MARGIN - 36, 44, 240
_LABELS = 8


def readings(replay: Replay, place: int) -> tuple[list[float], float | None]:
    """A commit's values and their median; or for checks, only the percentage of its cells that failed."""
    question = replay.search.question
    own = [reading for commit, reading in replay.search.samples if commit == place and question.tells(reading)]
    if not own:
        return [], None
    if not isinstance(question, NewFailure):
        return own, statistics.median(own)
    percent = 100 * statistics.fmean(
        question.symptom in each.seen if question.symptom else bool(each.seen) for each in own
    )
    return [percent], percent


def commits_plot(replay: Replay) -> Plot | None:
    points = {place: readings(replay, place) for place in sorted({commit for commit, _ in replay.search.samples})}
    values = [value for own, _ in points.values() for value in own]
    if not values:
        return None
    name, last = replay.task["value"], len(replay.commits) - 1
    scale = scales.fitting(values, name, 5, zero=False) if name else scales.linear([0, 100], "", 5)
    title = f"{name or 'Cells that failed, in percent,'} over the commits"

    def x(place: float) -> float:
        return _LEFT + (place + 0.5) / (last + 1) * (_RIGHT - _LEFT)

    def y(value: float) -> float:
        return _TOP + (1 - scale.share(value)) * _HEIGHT

    drawing = Drawing()
    drawing.heading(title)
    for at, label in scale.ticks:
        drawing.path(f"M{_LEFT} {y(at):.1f}H{_RIGHT}", GRID)
        drawing.text(_LEFT - 8, y(at) + 4, label, anchor="end")
    for place in sorted({round(n * last / _LABELS) for n in range(_LABELS + 1)}):
        drawing.text(x(place), _TOP + _HEIGHT + 28, replay.commits[place]["sha"][:7], anchor="middle")
    span = replay.answer.span if replay.answer else None
    if span:
        drawing.shade(x(span[0] + 0.5), max(x(span[1] + 0.5), x(span[0] + 0.5) + 2), _TOP, _HEIGHT, 0.25)
    for place in replay.search.skipped:
        tip = f"{replay.commits[place]['sha'][:12]} was skipped"
        drawing.path(f"M{x(place) - 3:.1f} {_TOP + _HEIGHT + 6}l6 6m0 -6l-6 6", GREY, 1.5, tip=tip)
    for place, (own, middle) in points.items():
        commit = replay.commits[place]
        for value in own:
            tip = f"{commit['sha'][:12]} {commit['subject']}: {shown(value, name or '')}"
            drawing.dot(x(place), y(value), RED if span and place >= span[1] else BLUE, tip)
        if name and middle is not None:
            drawing.path(f"M{x(place) - 6:.1f} {y(middle):.1f}h12", GREY, 2)
    caption = "A dot for each cell, and a bar at a commit's median. " if name else ""
    caption += "The oldest commit is on the left. The candidates are shaded, and a cross is a skipped commit."
    return drawing.plot(title, _TOP + _HEIGHT + 40, caption)
