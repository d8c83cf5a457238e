"""The regression gate: which comparisons keep a run from passing it."""

from collections.abc import Sequence

from runner.judging.compare import Comparison


def regressed(comparison: Comparison) -> bool:
    """What the baseline measured and this run did not counts: a run that does not finish is the worst regression."""
    return comparison.verdict == "worse" or comparison.cause in ("no_numbers", "not_run")


def blind(comparisons: Sequence[Comparison]) -> bool:
    """Whether no value could be judged, so that a regression would have gone unseen."""
    return not any(each.verdict != "inconclusive" or (each.cause == "noisy" and each.better) for each in comparisons)
