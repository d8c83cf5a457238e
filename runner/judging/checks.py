"""From an assertion and the values in scope to a verdict."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from runner.expr import ExprError, NoData, Scope, bare, render, render_shown, to_text
from runner.expr.marks import Mark, MarkedDict, MarkedList, shown_items
from runner.expr.values import is_list
from runner.masking.secrets import CUT, MASK, current_secrets
from runner.results.records import Check
from runner.results.secrets import Data
from runner.spec.nodes import listed, position

_SHOWN_ITEMS = 10
_SHOWN_CHARACTERS = 300


def assertions(value: Any) -> list[Mapping[str, Any]]:
    """What stands under `assert` or `gate`, each in the long form."""
    return [item if isinstance(item, Mapping) else {"that": item} for item in listed(value)]


def unjudged(assertion: Mapping[str, Any], scope: Scope, *, gate: bool = False) -> Check:
    """The check as it is listed when it never runs."""
    that = " ".join(bare(assertion["that"]).source.split())
    try:
        name = render_shown(assertion.get("name", ""), scope)
    except ExprError:
        name = to_text(assertion["name"])
    where = position(assertion["that"])
    return Check(name or that, that, "skipped", gate=gate, where=f"{where.file.name}:{where.line}" if where else None)


def judge(assertion: Mapping[str, Any], scope: Scope, *, gate: bool = False) -> tuple[Check, ExprError | None]:
    """The check, and what kept it from being true or false. Only a NoData is an ordinary outcome."""
    check = unjudged(assertion, scope, gate=gate)
    observed: dict[str, Any] = {}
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
    return check, obstacle


def as_event(check: Check) -> dict[str, Any]:
    """The check for the journal, which masks what it read as users' data."""
    return vars(check) | {"observed": Data(check.observed)}


def _shortened(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        text = current_secrets().mask(value)  # before it is cut, so that no half of a secret is left
        return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + CUT
    if not isinstance(value, Mapping) and not is_list(value):
        return value
    if isinstance(value, MarkedDict | MarkedList) and Mark.SECRET in value.marks:
        return MASK
    if depth > 1 or (len(value) > _SHOWN_ITEMS and is_list(value) and isinstance(value[0], Mapping)):
        return f"({len(value):,} items)"
    more = len(value) - _SHOWN_ITEMS
    if isinstance(value, Mapping):
        shown = {key: _shortened(item, depth + 1) for key, item in islice(shown_items(value), _SHOWN_ITEMS)}
        return shown | ({"…": f"{more:,} more"} if more > 0 else {})
    return [_shortened(item, depth + 1) for item in islice(value, _SHOWN_ITEMS)] + [f"… {more:,} more"] * (more > 0)
