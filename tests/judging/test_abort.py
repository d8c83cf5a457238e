"""The rule of `abort`, given a load's last seconds. tests/load/control/test_abort.py runs it in real loads."""

import pytest

from runner.expr import ExprError, bare
from runner.judging.abort import AbortRule

SCOPE = {"limit": 5}


def rule_of(condition):
    return AbortRule(bare(condition), over_s=2)


def recent(ops=10, errors=0, **kinds):
    return {"ops": ops, "errors": errors, "error_kinds": kinds, "ops_per_s": None}


def test_it_aborts_when_the_condition_holds_and_says_what_it_read():
    rule = rule_of("errors > limit")
    assert rule.why_abort(recent(errors=5), 3, SCOPE) is None
    assert rule.why_abort(recent(errors=6), 4, SCOPE) == (
        "aborted after 4 s, since `errors > limit` held over the last 2 s (errors = 6, limit = 5)"
    )
    assert rule.warning() is None


def test_what_is_null_is_not_listed():
    assert rule_of("ops_per_s is none").why_abort(recent(), 2, SCOPE).endswith("held over the last 2 s")


def test_the_loads_figures_hide_names_of_the_scenario():
    assert rule_of("errors > 0").why_abort(recent(), 2, {"errors": 9}) is None


def test_seconds_with_no_operation_never_abort():
    assert rule_of("errors == 0").why_abort(recent(ops=0), 2, SCOPE) is None


def test_a_mistake_in_the_condition_is_raised():
    with pytest.raises(ExprError):
        rule_of("errors > 'a'").why_abort(recent(), 2, SCOPE)


@pytest.mark.parametrize("condition", ["ops_per_s > 1 or errors > 0", "errors > 0 or ops < 0 or ops_per_s > 1"])
def test_a_side_with_no_data_silences_no_other(condition):
    rule = rule_of(condition)
    assert rule.why_abort(recent(), 2, SCOPE) is None
    assert f"`{condition}` held" in rule.why_abort(recent(errors=1), 3, SCOPE)
    assert "ops_per_s > 1" in rule.warning()


def test_only_a_side_that_never_had_data_gets_a_warning():
    rule = rule_of("error_kinds.timeout > 3")
    rule.why_abort(recent(), 2, SCOPE)
    assert rule.warning().startswith("In its `abort`, `error_kinds.timeout > 3` never had data (")
    assert rule.warning().endswith("). A count that may be absent needs `| default(0)`.")
    assert "timeout" in rule.warning().partition("never had data")[2]
    for figures in (recent(timeout=1), recent()):
        rule.why_abort(figures, 3, SCOPE)
        assert rule.warning() is None


def test_a_rule_that_was_never_evaluated_gets_a_warning_and_sees_no_stall():
    rule = rule_of("errors > 0")
    assert rule.warning() == "The load was shorter than the 2 s of its `abort`, so that was never evaluated."
    assert rule.why_stalled({"gap_open": True, "errors": 1}) is None


@pytest.mark.parametrize(
    ("ops", "gap_open", "errors", "stalled"),
    [(0, True, 1, True), (1, True, 1, False), (0, False, 1, False), (0, True, 0, False)],
)
def test_a_load_that_ends_in_a_stall(ops, gap_open, errors, stalled):
    rule = rule_of("errors > limit")
    rule.why_abort(recent(ops=ops), 2, SCOPE)
    why = "it ended in a stall: no operation ended in its last 2 s, so `abort` had no data"
    assert rule.why_stalled({"gap_open": gap_open, "errors": errors}) == (why if stalled else None)
