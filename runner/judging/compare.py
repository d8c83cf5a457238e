"""Rows held against their baselines: by how much they differ, and how sure that is."""

import math
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from runner.expr.bounds import Side, side_of
from runner.expr.values import is_number
from runner.judging import intervals
from runner.judging.directions import direction
from runner.judging.intervals import MAX_REPETITIONS, MIN_REPETITIONS, Interval
from runner.judging.pairs import Pair, obstacle
from runner.judging.rows import value_names
from runner.results.comparisons import Cause, ComparisonRecord, ComparisonVerdict, Direction, Labels, Sign
from runner.results.records import Cell
from runner.results.settings import CompareSettings

ALPHA = 0.05
TOLERANCE = 0.02
LANDSLIDE = 10  # a change by this factor needs no interval
_LARGEST = 1e150  # a number beyond this has no square, and so no variance: it counts as infinite


@dataclass(frozen=True)
class Rules:
    """`values` is empty to compare every recorded number.

    `first_look` is the repetition from which the run could have stopped early, if it could.
    """

    values: Sequence[str] = ()
    better: Mapping[str, Direction] = field(default_factory=dict)
    tolerance: float = TOLERANCE
    first_look: int | None = None

    @classmethod
    def of(cls, settings: CompareSettings) -> "Rules":
        first_look = settings["repetitions"]["min"] if "repetitions" in settings else None
        tolerance = settings.get("tolerance", TOLERANCE)
        return cls(settings.get("values", ()), settings.get("better", {}), tolerance, first_look)

    def overridden(self, values: Sequence[str], better: Mapping[str, Direction], tolerance: float | None) -> "Rules":
        """With each of these that is given in place of its own. `better` adds to the directions."""
        return Rules(
            list(dict.fromkeys(values or self.values)),
            {**self.better, **better},
            self.tolerance if tolerance is None else tolerance,
            self.first_look,
        )


@dataclass
class Comparison:
    """A comparison while it is made and shown. ComparisonRecord describes each field."""

    matrix: Labels
    baseline_matrix: Labels
    value: str
    better: Direction | None
    paired: bool
    samples: list[float]
    baseline_samples: list[float]
    verdict: ComparisonVerdict = "inconclusive"
    cause: Cause | None = None
    reason: str | None = None
    ratio: float | None = None
    interval: list[float] | None = None
    difference: float | None = None
    difference_interval: list[float] | None = None
    repetitions_needed: int | None = None
    infinite: list[Sign] = field(default_factory=list)
    baseline_infinite: list[Sign] = field(default_factory=list)
    bound: Side | None = None
    baseline_bound: Side | None = None
    profiled: bool = False
    baseline_profiled: bool = False

    def record(self) -> ComparisonRecord:
        return cast(ComparisonRecord, dict(vars(self)))

    @property
    def made(self) -> bool:
        """Whether both sides had numbers."""
        return all(self.sides())

    @property
    def change_bound(self) -> Side | None:
        """Where the true ratio or difference lies, if a side is only a bound. That is always further out."""
        if not self.bound and not self.baseline_bound:
            return None
        rose = self.bound == Side.AT_LEAST or self.baseline_bound == Side.AT_MOST
        return Side.AT_LEAST if rose else Side.AT_MOST

    def sides(self) -> tuple[list[float], list[float]]:
        """The baseline's repetitions and the row's, with the infinite ones, which JSON cannot hold as samples."""
        before = self.baseline_samples + [sign * math.inf for sign in self.baseline_infinite]
        return before, self.samples + [sign * math.inf for sign in self.infinite]


def compare(pairs: Sequence[Pair], rules: Rules) -> list[Comparison]:
    """The intervals hold together with 95% confidence: each gets an equal part of the 5% (Bonferroni)."""
    sampled = [
        (pair, _sampled(pair, name, rules.better.get(name) or direction(name)))
        for pair in pairs
        for name in rules.values or _numeric_names(pair.row.cells + pair.baseline.cells)
    ]
    found = [comparison for _, comparison in sampled]
    if rules.first_look and all(pair.paired for pair in pairs):
        _settle_at_any_time(sampled, rules, rules.first_look)
    else:
        testable = [each for each in found if not each.cause]
        for comparison in testable:
            method = intervals.paired if comparison.paired else intervals.unpaired
            _settle(comparison, method(*_scaled(comparison), ALPHA / len(testable)), rules.tolerance)
    for comparison in found:
        if comparison.cause == "infinite":
            _settle_infinite(comparison)
        elif comparison.cause in ("noisy", "too_few"):
            _settle_landslide(comparison)
        if comparison.cause not in ("no_numbers", "not_run", "no_baseline"):
            _discount_bounds(comparison)
    return found


