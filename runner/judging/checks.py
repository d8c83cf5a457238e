"""From an assertion and the values in scope to a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import cast

from runner.expr import ExprError, NoData, Scope, bare, render, render_shown, to_text
from runner.expr.marks import Mark, MarkedDict, MarkedList, shown_items
from runner.expr.summaries import Summary
from runner.expr.values import is_list
from runner.judging.evidence import gather, secret_evidence
from runner.masking.secrets import CUT, MASK, current_secrets
from runner.results.evidence import Evidence
from runner.results.records import Check
from runner.results.secrets import Data, Written
from runner.spec.nodes import listed, position

Assertion = Mapping[str, object]  # `that`, and perhaps `name`, `known_gap` and `show`

_SHOWN_ITEMS = 10
_SHOWN_CHARACTERS = 300


@dataclass
class JudgedCheck(Check):
    """A check on its way to the journal, which keeps its `evidence`. results.json does not."""

    evidence: Evidence | None = None


def assertions(value: object) -> list[Assertion]:
    """What stands under `assert` or `gate`, each in the long form."""
    return [item if isinstance(item, Mapping) else {"that": item} for item in listed(value)]


def unjudged(assertion: Assertion, scope: Scope, *, gate: bool = False) -> Check:
    """The check as it is listed when it never runs."""
    that = " ".join(bare(assertion["that"]).source.split())
    try:
        name = render_shown(assertion.get("name", ""), scope)
    except ExprError:
        name = to_text(assertion["name"])
    where = position(assertion["that"])
    return Check(name or that, that, "skipped", gate=gate, where=f"{where.file.name}:{where.line}" if where else None)


def judge(assertion: Assertion, scope: Scope, *, gate: bool = False) -> tuple[JudgedCheck, ExprError | None]:
    """The check, and what kept it from being true or false. Only a NoData is an ordinary outcome."""
    check = JudgedCheck(**vars(unjudged(assertion, scope, gate=gate)))
    obstacle = decide(check, assertion, scope)
    check.evidence = gather(assertion, scope)
    try:
        limits = [to_text(name) for name, source in to_show(assertion).items() if "thresholds" in bare(source).names]
        for name, value in _shown(assertion, scope).items():
            is_other = check.observed.get(name, value) != value  # what the check read under that name must stand
            label = f"{name} (shown)" if is_other else name
            if name in limits and label not in check.observed and not check.evidence.get("secret"):
                check.evidence.setdefault("shown_limits", []).append(label)
            check.observed[label] = value
    except ExprError as error:
        check.verdict, check.reason, obstacle = "fail", str(error), error
    return check, obstacle


def to_show(assertion: Assertion) -> Mapping[object, object]:
    """The expressions under `show`, by name."""
    return cast(Mapping[object, object], assertion.get("show", {}))


def _shown(assertion: Assertion, scope: Scope) -> dict[str, object]:
    found = {}
    for name, source in to_show(assertion).items():
        try:
            value = bare(source).shown(scope)
        except NoData:
            continue
        except ExprError as error:
            raise error.at(source) from None
        if value is not None:
            found[to_text(name)] = _shortened(value)
    return found


def decide(check: Check, assertion: Assertion, scope: Scope) -> ExprError | None:
    """Give an unjudged check its verdict and what it read."""
    observed: dict[str, object] = {}
    obstacle = None
    try:
        gap = render(assertion.get("known_gap"), scope)
        check.known_gap = render_shown(assertion["known_gap"], scope) if gap else None
        if bare(assertion["that"]).holds(scope, observed):
            check.verdict = "gap_closed" if gap else "pass"
        else:
            check.verdict = "known_gap" if gap else "fail"
    except ExprError as error:
        check.verdict = "no_data" if isinstance(error, NoData) else "fail"
        check.reason, obstacle = str(error), error.at(assertion["that"])
    check.observed = {label: _shortened(value) for label, value in observed.items()}
    return obstacle


def conceal(check: JudgedCheck, obstacle: ExprError | None) -> ExprError | None:
    """For a step with `secret: true`: take all that it read out of the check. Gives the obstacle without it too."""
    check.observed = dict.fromkeys(check.observed, MASK)
    if not (evidence := check.evidence or {}).get("secret"):
        check.evidence = secret_evidence(evidence.get("known_gap"))
    if obstacle is None:
        return None
    check.reason = "it could not be computed from the secret value"
    concealed = type(obstacle)(check.reason)
    concealed.where = obstacle.where
    return concealed


def as_event(check: Check) -> dict[str, object]:
    """The check for the journal, which masks what it read as users' data. Its evidence holds no secret."""
    event = vars(check) | {"observed": Data(check.observed)}
    if isinstance(check, JudgedCheck):
        event["evidence"] = Written(check.evidence)
    return event


def _shortened(value: object, depth: int = 0) -> object:
    if isinstance(value, str):
        text = current_secrets().mask(value)  # before it is cut, so that no half of a secret is left
        return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + CUT
    if not isinstance(value, Mapping) and not is_list(value):
        return value
    if isinstance(value, MarkedDict | MarkedList) and Mark.SECRET in value.marks:
        return MASK
    if isinstance(value, Summary):  # also within a window that broke an `all`
        return dict(value)
    if depth > 1 or (len(value) > _SHOWN_ITEMS and is_list(value) and isinstance(value[0], Mapping)):
        return f"({len(value):,} items)"
    more = len(value) - _SHOWN_ITEMS
    if isinstance(value, Mapping):
        shown = {key: _shortened(item, depth + 1) for key, item in islice(shown_items(value), _SHOWN_ITEMS)}
        return shown | ({"…": f"{more:,} more"} if more > 0 else {})
    items = [_shortened(item, depth + 1) for item in islice(value, _SHOWN_ITEMS)]
    return [*items, f"… {more:,} more"] if more > 0 else items
