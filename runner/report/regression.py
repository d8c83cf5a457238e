"""The verdict of the regression gate, put in words for `runner compare`."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.judging.compare import Comparison
from runner.judging.gate import GateVerdict
from runner.judging.rows import matrix_label
from runner.report.tables.differences import Differences, change, differences
from runner.report.tables.verdict import RUN_WORDS
from runner.report.units import counted
from runner.results.records import Results


@dataclass(frozen=True)
class Review:
    """`objections` are the reasons for which the gate fails."""

    differences: Differences
    warnings: list[str]
    objections: list[str]


def review(earlier: Results, later: Results, gate: GateVerdict, tolerance: float) -> Review:
    return Review(
        differences(gate.comparisons, tolerance, later, earlier),
        list(_warnings(earlier, later, gate.comparisons)),
        list(_objections(gate)),
    )


def _warnings(earlier: Results, later: Results, comparisons: list[Comparison]) -> Iterator[str]:
    for which, run in (("The baseline", earlier), ("The second run", later)):
        if run.status != "passed":
            yield f"{which} did not pass: its verdict is {RUN_WORDS[run.status]}."
    if not comparisons:
        yield "Only numbers that `record` steps give are compared, and these runs have none."
    elif unsettled := sum(each.verdict == "inconclusive" for each in comparisons):
        yield f"{counted(unsettled, 'comparison')} of {len(comparisons):,} could hide a regression: see the notes."


def _objections(gate: GateVerdict) -> Iterator[str]:
    for each in gate.regressions:
        subject = f"{each.value} [{matrix_label(each.matrix)}]" if each.matrix else each.value
        if each.verdict == "worse":
            yield f"{subject} is worse: {each.reason or change(each)}"
        else:
            yield f"{subject} was measured only in the baseline ({each.reason})"
    if gate.blind:
        yield "no value could be judged, so a regression would have gone unseen"
