"""The regression gate: which comparisons keep a run from passing it."""

from collections.abc import Sequence

from runner.judging.compare import Comparison


def regressed(comparison: Comparison) -> bool:
    """A number that is gone counts, since a run that does not finish is the worst regression of all."""
    return comparison.verdict == "worse" or comparison.cause == "no_numbers"


def blind(comparisons: Sequence[Comparison]) -> bool:
    """Whether no value could be judged, so that a regression would have gone unseen."""
    return not any(each.verdict != "inconclusive" or (each.cause == "noisy" and each.better) for each in comparisons)
