"""A cell over time: each load's rates, latency and stages, the scraped series, and the faults, on its clock."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from runner.expr.values import is_number
from runner.report.plots import scales
from runner.report.plots.chart import Band, Marker, Panel, Series, chart
from runner.report.plots.svg import BLUE, GREEN, GREY, ORANGE, PALETTE, RED, Plot
from runner.report.plots.thinning import Track
from runner.report.tables.steps import Result, is_effect_of, loads_of, results_of, stored_mapping, stored_rows
from runner.report.units import counted, shown
from runner.results.folder import RunFolder
from runner.results.records import Cell, Fault

MAX_PANELS = 24
MAX_NUMBERS = 100  # in one reading

_LATENCIES = {"p99_ms": ("p99", ORANGE), "p50_ms": ("p50", BLUE), "max_ms": ("max", GREY)}
_Keys = tuple[str, ...]


def has_timeline(cell: Cell) -> bool:
    return any(_sources(cell))


def _sources(cell: Cell) -> Iterator[tuple[str, Result]]:
    for verb, key in (("load", "timeline"), ("scrape", "samples")):
        yield from ((name, result) for name, result in results_of(cell, verb) if result.get(key))


def timeline(title: str, cell: Cell, run: RunFolder, instances: Collection[str]) -> Plot | None:
    """`instances` are the services' names, by which a series under `of` is keyed."""
    panels: list[Panel] = []
    unchanged: list[Panel] = []
    notes, marks = [], _marks(cell, run)
    for name, result in _sources(cell):
        if "timeline" in result:
            if marks or _has_several_seconds(result, run):
                panels += _load_panels(name, result, run)
            continue
        tracks = _tracks(stored_rows(result["samples"], run))
        if tracks is None:
            notes.append(f"'{name}' has over {MAX_NUMBERS} numbers in a reading, too many to draw: `select` some.")
        for panel in _series_panels(name, tracks or {}, instances):
            (unchanged if _is_flat(panel) else panels).append(panel)
    panels = [panel for panel in panels if panel.points]
    if unchanged and panels:
        values = ", ".join(f"{panel.title} = {shown(panel.points[0][1], panel.unit)}" for panel in unchanged)
        notes.append(f"Never changed, and so not drawn: {values}.")
    panels = panels or unchanged  # with no plot, there would be no caption to give their values
    if not panels:
        return None
    if left := len(panels[MAX_PANELS:]):
        notes.append(f"Left out for lack of room: {counted(left, 'panel')}.")
    panels = panels[:MAX_PANELS]
    times = [time for panel in panels for time, _ in panel.points] + [mark.at for mark in marks]
    axis = scales.linear(times, "t_s", 10, zero=False, snug=True)
    return chart(title, axis, "Time on the cell's clock", panels, marks, " ".join(notes))


def _has_several_seconds(load: Result, run: RunFolder) -> bool:
    """One second is a flat line, which says no more than the table of loads."""
    rows = (row for row in stored_rows(load["timeline"], run) if row["span_s"])
    return len(list(islice(rows, 2))) == 2


def _is_flat(panel: Panel) -> bool:
    """A gap is a change too: the source did not answer."""
    has_gap = any(point is None for series in panel.series for point in series.points)
    return len({value for _, value in panel.points}) == 1 and not has_gap


def _stages(load: Result, run: RunFolder) -> list[Band]:
    stages = stored_mapping(load.get("by_stage"), run).items()
    return [Band(stage["start_s"], stage["end_s"], name) for name, stage in stages if stage["end_s"] > stage["start_s"]]


def _marks(cell: Cell, run: RunFolder) -> list[Marker]:
    """A load that setup left running also knows of the cells' faults."""
    faults = list(cell.faults)
    for _, result in loads_of(cell):
        for effect in stored_rows(result.get("faults"), run):
            if not any(is_effect_of(effect, fault) for fault in faults):
                faults.append(Fault(effect["kind"], effect["target"], effect["at_s"]))
    return [Marker(fault.at_s, f"{fault.kind} {fault.target}", GREEN if fault.repair else RED) for fault in faults]


