"""Each value of each row over a group's runs: a point for each run that measured it, and the steps among those."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from runner.expr.bounds import side_of
from runner.expr.values import is_number
from runner.judging.compare import Rules
from runner.judging.directions import direction
from runner.judging.pairs import obstacle
from runner.judging.rows import Key, Row, key_of, rows_of, value_names
from runner.judging.trend.groups import Group, commit_of, lasting_labels
from runner.judging.trend.steps import find_steps
from runner.results.archive import ArchivedRun
from runner.results.comparisons import Direction, Labels

ChangeVerdict = Literal["worse", "changed", "better"]
_ORDER: tuple[ChangeVerdict, ...] = ("worse", "changed", "better")
_NEIGHBOURS = 5


@dataclass(frozen=True)
class Point:
    """A row's median in one run. `place` is the run's index in its group; `failed` says that a repetition failed."""

    place: int
    run: ArchivedRun
    commit: str | None
    number: float
    failed: bool
    profiled: bool


@dataclass(frozen=True)
class Gap:
    """A run that has no point, and why."""

    place: int
    run: ArchivedRun
    reason: str


@dataclass(frozen=True)
class Level:
    """The points between two steps."""

    points: Sequence[Point]
    median: float


@dataclass
class Series:
    group: Group
    matrix: Labels
    value: str
    better: Direction | None = None
    points: list[Point] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    levels: list[Level] = field(default_factory=list)

    @property
    def changes(self) -> list["Change"]:
        return [Change(self, before, after) for before, after in pairwise(self.levels)]

    @property
    def silent(self) -> list[Gap]:
        """The runs since the last point. A value that is no longer measured must not look like a steady one."""
        return [gap for gap in self.gaps if not self.points or gap.place > self.points[-1].place]


@dataclass(frozen=True)
class Change:
    series: Series
    before: Level
    after: Level

    @property
    def ratio(self) -> float | None:
        """None from a level of zero, and where either is negative."""
        if self.before.median <= 0 or self.after.median < 0:
            return None
        ratio = self.after.median / self.before.median
        return ratio if math.isfinite(ratio) else None

    @property
    def verdict(self) -> ChangeVerdict:
        if not self.series.better:
            return "changed"
        rose = self.after.median > self.before.median
        return "better" if rose == (self.series.better == "higher") else "worse"

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first."""
        return _ORDER.index(self.verdict), -abs(math.log(self.ratio)) if self.ratio else -math.inf

    @property
    def conditions(self) -> dict[str, list[object]]:
        """What differs between the runs on the two sides, other than builds and hosts, and may be the cause."""
        before, after = self.before.points[-1].run.results.conditions, self.after.points[0].run.results.conditions
        return {
            name: [before.get(name), after.get(name)]
            for name in before | after
            if before.get(name) != after.get(name)
            and name.lower() not in ("host", "commit")
            and not name.startswith("Build ")
        }


def changes_of(all_series: Iterable[Series]) -> list[Change]:
    return sorted((change for series in all_series for change in series.changes), key=lambda change: change.rank)


def series_of(groups: Iterable[Group]) -> list[Series]:
    """Those with the worst steps come first."""
    found = [series for group in groups for series in _series_in(group)]
    return sorted(found, key=lambda series: min((change.rank for change in series.changes), default=(len(_ORDER), 0)))


def _series_in(group: Group) -> list[Series]:
    rows: list[dict[Key, Row]] = []
    found: dict[tuple[Key, str], Series] = {}
    for run in group.runs:
        rows.append({})
        for row in rows_of(run.results):
            matrix = lasting_labels(run.results, row.matrix)
            key = key_of(matrix)
            rows[-1][key] = row
            for name in value_names(row.cells):
                if (key, name) not in found and any(is_number(cell.recorded(name)) for cell in row.cells):
                    found[key, name] = Series(group, matrix, name)
    rules = Rules.of(group.runs[-1].results.report.get("compare", {}))
    for (key, name), series in found.items():
        series.better = rules.better.get(name) or direction(name)
        for place, run in enumerate(group.runs):
            _add(series, place, run, rows[place].get(key))
        _drop_profiled(series)
        _drop_flattering(series)
        series.gaps.sort(key=lambda gap: gap.place)
        numbers = [point.number for point in series.points]
        edges = [0, *find_steps(numbers, rules.tolerance), len(numbers)] if numbers else []
        series.levels = [Level(series.points[a:b], statistics.median(numbers[a:b])) for a, b in pairwise(edges)]
    return list(found.values())


def _add(series: Series, place: int, run: ArchivedRun, row: Row | None) -> None:
    if row is None:
        series.gaps.append(Gap(place, run, "was not run"))
        return
    median = row.value(series.value).median
    if (reason := obstacle(row, series.value)) or median is None:
        series.gaps.append(Gap(place, run, reason or "gave no number"))
    elif side_of(median):
        series.gaps.append(Gap(place, run, "gave only a bound"))
    elif not math.isfinite(median):
        series.gaps.append(Gap(place, run, "was infinite"))
    else:
        failed = any(cell.status == "failed" for cell in row.cells)
        profiled = any(series.value in cell.profiled_values for cell in row.cells)
        series.points.append(Point(place, run, commit_of(run.results, row.matrix), median, failed, profiled))


def _drop_profiled(series: Series) -> None:
    """A profiler's cost is no step. A value that is always profiled can still be held against itself."""
    if not all(point.profiled for point in series.points):
        series.gaps += [Gap(each.place, each.run, "ran under a profiler") for each in series.points if each.profiled]
        series.points = [point for point in series.points if not point.profiled]


def _drop_flattering(series: Series) -> None:
    """A slowdown often fails a check, and must still show. But a broken system is often fast, and that is no gain.

    So a failed run keeps its point only if that is no better than the best of the latest runs that passed.
    """
    passed = [point.number for point in series.points if not point.failed]
    if not passed:
        return
    kept, seen = [], 0
    for point in series.points:
        seen += not point.failed
        near = passed[max(0, seen - _NEIGHBOURS) : seen or _NEIGHBOURS]
        too_low = point.number < min(near) and series.better != "higher"
        too_high = point.number > max(near) and series.better != "lower"
        if point.failed and (too_low or too_high):
            series.gaps.append(Gap(point.place, point.run, "failed, with a number that may flatter it"))
        else:
            kept.append(point)
    series.points = kept