def _numeric_names(cells: Sequence[Cell]) -> list[str]:
    return [name for name in value_names(cells) if any(is_number(cell.recorded(name)) for cell in cells)]


def _settle_at_any_time(sampled: Sequence[tuple[Pair, Comparison]], rules: Rules, first_look: int) -> None:
    """The 5% is shared out once, among what there was to compare at the first look, testable then or not."""
    sharing = []
    for pair, comparison in sampled:
        early = [cell for cell in pair.row.cells + pair.baseline.cells if cell.repetition <= first_look]
        if rules.values or any(is_number(cell.recorded(comparison.value)) for cell in early):
            sharing.append((pair, comparison))
        elif not comparison.cause:
            comparison.cause = "late"
            comparison.reason = f"it had no number in the first {first_look} repetitions: name it in `compare.values`"
    for pair, comparison in sharing:
        if comparison.cause:
            continue
        # A row may have fewer repetitions of its own.
        first = max(MIN_REPETITIONS, min(first_look, pair.row.repetitions, pair.baseline.repetitions))
        have = len(comparison.samples) if comparison.paired else 0
        if have < first <= _possible_pairs(pair, comparison.value):
            _lost_too_many(comparison)
        elif have < first:
            _too_few(comparison, have, first)
        else:
            interval = intervals.paired_at_any_time(*_scaled(comparison), ALPHA / len(sharing), first)
            _settle(comparison, interval, rules.tolerance)


def _possible_pairs(pair: Pair, name: str) -> int:
    """How many there would be if the row had given a number in each of its repetitions."""
    return sum(repetition <= pair.row.repetitions for repetition in pair.baseline.value(name).numbers)


def _lost_too_many(comparison: Comparison) -> None:
    comparison.cause, comparison.reason = "no_numbers", "too few of its repetitions gave a number to judge it"


def _too_few(comparison: Comparison, have: int, needed: int) -> None:
    comparison.cause, comparison.repetitions_needed = "too_few", needed
    comparison.reason = f"too few repetitions ({have}): it takes at least {needed}"


def _sampled(pair: Pair, name: str, better: Direction | None) -> Comparison:
    """The two sides' repetitions. It has a `cause` if no interval can be computed from them."""
    lacking, lacking_before = obstacle(pair.row, name), obstacle(pair.baseline, name)
    after = {} if lacking else pair.row.value(name).numbers
    before = {} if lacking_before else pair.baseline.value(name).numbers
    shared = [n for n in after if n in before]
    paired = pair.paired and bool(shared)
    lost_too_many = len(shared if paired else after) < MIN_REPETITIONS <= min(len(before), pair.row.repetitions)
    if paired:
        after, before = {n: after[n] for n in shared}, {n: before[n] for n in shared}
    found = Comparison(pair.row.matrix, pair.baseline.matrix, name, better, paired, [], [])
    found.samples, found.infinite, found.bound = _sorted_out(after.values())
    found.baseline_samples, found.baseline_infinite, found.baseline_bound = _sorted_out(before.values())
    found.profiled, found.baseline_profiled = pair.row.is_profiled(name), pair.baseline.is_profiled(name)
    if lacking_before:
        found.cause, found.reason = "no_baseline", f"the baseline {lacking_before}"
    elif lacking:
        found.cause = "no_numbers" if pair.row.repetitions else "not_run"
        found.reason = f"it {lacking}"
    elif lost_too_many:
        _lost_too_many(found)
    elif found.infinite or found.baseline_infinite:
        found.cause, found.reason = "infinite", "a repetition is infinite, so there is no interval"
    else:
        _estimate(found)
        if (have := min(len(after), len(before))) < MIN_REPETITIONS:
            _too_few(found, have, MIN_REPETITIONS)
    return found