def _load_panels(name: str, load: Result, run: RunFolder) -> list[Panel]:
    tracks = {key: Track() for key in ("ok", "errors", *_LATENCIES)}
    end = None
    for row in stored_rows(load["timeline"], run):
        if not (span := row["span_s"]):
            continue
        values = {
            "ok": row["ok"] / span,
            "errors": row["errors"] / span,
            "p50_ms": row["p50_ms"],
            "p99_ms": row["p99_ms"],
            "max_ms": row["max_ms"],
        }
        for key, track in tracks.items():
            if end is not None and row["t_s"] - end > 0.01:
                track.add(end, None)
            track.add(row["t_s"], values[key])  # a row holds for its whole span, so it is drawn as a step
            track.add(row["t_s"] + span, values[key])
        end = row["t_s"] + span
    rates = [
        Series("offered", GREY, _offered(load, run).points(), dashed=True),
        Series("successes", BLUE, tracks["ok"].points()),
    ]
    if any(point and point[1] for point in tracks["errors"].points()):
        rates.append(Series("errors", RED, tracks["errors"].points()))
    stages = _stages(load, run)
    latencies = [Series(label, colour, tracks[key].points()) for key, (label, colour) in _LATENCIES.items()]
    return [
        Panel(f"{name}: throughput", "ops_per_s", rates, bands=stages),
        Panel(f"{name}: latency", "ms", latencies, log=True, bands=stages),
    ]


def _offered(load: Result, run: RunFolder) -> Track:
    """It ends with the window. The last row may reach into the drain, in which nothing is due."""
    track = Track()
    for row in stored_rows(load["timeline"], run):
        if row.get("offered") is not None:
            span_s = round(min(row["span_s"], load["window"]["end_s"] - row["t_s"]), 5)
            if span_s > 0:
                track.add(row["t_s"], row["offered"] / span_s)
                track.add(row["t_s"] + span_s, row["offered"] / span_s)
    return track


def _tracks(samples: Iterable[Result]) -> dict[_Keys, Track] | None:
    """Each number of the readings, by the keys that lead to it; None if there are too many."""
    tracks: dict[_Keys, Track] = {}
    for sample in samples:
        numbers = dict(_numbers(sample.get("value"), ()))
        tracks |= {keys: Track() for keys in numbers if keys not in tracks}
        if len(tracks) > MAX_NUMBERS:
            return None
        for keys, track in tracks.items():
            track.add(sample["t_s"], numbers.get(keys))
    return tracks


def _numbers(value: object, keys: _Keys) -> Iterator[tuple[_Keys, float]]:
    if isinstance(value, bool):
        yield keys, int(value)
    elif is_number(value):
        yield keys, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _numbers(item, (*keys, key))
    elif isinstance(value, list):  # other than Prometheus samples, items have nothing to know them by next time
        for item in value:
            if isinstance(item, Mapping) and isinstance(item.get("labels"), Mapping) and "name" in item:
                labels = ",".join(f"{key}={text}" for key, text in item["labels"].items())
                yield from _numbers(item.get("value"), (*keys, str(item["name"]), f"{{{labels}}}"))


def _series_panels(name: str, tracks: Mapping[_Keys, Track], instances: Collection[str]) -> Iterator[Panel]:
    """A panel for each quantity, with a line for each instance and set of labels."""
    panels: dict[_Keys, dict[str, Track]] = {}
    for keys, track in tracks.items():
        line = [key for key in keys[:1] if key in instances or re.fullmatch(r".+-\d+", key)]
        line += [key for key in keys[-1:] if key.startswith("{")]
        quantity = tuple(key for key in keys if key not in line)
        panels.setdefault(quantity, {})[" ".join(key.strip("{}") for key in line).strip()] = track
    for quantity, lines in panels.items():
        series = [
            Series(label, PALETTE[n % len(PALETTE)], track.points()) for n, (label, track) in enumerate(lines.items())
        ]
        title = f"{name}: {'.'.join(quantity)}" if quantity else name
        yield Panel(title, quantity[-1] if quantity else name, series)
