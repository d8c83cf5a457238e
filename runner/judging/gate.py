"""The regression gate: whether comparisons let a run pass, for `runner compare` and for `fail_on`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from runner.expr.errors import suggest
from runner.expr.values import is_number
from runner.judging.compare import Comparison, Rules, compare
from runner.judging.directions import direction
from runner.judging.pairs import pairs_across, require_one_layer
from runner.judging.rows import matrix_label, rows_of, value_names
from runner.results.records import Cell, Check, Results
from runner.results.settings import FailOn
from runner.spec.problems import BadInput

MAX_OBJECTIONS = 5
_CHECK_NAMES = {"worse": "Nothing got worse", "unproven": "Every value is shown to be no worse"}


@dataclass(frozen=True)
class GateVerdict:
    """`regressions` are some of the `comparisons`. `blind` says that none of those could have shown one.

    `unmeasured` has a sentence for each value that was meant to be judged, and is a number on neither side.
    """

    comparisons: list[Comparison]
    regressions: list[Comparison]
    blind: bool
    unmeasured: list[str]

    @property
    def passed(self) -> bool:
        return not self.regressions and not self.blind and not self.unmeasured


def judge_runs(earlier: Results, later: Results, rules: Rules) -> GateVerdict:
    """Raises BadInput if the runs cannot be compared, or the rules name a value that neither has."""
    require_one_layer(earlier, later.layer)
    recorded = value_names(earlier.cells + later.cells)
    for name in (*rules.values, *rules.better):
        if recorded and name not in recorded:
            raise BadInput(f"neither run recorded a value '{name}'{suggest(name, recorded)}")
    return _judged(compare(pairs_across(rows_of(later), earlier), rules), earlier.cells + later.cells, rules)


def _judged(comparisons: list[Comparison], cells: Sequence[Cell], rules: Rules) -> GateVerdict:
    regressions = list(filter(regressed, comparisons))
    return GateVerdict(comparisons, regressions, blind(comparisons), list(_unmeasured(cells, rules)))


def _unmeasured(cells: Sequence[Cell], rules: Rules) -> Iterator[str]:
    """A value is meant to be judged if the rules name it, or if it has a direction and is a number as text."""
    for name in rules.values or value_names(cells):
        given = [cell.recorded(name) for cell in cells if name in cell.values]
        if any(map(is_number, given)):
            continue
        if any(map(_is_number_as_text, given)) and (rules.better.get(name) or direction(name)):
            yield f"{name} is text, which is never compared: record a number, as with `| float`"
        elif rules.values:
            yield f"no cell recorded a number for {name}" if given else f"no cell recorded {name}"


def _is_number_as_text(value: object) -> bool:
    if not isinstance(value, str):
        return False
    try:
        float(value)
    except ValueError:
        return False
    return True


def as_checks(fail_on: FailOn, comparisons: list[Comparison], cells: Sequence[Cell], rules: Rules) -> list[Check]:
    """The check that `fail_on` asks for, if any. `cells` are those of both sides."""
    if fail_on == "never":
        return []
    gate = _judged(comparisons, cells, rules)
    undecided = [each for each in comparisons if each.verdict == "inconclusive" and not regressed(each)]
    reasons = list(objections(gate, how_far))
    if fail_on == "unproven":
        reasons += [f"{subject(each)} is inconclusive ({each.reason})" for each in undecided]
    check = _check(fail_on)
    if reasons:
        more = len(reasons[MAX_OBJECTIONS:])
        check.verdict = "fail" if gate.regressions else "no_data"
        check.reason = "; ".join(reasons[:MAX_OBJECTIONS]) + (f"; and {more:,} more" if more else "")
    else:
        check.verdict, check.observed = "pass", {"comparisons": len(comparisons), "inconclusive": len(undecided)}
    return [check]


def without_baseline(fail_on: FailOn) -> list[Check]:
    if fail_on == "never":
        return []
    return [replace(_check(fail_on), reason="there is no baseline: `report.compare.run` is empty")]


def _check(fail_on: FailOn) -> Check:
    return Check(_CHECK_NAMES[fail_on], f"fail_on: {fail_on}", "skipped")


def objections(gate: GateVerdict, change: Callable[[Comparison], object]) -> Iterator[str]:
    """The reasons for which the gate fails, the largest change first. `change` puts a comparison's size in words."""
    for each in sorted(gate.regressions, key=lambda each: (each.verdict != "worse", -size(each))):
        if each.verdict == "worse":
            yield f"{subject(each)} is worse: {each.reason or change(each)}"
        else:
            yield f"{subject(each)} was measured only in the baseline ({each.reason})"
    yield from gate.unmeasured
    if gate.blind:
        yield "no value could be judged, so a regression would have gone unseen"


def size(comparison: Comparison) -> float:
    """Ranks changes, whether up or down. One without a ratio, as from zero, counts as the largest."""
    return abs(math.log(comparison.ratio)) if comparison.ratio else math.inf


def subject(comparison: Comparison) -> str:
    return f"{comparison.value} [{matrix_label(comparison.matrix)}]" if comparison.matrix else comparison.value


def how_far(comparison: Comparison) -> str:
    """Such as "up 12%", for a comparison that has a ratio or a difference."""
    at_least = "at least " if comparison.change_bound else ""
    if comparison.ratio is None:
        difference = comparison.difference or 0
        return f"{'up' if difference > 0 else 'down'} by {at_least}{abs(difference):.4g}"
    if comparison.ratio >= 2:
        return f"{at_least}{comparison.ratio:,.1f} times as high"
    percent = 100 * (comparison.ratio - 1)
    digits = 2 if abs(percent) < 99 else 6  # what is left of the value must not be rounded away
    return f"{'up' if percent > 0 else 'down'} {at_least}{abs(percent):.{digits}g}%"


def regressed(comparison: Comparison) -> bool:
    """What the baseline measured and this run did not counts: a run that does not finish is the worst regression."""
    return comparison.verdict == "worse" or comparison.cause in ("no_numbers", "not_run")


def blind(comparisons: Sequence[Comparison]) -> bool:
    """Whether no value could be judged, so that a regression would have gone unseen.

    Values without a direction can show only that nothing changed, and do not once one of them has.
    """
    if any(each.cause == "no_direction" for each in comparisons):
        comparisons = [each for each in comparisons if each.better]
    return not any(map(_could_show_a_regression, comparisons))


def _could_show_a_regression(comparison: Comparison) -> bool:
    """A noisy value would still show a large one, as long as it is known which way is worse."""
    if comparison.verdict != "inconclusive":
        return True
    return comparison.cause == "noisy" and comparison.better is not None
