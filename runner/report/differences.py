"""Comparisons as a report shows them."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.report.compare import Comparison
from runner.report.rows import label, matrix_label
from runner.report.tables import MAX_ROWS, Entry, Line, Table, brief, table
from runner.report.units import plain, shown
from runner.results.records import Results

DRIFT = (
    "These are separate runs, so whatever drifted between them (the machine, the network, other work) is part of "
    "every difference, and no interval allows for it. Builds interleaved in one run are free of that."
)
_TONES = {"better": "good", "worse": "bad", "inconclusive": "warn"}


@dataclass(frozen=True)
class Differences:
    """`drift` and `changed`, the conditions and params that differ, are there only for two separate runs."""

    sentence: str
    table: Table
    drift: str
    changed: Table


def differences(
    comparisons: Sequence[Comparison], tolerance: float, results: Results, earlier: Results | None
) -> Differences:
    verdicts = Counter[str](each.verdict for each in comparisons)
    order = ("worse", "better", "no_difference", "inconclusive")
    counts = ", ".join(f"{verdicts[each]:,} {each.replace('_', ' ')}" for each in order if verdicts[each])
    if earlier:
        against = f"the run of {earlier.started_at}"
    else:
        axis = results.report["compare"]["axis"]
        against = f"{axis}={label(comparisons[0].baseline_matrix[axis])}"
    if len(comparisons) > MAX_ROWS:
        comparisons = sorted(comparisons, key=lambda each: order.index(each.verdict))
    tested = sum(1 for each in comparisons if each.interval or each.difference_interval)
    caption = "Baseline and result are medians; the ratio is that of the geometric means."
    caption += f" The {tested:,} intervals hold together with 95% confidence." * (tested > 1)
    caption += f" A change within {plain(100 * tolerance)}% counts as no difference."
    return Differences(
        f"Against {against}: {counts or 'nothing to compare'}.",
        table(f"Comparison with {against}", map(_line, comparisons), caption=caption),
        DRIFT if earlier else "",
        table("What differs between the runs", _changed(earlier, results) if earlier else ()),
    )


def _line(comparison: Comparison) -> Line:
    def median(samples: Sequence[float]) -> Entry:
        refused = comparison.cause in ("no_numbers", "no_baseline")
        return Entry("–" if refused else shown(statistics.median(samples), comparison.value), number=True)

    verdict = comparison.verdict
    return {
        "Row": matrix_label(comparison.matrix),
        "Value": comparison.value,
        "Baseline": median(comparison.baseline_samples),
        "Result": median(comparison.samples),
        "Ratio (95% interval)": change(comparison),
        "Verdict": Entry(verdict.replace("_", " "), tone=_TONES.get(verdict, "")),
        "Note": comparison.reason or "",
    }


def change(comparison: Comparison) -> Entry:
    def signed(value: float) -> str:
        return "+" * (value > 0) + shown(value, comparison.value)

    if comparison.ratio is not None:
        ends = "-".join(plain(end, 3) for end in comparison.interval or ())
        return Entry(f"{plain(comparison.ratio, 3)}×", ends and f"({ends})", number=True)
    if comparison.difference is not None:
        ends = " to ".join(map(signed, comparison.difference_interval or ()))
        return Entry(f"difference {signed(comparison.difference)}", ends and f"({ends})", number=True)
    return Entry("–", number=True)


def _changed(earlier: Results, results: Results) -> Iterator[Line]:
    def facts(run: Results) -> Mapping[str, Any]:
        params = {f"params.{name}": value for name, value in run.params.items()}
        return {"Scenario": run.scenario} | run.conditions | params

    before, after = facts(earlier), facts(results)
    for name in dict.fromkeys([*before, *after]):
        if before.get(name) != after.get(name):
            first, second = (brief(shown(side.get(name, "–"))) for side in (before, after))
            yield {"Condition": name, "Baseline": first, "This run": second}
