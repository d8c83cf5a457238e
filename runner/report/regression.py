"""Two stored runs held against each other, and whether a regression gate lets the second pass."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.expr.errors import suggest
from runner.judging import gate
from runner.judging.compare import Comparison, Rules, compare
from runner.judging.pairs import pairs_across, require_one_layer
from runner.judging.rows import matrix_label, rows_of, value_names
from runner.report.tables.differences import Differences, change, differences
from runner.report.tables.table import counted
from runner.report.tables.verdict import RUN_WORDS
from runner.results.records import Results
from runner.spec.problems import BadInput


@dataclass(frozen=True)
class Review:
    """`objections` are the reasons for a gate to fail."""

    comparisons: list[Comparison]
    differences: Differences
    warnings: list[str]
    objections: list[str]


def review(earlier: Results, later: Results, rules: Rules) -> Review:
    require_one_layer(earlier, later.layer)
    recorded = value_names(earlier.cells + later.cells)
    for name in (*rules.values, *rules.better):
        if recorded and name not in recorded:
            raise BadInput(f"neither run recorded a value '{name}'{suggest(name, recorded)}")
    comparisons = compare(pairs_across(rows_of(later), earlier), rules)
    shown = differences(comparisons, rules.tolerance, later, earlier)
    return Review(comparisons, shown, list(_warnings(earlier, later, comparisons)), list(_objections(comparisons)))


def _warnings(earlier: Results, later: Results, comparisons: list[Comparison]) -> Iterator[str]:
    for which, run in (("The baseline", earlier), ("The second run", later)):
        if run.status != "passed":
            yield f"{which} did not pass: its verdict is {RUN_WORDS[run.status]}."
    if not comparisons:
        yield "Only numbers that `record` steps give are compared, and these runs have none."
    elif unsettled := sum(each.verdict == "inconclusive" for each in comparisons):
        yield f"{counted(unsettled, 'comparison')} of {len(comparisons):,} could hide a regression: see the notes."


def _objections(comparisons: list[Comparison]) -> Iterator[str]:
    for each in filter(gate.regressed, comparisons):
        subject = f"{each.value} [{matrix_label(each.matrix)}]" if each.matrix else each.value
        if each.verdict == "worse":
            yield f"{subject} is worse: {each.reason or change(each)}"
        else:
            yield f"{subject} was measured only in the baseline ({each.reason})"
    if gate.blind(comparisons):
        yield "no value could be judged, so a regression would have gone unseen"
