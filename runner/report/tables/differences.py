"""Comparisons as a report shows them."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from runner.expr.bounds import Bound, Side
from runner.judging.compare import Comparison
from runner.judging.gate import how_far, size, subject
from runner.judging.medians import median
from runner.judging.rows import label
from runner.report.tables.table import MAX_ROWS, Entry, Line, Table, axis_columns, brief, profiled, table
from runner.report.units import BOUND_MARKS, denoised, plain, proportion, shown
from runner.results.records import Results

DRIFT = (
    "These are separate runs, so whatever drifted between them (the machine, the network, other work) is part of "
    "every difference, and no interval allows for it. Builds interleaved in one run are free of that."
)
MAX_WORSE = 5
_ORDER = ("worse", "better", "no_difference", "inconclusive")
_TONES = {"better": "good", "worse": "bad"}


@dataclass(frozen=True)
class Differences:
    """Only two separate runs have `drift`, and `changes` of conditions and params, which `changed` shows.

    `worse` has a sentence for each of the largest regressions, with which a report begins.
    """

    sentence: str
    table: Table
    drift: str
    changes: dict[str, list[object]]
    changed: Table
    worse: list[str]


def differences(
    comparisons: Sequence[Comparison], tolerance: float, results: Results, earlier: Results | None
) -> Differences:
    verdicts = Counter[str](each.verdict for each in comparisons)
    counts = ", ".join(f"{verdicts[each]:,} {each.replace('_', ' ')}" for each in _ORDER if verdicts[each])
    if earlier:
        against = f"the run of {earlier.started_at}"
    else:
        axis = results.report["compare"]["axis"]
        against = f"{axis}={label(comparisons[0].baseline_matrix[axis])}"
    tested = sum(1 for each in comparisons if each.interval or each.difference_interval)
    caption = "Baseline and result are geometric means beside a ratio, means beside a difference, and else medians."
    if tested > 1:
        caption += f" The {tested:,} intervals hold together with 95% confidence."
    caption += f" A change within {plain(100 * tolerance)}% counts as no difference."
    if not earlier:
        caption += _stopping(results)
    changes = _changes(earlier, results) if earlier else {}
    return Differences(
        f"Against {against}: {counts or 'nothing to compare'}.",
        table(f"Comparison with {against}", map(_line, worst_first(comparisons, MAX_ROWS)), caption=caption),
        DRIFT if earlier else "",
        changes,
        table("What differs between the runs", (_changed(*each) for each in changes.items())),
        _worse(comparisons),
    )


def _stopping(results: Results) -> str:
    allowed = results.report["compare"].get("repetitions")
    if not allowed:
        return ""
    if results.settled_after:
        ending = f"It stopped after {results.settled_after:,} of at most {allowed['max']:,}, with everything settled"
    else:
        ending = f"It made all {allowed['max']:,}"
    return f" The run looked at its comparisons after each repetition, which the intervals allow for. {ending}."


def _worse(comparisons: Sequence[Comparison]) -> list[str]:
    worse = sorted((each for each in comparisons if each.verdict == "worse"), key=size, reverse=True)
    lines = []
    for each in worse[:MAX_WORSE]:
        before, after = (_figure(each, *side) for side in zip(each.sides(), _bounds(each), strict=True))
        before, after = profiled(before, each.baseline_profiled), profiled(after, each.profiled)
        amount = how_far(each) if each.ratio is not None else each.reason or how_far(each)
        lines.append(f"{subject(each)}: {amount}, from {before} to {after}")
    if more := len(worse[MAX_WORSE:]):
        lines.append(f"{more:,} more, in the comparison's table")
    return lines


def worst_first(comparisons: Sequence[Comparison], room: int) -> Sequence[Comparison]:
    """In the matrix's order if there is room for all."""
    return comparisons if len(comparisons) <= room else sorted(comparisons, key=lambda c: _ORDER.index(c.verdict))


def centre(comparison: Comparison, samples: Sequence[float]) -> float | None:
    """The figure of one side that the ratio or the difference is of."""
    if len(set(samples)) > 1 and comparison.ratio is not None:
        return denoised(statistics.geometric_mean(samples))
    if len(set(samples)) > 1 and comparison.difference is not None:
        return denoised(statistics.fmean(samples))
    return median(samples)


def _bounds(comparison: Comparison) -> tuple[Side | None, Side | None]:
    return comparison.baseline_bound, comparison.bound


def _figure(comparison: Comparison, samples: Sequence[float], bound: Side | None) -> Entry:
    value = centre(comparison, samples)
    if value is None:
        return Entry("–", number=True)
    return Entry(shown(Bound(value, Side(bound)) if bound else value, comparison.value), number=True)


def _line(comparison: Comparison) -> Line:
    before, after = comparison.sides()
    verdict = comparison.verdict.replace("_", " ") if comparison.made else "no comparison"
    counts = dict.fromkeys(f"{len(side):,}" for side in (before, after))
    return axis_columns(comparison.matrix) | {
        "Value": comparison.value,
        "Baseline": profiled(_figure(comparison, before, comparison.baseline_bound), comparison.baseline_profiled),
        "Result": profiled(_figure(comparison, after, comparison.bound), comparison.profiled),
        "n": Entry(", ".join(counts) if comparison.made else "–", number=True),
        "Ratio (95% interval)": change(comparison),
        "Verdict": Entry(verdict, tone=_TONES.get(comparison.verdict, "")),
        "Note": comparison.reason or "",
    }


def change(comparison: Comparison) -> Entry:
    """The ratio, or else the difference, with its interval."""

    def signed(value: float) -> str:
        text = shown(value, comparison.value)
        return f"+{text}" if value > 0 else text

    mark = BOUND_MARKS[side] if (side := comparison.change_bound) else ""
    if comparison.ratio is not None:
        ends = "-".join(proportion(denoised(end), 3) for end in comparison.interval or ())
        return Entry(f"{mark}{proportion(denoised(comparison.ratio), 3)}×", f"({ends})" if ends else "", number=True)
    if comparison.difference is not None:
        ends = " to ".join(map(signed, comparison.difference_interval or ()))
        return Entry(f"difference {mark}{signed(comparison.difference)}", f"({ends})" if ends else "", number=True)
    return Entry("–", number=True)


def _changes(earlier: Results, results: Results) -> dict[str, list[object]]:
    def facts(run: Results) -> Mapping[str, object]:
        params = {f"params.{name}": value for name, value in run.params.items()}
        return {"Scenario": run.scenario} | run.conditions | params

    before, after = facts(earlier), facts(results)
    return {
        name: [before.get(name), after.get(name)] for name in {**before, **after} if before.get(name) != after.get(name)
    }


def _changed(name: str, values: Sequence[object]) -> Line:
    before, after = ("–" if value in (None, "") else brief(shown(value)) for value in values)
    return {"Condition": name, "Baseline": before, "This run": after}
