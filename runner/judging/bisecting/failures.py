"""The question "where did this begin to fail?", also when it fails only now and then."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from runner.judging.bisecting.question import Change, Finding

_ALPHA = 0.005  # at each look. Five failures against five passes are just enough.
_PAIRS_TO_GIVE_UP = 20


@dataclass(frozen=True)
class Symptoms:
    """What went wrong in a cell. `unknown` could not show in it, and neither could anything else unless `complete`."""

    seen: frozenset[str] = frozenset()
    complete: bool = True
    unknown: frozenset[str] = frozenset()


Pairs = Sequence[tuple[Symptoms, Symptoms]]


class NewFailure:
    """It follows the one symptom that best tells the ends apart, so that a commit's other troubles mislead nobody."""

    looks: Sequence[int] = (5, 8, 12, 20, 30, 44, 60, 80)
    patience = 30

    def __init__(self) -> None:
        self.symptom: str | None = None
        self._rise = 1.0  # in the share of cells that fail, from the good commit to the bad one

    def tells(self, reading: Symptoms) -> bool:
        if self.symptom is None or self.symptom in reading.seen:
            return True
        return reading.complete and self.symptom not in reading.unknown

    def judge_ends(self, pairs: Pairs) -> Finding:
        symptoms = sorted({symptom for pair in pairs for reading in pair for symptom in reading.seen})
        counts = {symptom: _counts(pairs, symptom) for symptom in symptoms}
        rises = {symptom: after - before for symptom, (before, after) in counts.items()}
        if rises:
            worst = max(rises, key=lambda symptom: rises[symptom])
            if _by_chance(*counts[worst], len(pairs)) < _ALPHA:
                self.symptom, self._rise = worst, rises[worst] / len(pairs)
                return "worse"
        if any(rise > 0 for rise in rises.values()):
            return "unsure"
        if any(_by_chance(after, before, len(pairs)) < _ALPHA for before, after in counts.values()):
            return "better"
        return "same" if len(pairs) >= _PAIRS_TO_GIVE_UP else "unsure"

    def judge_span(self, pairs: Pairs, share: float) -> Finding:
        before, after = _counts(pairs, self.symptom)
        expected = self._rise * len(pairs)
        if after - before > share * expected:
            return "worse" if _by_chance(before, after, len(pairs)) < _ALPHA else "unsure"
        return "same" if expected >= 5 else "unsure"

    def log_likelihoods(self, samples: Sequence[tuple[int, Symptoms]], firsts: Sequence[int]) -> list[float]:
        """Of one rate of failure before the commit and another from it on, with both integrated out."""
        told = [(commit, self.symptom in reading.seen) for commit, reading in samples if self.tells(reading)]
        return [
            _one_rate([failed for commit, failed in told if commit < first])
            + _one_rate([failed for commit, failed in told if commit >= first])
            for first in firsts
        ]

    def change(self, pairs: Pairs) -> Change:
        return Change(len(pairs), failures=_counts(pairs, self.symptom))


def _counts(pairs: Pairs, symptom: str | None) -> tuple[int, int]:
    """How often each side had the symptom, or any if none is given."""
    before, after = (
        sum(symptom in reading.seen if symptom else bool(reading.seen) for reading in side)
        for side in zip(*pairs, strict=True)
    )
    return before, after


def _by_chance(fewer: int, more: int, each: int) -> float:
    """Fisher's exact test: how likely one of two equal sides, of `each` cells, is to get `more` of the failures."""
    total = fewer + more
    ways = sum(math.comb(each, n) * math.comb(each, total - n) for n in range(more, total + 1))
    return ways / math.comb(2 * each, total)


def _one_rate(outcomes: Sequence[bool]) -> float:
    """Under Jeffreys's prior, up to a constant."""
    failed = sum(outcomes)
    return math.lgamma(failed + 0.5) + math.lgamma(len(outcomes) - failed + 0.5) - math.lgamma(len(outcomes) + 1)
