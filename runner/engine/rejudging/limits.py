"""Which thresholds change, whether they may, and what that does to one stored check."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from runner.engine.rejudging.attempts import check_in
from runner.expr import ExprError, Expression, bare, expressions_in
from runner.judging.again import CannotJudge, judge_again
from runner.judging.checks import as_event
from runner.masking.secrets import MASK, current_secrets
from runner.results.evidence import Evidence
from runner.results.history import Event
from runner.results.records import Check, Results
from runner.results.secrets import Data, plain
from runner.results.settings import Threshold
from runner.spec.problems import BadInput, Problem
from runner.spec.thresholds import converted, replaced_basis, require_thresholds


@dataclass
class Changes:
    """The new `values`. A threshold that is `secret` has none, since it may not be written down."""

    values: dict[str, object] = field(default_factory=dict)
    secret: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [*self.values, *self.secret]

    def applied_to(self, thresholds: Mapping[str, Threshold]) -> dict[str, Threshold]:
        found = {name: threshold.copy() for name, threshold in thresholds.items()}
        for name in self.names:
            found[name]["basis"] = replaced_basis(found[name]["value"], found[name]["basis"])
            found[name]["value"] = self.values.get(name, MASK)
        return found


def changes_to(results: Results, given: Mapping[str, str]) -> Changes:
    """Raises BadInput if the run would have gone otherwise."""
    require_thresholds(given, results.thresholds)
    changes = Changes()
    for name, text in given.items():
        old = results.thresholds[name]["value"]
        if MASK in str(old):
            changes.secret.append(name)
        elif (value := converted(name, text, old)) == old:
            continue
        elif (written := plain(Data(value), current_secrets())) != value:
            changes.secret.append(name)
        else:
            changes.values[name] = written
    problems = [
        Problem(
            None,
            f"the threshold '{name}' cannot be changed afterwards, since more than checks read it "
            f"({', '.join(places)}), and the run could have gone otherwise: use `runner run --threshold`",
        )
        for name in changes.names
        if (places := results.thresholds[name].get("used_at"))
    ]
    if problems:
        raise BadInput(problems)
    return changes


def unknown_uses(results: Results, changes: Changes) -> list[Check]:
    """An older run does not say what read a threshold. A check may have had it from a `let`, and would still pass."""
    reason = "the run is from a version that did not store what read its thresholds"
    names = [f"Only checks read the threshold {n}" for n in changes.names if "used_at" not in results.thresholds[n]]
    return [Check(name, name, "no_data", reason=reason) for name in names]


def judge_event(event: Event, changes: Changes) -> None:
    """Bring a check's event up to date. Its evidence follows, so that the new folder can be judged in its turn."""
    check, evidence = check_in(event), event.get("evidence")
    if check.verdict == "skipped" or not changes.names:
        return
    stale = evidence.get("shown_limits", ()) if evidence else ()
    check.observed = event["observed"] = {label: v for label, v in check.observed.items() if label not in stale}
    if not _reads(check, evidence, changes.names) or (check.verdict == "no_data" and not evidence):
        return
    if _reads(check, evidence, changes.secret):
        again: Check | CannotJudge = CannotJudge("it reads a secret threshold")
    else:
        again = judge_again(check, evidence, changes.values)
    if isinstance(again, CannotJudge):
        event |= vars(replace(check, verdict="no_data", observed={}, reason=f"not judged again: {again.reason}"))
        event["evidence"] = None
    else:
        assert evidence
        event |= plain(as_event(again), current_secrets())
        evidence["thresholds"] = evidence.get("thresholds", {}) | changes.values


def _reads(check: Check, evidence: Evidence | None, names: list[str]) -> bool:
    evidence = evidence or {}
    if not names or evidence.get("gap_reads_thresholds"):
        return bool(names)
    try:
        written = [bare(evidence.get("that", check.that))]
        written += expressions_in([evidence.get("known_gap"), evidence.get("name")])
    except ExprError:  # a mask stands in it
        return "thresholds" in check.that
    return bool(thresholds_read(written, names)) or (MASK in check.that and "thresholds" in check.that)


def thresholds_read(expressions: Iterable[Expression], names: Iterable[str]) -> list[str]:
    """To take the whole mapping, or to compute a key, is to read them all."""
    keys = {tuple(map(str, path[1:2])) for each in expressions for path in each.paths if path[0] == "thresholds"}
    return [name for name in names if () in keys or (name,) in keys]
