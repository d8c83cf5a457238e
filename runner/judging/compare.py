"""Rows held against their baselines: by how much they differ, and how sure that is."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from runner.expr.values import is_number
from runner.judging import intervals
from runner.judging.directions import Direction, direction
from runner.judging.intervals import MAX_REPETITIONS, MIN_REPETITIONS, Interval
from runner.judging.rows import Row, absence, key_of, label, rows_of, value_names
from runner.results.records import Results

ALPHA = 0.05
TOLERANCE = 0.02

Outcome = Literal["better", "worse", "no_difference", "inconclusive"]
Cause = Literal["no_numbers", "not_run", "no_baseline", "too_few", "noisy", "no_direction", "bounded"]


@dataclass(frozen=True)
class Rules:
    """`values` is empty to compare every recorded number."""

    values: Sequence[str] = ()
    better: Mapping[str, Direction] = field(default_factory=dict)
    tolerance: float = TOLERANCE

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Rules":
        return cls(settings.get("values", ()), settings.get("better", {}), settings.get("tolerance", TOLERANCE))


@dataclass(frozen=True)
class Pair:
    """`paired` says that the two ran interleaved, so that their repetitions of one number belong together."""

    row: Row
    baseline: Row
    paired: bool


@dataclass
class Comparison:
    """An item of `comparisons` in results.json, where the schema describes each field."""

    matrix: dict[str, Any]
    baseline_matrix: dict[str, Any]
    value: str
    better: Direction | None
    paired: bool
    samples: list[float]
    baseline_samples: list[float]
    verdict: Outcome = "inconclusive"
    cause: Cause | None = None
    reason: str | None = None
    ratio: float | None = None
    interval: list[float] | None = None
    difference: float | None = None
    difference_interval: list[float] | None = None
    repetitions_needed: int | None = None

    @property
    def made(self) -> bool:
        """Whether both sides had numbers."""
        return bool(self.samples and self.baseline_samples)


def pairs_along(rows: Sequence[Row], axis: str, baseline: str | None) -> list[Pair]:
    """Each row with the one that differs from it only in having `baseline`, or else the first value, on `axis`."""
    by_key = {key_of(row.matrix): row for row in rows}
    wanted = label(rows[0].matrix.get(axis)) if baseline is None else baseline
    pairs = []
    for row in rows:
        if label(row.matrix.get(axis)) != wanted:
            matrix = row.matrix | {axis: wanted}
            pairs.append(Pair(row, by_key.get(key_of(matrix)) or Row(matrix), paired=True))
    return pairs


def pairs_across(rows: Sequence[Row], earlier: Results, *, dropped: bool = False) -> list[Pair]:
    """Each row with the same one of an earlier run; with `dropped`, also the rows that only the earlier run has."""
    before = {key_of(row.matrix): row for row in rows_of(earlier)}
    pairs = [Pair(row, before.pop(key_of(row.matrix), Row(row.matrix)), paired=False) for row in rows]
    return pairs + [Pair(Row(row.matrix), row, paired=False) for row in before.values() if dropped]


def compare(pairs: Sequence[Pair], rules: Rules) -> list[Comparison]:
    """The intervals hold together with 95% confidence: each gets an equal part of the 5% (Bonferroni)."""
    found, sides = [], []
    for pair in pairs:
        for name in rules.values or value_names(pair.row.cells + pair.baseline.cells):
            if rules.values or any(is_number(c.values.get(name)) for c in pair.row.cells + pair.baseline.cells):
                found.append(_sampled(pair, name, rules.better.get(name) or direction(name)))
                sides.append(pair)
    testable = [each for each in found if not each.cause]
    for comparison in testable:
        _settle(comparison, ALPHA / len(testable), rules.tolerance)
    for comparison, pair in zip(found, sides, strict=True):
        _mind_bounds(comparison, pair)
    return found


def _mind_bounds(comparison: Comparison, pair: Pair) -> None:
    """A search that the server did not limit gives only a lower bound, which can show its side to be higher."""
    row, baseline = (_bounded(side, comparison.value) for side in (pair.row, pair.baseline))
    moved = comparison.verdict in ("better", "worse")
    higher = (comparison.verdict == "better") == (comparison.better == "higher")
    if comparison.made and ((baseline if higher else row) if moved else (row or baseline)):
        comparison.verdict, comparison.cause, comparison.repetitions_needed = "inconclusive", "bounded", None
        comparison.reason = "a search ended before the server's limit, so its rate is only a lower bound"


def _bounded(row: Row, name: str) -> bool:
    searches = ((cell, step) for cell in row.cells for step in cell.steps.values() if step.get("max_rate"))
    return any(step["limited_by"] != "server" and step["max_rate"] == cell.values.get(name) for cell, step in searches)


def obstacle(row: Row, name: str | None = None) -> str | None:
    """Why the row cannot be compared, in the value `name` or at all."""
    if not row.cells:
        return "was not run"
    if row.has_dnf:
        return "has a DNF"  # the repetitions that finished are the fast ones
    measure = row.value(name) if name else row.measure(lambda cell: cell.values or None)
    if measure.numbers if name else measure.by_repetition:
        return None
    return f"gave no number ({absence(measure.absent)})" if measure.absent else "gave no number"


def _sampled(pair: Pair, name: str, better: Direction | None) -> Comparison:
    lacking, lacking_before = obstacle(pair.row, name), obstacle(pair.baseline, name)
    after = {} if lacking else pair.row.value(name).numbers
    before = {} if lacking_before else pair.baseline.value(name).numbers
    paired = pair.paired and len(shared := [n for n in after if n in before]) > 0
    if paired:
        after, before = {n: after[n] for n in shared}, {n: before[n] for n in shared}
    samples = list(after.values()), list(before.values())
    found = Comparison(pair.row.matrix, pair.baseline.matrix, name, better, paired, *samples)
    if lacking_before:
        found.cause, found.reason = "no_baseline", f"the baseline {lacking_before}"
    elif lacking:
        found.cause, found.reason = "no_numbers" if pair.row.repetitions else "not_run", f"it {lacking}"
    else:
        _estimate(found)
        if (have := min(len(after), len(before))) < MIN_REPETITIONS:
            found.cause, found.repetitions_needed = "too_few", MIN_REPETITIONS
            found.reason = f"too few repetitions ({have}): it takes at least {MIN_REPETITIONS}"
    return found


def _scaled(comparison: Comparison) -> tuple[list[float], list[float]]:
    """Logarithms turn a ratio into a difference. Zero has none, and then the values are taken as they are."""
    sides = comparison.baseline_samples, comparison.samples
    return (list(map(math.log, sides[0])), list(map(math.log, sides[1]))) if _positive(comparison) else sides


def _positive(comparison: Comparison) -> bool:
    return min(comparison.baseline_samples + comparison.samples) > 0


def _exp(value: float) -> float:
    return math.exp(min(value, 700))  # a wild interval must still be a JSON number


def _estimate(comparison: Comparison) -> None:
    before, after = map(statistics.fmean, _scaled(comparison))
    if _positive(comparison):
        comparison.ratio = _exp(after - before)
    else:
        comparison.difference = after - before


def _settle(comparison: Comparison, alpha: float, tolerance: float) -> None:
    before, after = _scaled(comparison)
    interval = (intervals.paired if comparison.paired else intervals.unpaired)(before, after, alpha)
    if _positive(comparison):
        comparison.interval, margin = [_exp(interval.low), _exp(interval.high)], math.log1p(tolerance)
    else:
        comparison.difference_interval = [interval.low, interval.high]
        margin = tolerance * abs(statistics.fmean(before))
    if -margin <= interval.low and interval.high <= margin:
        comparison.verdict = "no_difference"
    elif interval.low <= margin and -margin <= interval.high:
        _too_noisy(comparison, interval, margin)
    else:
        moved = "higher" if interval.centre > 0 else "lower"
        if comparison.better:
            comparison.verdict = "better" if moved == comparison.better else "worse"
        else:
            comparison.cause = "no_direction"
            comparison.reason = f"it is {moved}, but its name does not say which is better: set `better`"


def _too_noisy(comparison: Comparison, interval: Interval, margin: float) -> None:
    """It is settled once the interval clears the edge of the tolerance, on whichever side its centre lies."""
    have = min(len(comparison.samples), len(comparison.baseline_samples))
    needed = intervals.repetitions_for(interval, abs(abs(interval.centre) - margin), have)
    comparison.cause, comparison.repetitions_needed = "noisy", needed
    comparison.reason = (
        f"about {needed:,} repetitions would do" if needed else f"it would take over {MAX_REPETITIONS:,} repetitions"
    )
