"""The regression gate: two runs held against each other, and whether the second may pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.expr.errors import suggest
from runner.judging.compare import Comparison, Rules, compare
from runner.judging.pairs import pairs_across, require_one_layer
from runner.judging.rows import rows_of, value_names
from runner.results.records import Results
from runner.spec.problems import BadInput


@dataclass(frozen=True)
class GateVerdict:
    """`regressions` are some of the `comparisons`. `blind` says that none of those could have shown one."""

    comparisons: list[Comparison]
    regressions: list[Comparison]
    blind: bool

    @property
    def passed(self) -> bool:
        return not self.regressions and not self.blind


def judge_runs(earlier: Results, later: Results, rules: Rules) -> GateVerdict:
    """Raises BadInput if the runs cannot be compared, or the rules name a value that neither has."""
    require_one_layer(earlier, later.layer)
    recorded = value_names(earlier.cells + later.cells)
    for name in (*rules.values, *rules.better):
        if recorded and name not in recorded:
            raise BadInput(f"neither run recorded a value '{name}'{suggest(name, recorded)}")
    comparisons = compare(pairs_across(rows_of(later), earlier), rules)
    return GateVerdict(comparisons, list(filter(regressed, comparisons)), blind(comparisons))


def regressed(comparison: Comparison) -> bool:
    """What the baseline measured and this run did not counts: a run that does not finish is the worst regression."""
    return comparison.verdict == "worse" or comparison.cause in ("no_numbers", "not_run")


def blind(comparisons: Sequence[Comparison]) -> bool:
    """Whether no value could be judged, so that a regression would have gone unseen."""
    return not any(map(_could_show_a_regression, comparisons))


def _could_show_a_regression(comparison: Comparison) -> bool:
    """A noisy value would still show a large one, as long as it is known which way is worse."""
    if comparison.verdict != "inconclusive":
        return True
    return comparison.cause == "noisy" and comparison.better is not None
