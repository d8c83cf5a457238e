"""A trend as a page, as text for the terminal, and as JSON."""

from collections.abc import Sequence
from pathlib import Path

from runner.judging.trend.groups import Group
from runner.judging.trend.series import Change, Series, changes_of
from runner.report.escaping import one_line
from runner.report.formats.summary import text_table
from runner.report.formats.templates import render
from runner.report.plots.trend import trend_plot
from runner.report.tables.table import brief
from runner.report.tables.trend import Overview
from runner.report.units import shown
from runner.results.archive import Archive

PAGE = "trend.html"
MAX_PLOTS = 300
_MAX_LINES = 10


def page(archive: Archive, groups: Sequence[Group], all_series: Sequence[Series], seen: Overview) -> str:
    """A group stands where its worst series does."""
    titles = {id(group): title for group, title in zip(groups, seen.titles, strict=True)}
    drawn = [series for series in all_series if series.points]
    by_group: dict[int, list[Series]] = {}
    for series in drawn[:MAX_PLOTS]:
        by_group.setdefault(id(series.group), []).append(series)
    sections = [
        {"title": titles[key], "about": _about(members[0].group), "plots": list(map(trend_plot, members))}
        for key, members in by_group.items()
    ]
    return render(PAGE, {"seen": seen, "sections": sections, "undrawn": len(drawn[MAX_PLOTS:]), "archive": archive})


def _about(group: Group) -> str:
    params = ", ".join(f"{name}={brief(shown(value))}" for name, value in group.params.items())
    parts = [f"Machine: {group.machine}.", group.layer and f"Layer: {group.layer}.", params and f"Params: {params}."]
    return " ".join(filter(None, parts))


def text(seen: Overview, path: Path) -> str:
    warnings = [f"Warning: {one_line(warning)}" for warning in seen.warnings[:_MAX_LINES]]
    if more := len(seen.warnings[_MAX_LINES:]):
        warnings.append(f"… and {more:,} more warnings")
    blocks = [
        f"Trend: {seen.headline}\n{seen.tally}",
        text_table(seen.steps or seen.latest, _MAX_LINES),
        "\n".join(warnings),
        f"Report: {one_line(path)}",
    ]
    return "\n\n".join(filter(None, blocks))


def document(archive: Archive, all_series: Sequence[Series], seen: Overview, path: Path) -> dict[str, object]:
    return {
        "runs": len(archive.runs),
        "changes": list(map(_change, changes_of(all_series))),
        "series": list(map(_series, all_series)),
        "skipped": [{"path": str(each.path), "reason": each.reason} for each in archive.skipped],
        "copies": list(map(str, archive.copies)),
        "warnings": seen.warnings,
        "report": str(path),
    }


def _identity(series: Series) -> dict[str, object]:
    group = series.group
    return {
        "value": series.value,
        "matrix": series.matrix,
        "scenario": group.scenario,
        "layer": group.layer,
        "machine": group.machine,
        "params": group.params,
        "better": series.better,
    }


def _change(change: Change) -> dict[str, object]:
    last, first = change.before.points[-1], change.after.points[0]
    return _identity(change.series) | {
        "before": last.run.results.id,
        "after": first.run.results.id,
        "ratio": change.ratio,
        "verdict": change.verdict,
        "before_median": change.before.median,
        "after_median": change.after.median,
        "before_commit": last.commit,
        "after_commit": first.commit,
        "conditions": change.conditions,
    }


def _series(series: Series) -> dict[str, object]:
    points = [
        {
            "run": point.run.results.id,
            "started_at": point.run.results.started_at,
            "commit": point.commit,
            "median": point.number,
            "failed": point.failed,
        }
        for point in series.points
    ]
    gaps = [{"run": gap.run.results.id, "reason": f"it {gap.reason}"} for gap in series.gaps]
    return _identity(series) | {"points": points, "gaps": gaps}
