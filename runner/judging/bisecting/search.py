"""The search: compare the ends, follow the evidence to a suspect, and try the suspect against its parent.

It is a generator that yields the commit to measure and is sent what the cell showed. It draws nothing by chance, so
the same cells lead to the same place, and that is all there is to resuming. The evidence that points at a suspect
never convicts it: only fresh, interleaved pairs do.
"""

import itertools
import math
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from runner.judging.bisecting.question import Change, Finding, Question

R = TypeVar("R")
T = TypeVar("T")

Status = Literal["found", "range", "none"]
Cause = Literal["confirmed", "skipped", "spread", "better", "same", "unsure", "no_end"]

_SURE = 0.97  # the belief at which a suspect is tried
_TRIALS = 3
_COMMIT_SHARE = 0.25  # of the whole change, which one commit must be shown to exceed
_RANGE_SHARE = 0.5
_END_EVERY = 5  # cells, so that a drifting machine is not taken for a step
_BLANKS_IF_NEW, _BLANKS_IF_KNOWN = 3, 8  # cells in a row that show nothing, after which a commit is skipped
_GOLDEN = 0.618


@dataclass(frozen=True)
class Blank:
    """A cell that showed nothing. `for_good` says that trying again is of no use, as when the build failed."""

    reason: str
    for_good: bool = False


@dataclass(frozen=True)
class Answer:
    """The change lies after `span[0]`, up to and with `span[1]`. `change` is over that span, or else over the ends."""

    status: Status
    cause: Cause
    span: tuple[int, int] | None = None
    change: Change | None = None
    whole: Change | None = None


Asking = Generator[int, R | Blank, T]


class _Skipped(Exception):
    """A commit that was needed turned out to show nothing."""


class Search(Generic[R]):
    def __init__(self, commits: int, question: Question[R]) -> None:
        self.question = question
        self.samples: list[tuple[int, R]] = []
        self.skipped: dict[int, str] = {}
        self._last = commits - 1

    def run(self) -> Asking[R, Answer]:
        try:
            finding, whole = yield from self._compare(0, self._last, None)
        except _Skipped:
            return Answer("none", "no_end")
        if finding != "worse":
            return Answer("none", finding, None, whole, whole)
        trials = 0
        span = (0, self._last)
        while trials < _TRIALS and not {0, self._last} & self.skipped.keys():
            span = yield from self._suspect(self.question.patience * self._last.bit_length() // (trials + 1))
            try:
                finding, change = yield from self._compare(*span, _COMMIT_SHARE)
            except _Skipped:
                continue
            if finding == "worse" and span[1] - span[0] == 1:
                return Answer("found", "confirmed", span, change, whole)
            if finding == "worse":
                return Answer("range", "skipped", span, change, whole)
            trials += 1
        return (yield from self._widen(span, whole))

    def _widen(self, around: tuple[int, int], whole: Change) -> Asking[R, Answer]:
        """No one commit did it, so look for a stretch that holds most of the change."""
        reach = 2
        while (span := (max(around[0] - reach, 0), min(around[1] + reach, self._last))) != (0, self._last):
            try:
                finding, change = yield from self._compare(*span, _RANGE_SHARE)
            except _Skipped:
                reach += 1
                continue
            if finding == "worse":
                return Answer("range", "spread", span, change, whole)
            reach *= 3
        try:  # the first comparison of the ends may have been chance
            finding, change = yield from self._compare(*span, _COMMIT_SHARE)
        except _Skipped:
            return Answer("range", "no_end", span, whole, whole)
        if finding == "worse":
            return Answer("range", "spread", span, change, whole)
        return Answer("none", "unsure", None, change, whole)

    def _compare(self, older: int, newer: int, share: float | None) -> Asking[R, tuple[Finding, Change]]:
        """Pairs of cells, in which the two take turns to go first. Without a `share` they are the ends."""
        pairs: list[tuple[R, R]] = []
        finding: Finding = "unsure"
        while finding == "unsure" and len(pairs) < self.question.looks[-1]:
            read = {}
            for commit in (newer, older) if len(pairs) % 2 else (older, newer):
                read[commit] = yield from self._measure(commit)
            pairs.append((read[older], read[newer]))
            if len(pairs) in self.question.looks:
                finding = self.question.judge_ends(pairs) if share is None else self.question.judge_span(pairs, share)
        return finding, self.question.change(pairs)

    def _measure(self, commit: int) -> Asking[R, R]:
        is_known = commit in (0, self._last) or any(commit == other for other, _ in self.samples)
        reasons: Counter[str] = Counter()
        while commit not in self.skipped:
            reading = yield commit
            if not isinstance(reading, Blank):
                if self.question.tells(reading):
                    self.samples.append((commit, reading))
                    return reading
                reading = Blank("its cells did not get as far as what fails at the bad commit")
            reasons[reading.reason] += 1
            if reading.for_good or reasons.total() >= (_BLANKS_IF_KNOWN if is_known else _BLANKS_IF_NEW):
                self.skipped[commit] = reasons.most_common(1)[0][0]
        raise _Skipped

    def _suspect(self, left: int) -> Asking[R, tuple[int, int]]:
        """Measure where the belief is split in half, until it rests between neighbours or `left` cells are spent."""
        misses = 0
        for turn in itertools.count(1):
            usable = [commit for commit in range(self._last + 1) if commit not in self.skipped]
            if {0, self._last} & self.skipped.keys():
                break
            belief = self._belief()
            below = [belief[commit] for commit in usable]
            likeliest = max(range(1, len(usable)), key=lambda n: below[n] - below[n - 1])
            if below[likeliest] - below[likeliest - 1] >= _SURE or left <= 0:
                return usable[likeliest - 1], usable[likeliest]
            if turn % _END_EVERY == 0:
                commit = self._last if turn % (2 * _END_EVERY) else 0
            else:
                # Commits that do not build come in stretches, so after one the search leaps elsewhere.
                aim = (0.5 + misses * _GOLDEN) % 1
                commit = min(zip(usable[1:-1], below[1:-1], strict=True), key=lambda each: abs(each[1] - aim))[0]
            try:
                yield from self._measure(commit)
                left, misses = left - 1, 0
            except _Skipped:
                misses += 1
        return 0, self._last

    def _belief(self) -> list[float]:
        """For each commit, the probability that it is bad. Those between two measured ones fit equally well."""
        measured = sorted({commit for commit, _ in self.samples})
        fits = self.question.log_likelihoods(self.samples, measured[1:])
        best, weights = max(fits), [0.0]
        for (older, newer), fit in zip(itertools.pairwise(measured), fits, strict=True):
            weights += [math.exp(fit - best)] * (newer - older)
        total = sum(weights)
        return [each / total for each in itertools.accumulate(weights)]
