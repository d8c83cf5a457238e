"""The verdict of the regression gate, put in words for `runner compare` and for a run's reports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runner.judging.compare import Comparison
from runner.judging.gate import GateVerdict, objections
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
        list(objections(gate, change)),
    )


def _warnings(earlier: Results, later: Results, comparisons: list[Comparison]) -> Iterator[str]:
    for which, run in (("The baseline", earlier), ("The second run", later)):
        if run.status != "passed":
            yield f"{which} did not pass: its verdict is {RUN_WORDS[run.status]}."
    if not comparisons:
        yield "Only numbers that `record` steps give are compared, and these runs have none."
    yield from _unsettled([each.verdict for each in comparisons])


def gate_warnings(results: Results) -> list[str]:
    """What a run that passed `fail_on: worse` has not shown."""
    if results.status != "passed" or results.report.get("compare", {}).get("fail_on") != "worse":
        return []
    return list(_unsettled([each["verdict"] for each in results.comparisons]))


def _unsettled(verdicts: Sequence[str]) -> Iterator[str]:
    if unsettled := verdicts.count("inconclusive"):
        yield f"{counted(unsettled, 'comparison')} of {len(verdicts):,} could hide a regression: see the notes."