def _sorted_out(numbers: Collection[float]) -> tuple[list[float], list[Sign], Side | None]:
    """The finite numbers, the signs of the others, and the side on which the true mean lies if any is a bound."""
    finite = [each for each in numbers if abs(each) <= _LARGEST]
    signs: list[Sign] = [1 if each > 0 else -1 for each in numbers if abs(each) > _LARGEST]
    sides = {side for each in numbers if (side := side_of(each))}
    if len(sides) > 1:
        return finite, signs, Side.UNKNOWN
    return finite, signs, next(iter(sides), None)


def _scaled(comparison: Comparison) -> tuple[list[float], list[float]]:
    """Logarithms turn a ratio into a difference. Zero has none, and then the values are taken as they are."""
    before, after = comparison.baseline_samples, comparison.samples
    if _positive(comparison):
        return list(map(math.log, before)), list(map(math.log, after))
    return before, after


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


def _settle(comparison: Comparison, interval: Interval, tolerance: float) -> None:
    if _positive(comparison):
        comparison.interval, margin = [_exp(interval.low), _exp(interval.high)], math.log1p(tolerance)
    else:
        comparison.difference_interval = [interval.low, interval.high]
        margin = tolerance * abs(statistics.fmean(comparison.baseline_samples))
    if -margin <= interval.low and interval.high <= margin:
        comparison.verdict = "no_difference"
    elif interval.low <= margin and -margin <= interval.high:
        _too_noisy(comparison, interval, margin)
    else:
        _conclude(comparison, "higher" if interval.centre > 0 else "lower")


def _conclude(comparison: Comparison, moved: Direction, reason: str | None = None) -> None:
    comparison.repetitions_needed = None
    if comparison.better:
        comparison.verdict = "better" if moved == comparison.better else "worse"
        comparison.cause, comparison.reason = None, reason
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


def _settle_landslide(comparison: Comparison) -> None:
    """The spread of the larger side alone can make an interval so wide that even a total loss lies within it."""
    before, after = comparison.sides()
    if min(before + after) < 0:
        return
    wanted_high = comparison.better == "higher"
    baseline_was_higher = min(before) > 0 or max(after) < statistics.median(before)
    if wanted_high and statistics.median(after) == 0 and baseline_was_higher:
        _conclude(comparison, "lower", "it fell to zero")
    elif comparison.cause == "too_few":
        return
    elif wanted_high and _dwarfs(min(before), statistics.median(after)):
        _conclude(comparison, "lower", f"its median is at most 1/{LANDSLIDE} of the baseline's lowest")
    elif _dwarfs(min(before), max(after)):
        _conclude(comparison, "lower", f"every repetition is at most 1/{LANDSLIDE} of the baseline's lowest")
    elif _dwarfs(min(after), max(before)):
        _conclude(comparison, "higher", f"every repetition is at least {LANDSLIDE} times the baseline's highest")


def _dwarfs(large: float, small: float) -> bool:
    return large > 0 and large >= LANDSLIDE * small


def _settle_infinite(comparison: Comparison) -> None:
    """Like a DNF, one infinitely bad repetition is a regression where the baseline has none. Else medians decide."""
    before, after = map(statistics.median, comparison.sides())
    new = set(comparison.infinite) - set(comparison.baseline_infinite)
    if new and not comparison.better:
        comparison.cause, comparison.reason = "no_numbers", "a repetition is infinite"
    elif comparison.better == "lower" and 1 in new:
        _conclude(comparison, "higher", "a repetition is infinite")
    elif comparison.better == "higher" and -1 in new:
        _conclude(comparison, "lower", "a repetition is infinite")
    elif math.isinf(after - before):
        _conclude(comparison, "higher" if after > before else "lower", "one of the medians is infinite")


def _discount_bounds(comparison: Comparison) -> None:
    """A lower bound can show only that its side is the higher one, and an upper bound only the reverse."""
    if not comparison.bound and not comparison.baseline_bound:
        return
    if comparison.verdict in ("better", "worse"):
        rose = (comparison.verdict == "better") == (comparison.better == "higher")
        higher = comparison.bound if rose else comparison.baseline_bound
        lower = comparison.baseline_bound if rose else comparison.bound
        if higher in (None, Side.AT_LEAST) and lower in (None, Side.AT_MOST):
            return
    comparison.verdict, comparison.cause, comparison.repetitions_needed = "inconclusive", "bounded", None
    comparison.ratio = comparison.interval = comparison.difference = comparison.difference_interval = None
    comparison.reason = "a value is only a bound, such as the rate of a search that ended before the server's limit"
