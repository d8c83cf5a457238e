"""Judging a stored check again, on the values that it had then and with other thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from runner.expr import ExprError, Missing, bare
from runner.expr.marks import Watcher
from runner.judging.checks import decide, unjudged
from runner.results.evidence import Evidence, StoredValue, Withheld, decode
from runner.results.records import Check

_WHY: dict[Withheld, str] = {
    "secret": "is secret",
    "too_large": "was too large to keep",
    "not_json": "is of a kind that the journal cannot hold",
}


@dataclass(frozen=True)
class CannotJudge:
    reason: str


def judge_again(check: Check, evidence: Evidence | None, thresholds: Mapping[str, object]) -> Check | CannotJudge:
    """The check as it would have come out with `thresholds` in place of the run's own of those names.

    Only what the check itself reads under `thresholds` changes. If a step or a `let` read a threshold too, the run
    might have gone otherwise, and that is for the caller to refuse.
    """
    if check.verdict == "skipped":
        return check
    if evidence is None:
        return CannotJudge("the journal does not hold what the check read")
    if evidence.get("secret"):
        return CannotJudge("the check is secret")
    try:
        if bare(evidence["that"]).is_random:
            return CannotJudge("the check gives another answer each time")
        before, after = _judged(evidence, {}), _judged(evidence, thresholds)
    except (LookupError, TypeError, ValueError, AttributeError, ExprError):
        return CannotJudge("the journal's record of the check is damaged")
    if isinstance(before, CannotJudge):
        return before
    if before.verdict != check.verdict:  # whatever the cause, no other verdict from these values could be trusted
        return CannotJudge(f"the stored values give '{before.verdict}', but the run found '{check.verdict}'")
    if isinstance(after, CannotJudge):
        return after
    name = check.name.replace(before.name, after.name, 1)  # a row's label may follow it
    shown = {label: value for label, value in check.observed.items() if label not in before.observed}
    return replace(
        after, name=name, observed=shown | after.observed, gate=check.gate, where=check.where, profiled=check.profiled
    )


def _judged(evidence: Evidence, thresholds: Mapping[str, object]) -> Check | CannotJudge:
    reached: list[StoredValue] = []
    scope = _Branch(reached)
    # The longest first, so that a value takes the place of any paths that lead into it.
    for reading in sorted(evidence["readings"], key=lambda each: -len(each["path"])):
        scope.put(reading)
    if isinstance(limits := dict.get(scope, "thresholds"), dict):
        limits.update(evidence.get("thresholds", {}) | dict(thresholds))
    check = unjudged(evidence, scope)
    reached.clear()  # the verdict does not rest on the name
    with Watcher() as read:
        decide(check, evidence, scope)
    if reached:
        path = ".".join(map(str, reached[0]["path"]))
        return CannotJudge(f"it reads `{path}`, which {_WHY[reached[0]['withheld']]}")
    return CannotJudge("it reads a percentile that was not kept") if read.secret else check


@dataclass(frozen=True)
class _Gap:
    """Stands where a value was withheld."""

    reading: StoredValue


class _Branch(dict[str, object]):
    """A mapping on the way to stored values. It adds to `reached` each withheld one that an expression reads.

    An exception would not do for that, since `default` and `is defined` could carry the expression past it.
    """

    def __init__(self, reached: list[StoredValue]) -> None:
        super().__init__()
        self._reached = reached

    def put(self, reading: StoredValue) -> None:
        *parents, last = map(str, reading["path"])  # an expression finds the key "0" under [0] too
        branch: dict[str, object] = self
        for key in parents:
            inner = branch.setdefault(key, _Branch(self._reached))
            if not isinstance(inner, _Branch):
                raise TypeError("a path leads through a value")
            branch = inner
        branch[last] = _Gap(reading) if "withheld" in reading else decode(reading["value"])

    def __getitem__(self, key: str) -> object:
        value = super().__getitem__(key)
        if isinstance(value, _Gap):
            self._reached.append(value.reading)
            return Missing("it was withheld")
        return value
