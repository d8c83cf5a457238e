from dataclasses import replace
from pathlib import Path

import pytest

from runner.expr import ExprError, NoData
from runner.expr.marks import Mark, Marked, MarkedDict, MarkedList
from runner.judging.checks import JudgedCheck, as_event, assertions, judge, unjudged
from runner.masking.secrets import Secrets
from runner.results.records import Check
from runner.spec.nodes import Text
from runner.spec.problems import Position

SCOPE = {"n": 3, "none_yet": None, "pw": Marked("hunter2", Mark.SECRET)}


def written(text):
    found = Text(text)
    found.position = Position(Path("/some/s.yaml"), 7)
    return found


def test_one_assertion_or_many_in_either_form():
    assert assertions("a") == [{"that": "a"}]
    assert assertions(["a", {"that": "b", "name": "c"}]) == [{"that": "a"}, {"that": "b", "name": "c"}]


@pytest.mark.parametrize(
    ("that", "gap", "verdict", "failed", "obstacle"),
    [
        ("n == 3", None, "pass", False, None),
        ("n == 4", None, "fail", True, None),
        ("n == 4", "${{ n == 4 }}", "fail", True, None),
        ("n == 4", "bug ${{ n }}", "known_gap", False, None),
        ("n == 3", "bug ${{ n }}", "gap_closed", True, None),
        ("none_yet > 1", None, "no_data", True, NoData),
        ("none_yet > 1", "bug ${{ n }}", "no_data", True, NoData),
        ("n == 'a'", "bug ${{ n }}", "fail", True, ExprError),
        ("n", None, "fail", True, ExprError),
    ],
)
def test_verdicts(that, gap, verdict, failed, obstacle):
    check, error = judge({"that": written(that), "known_gap": gap}, SCOPE)
    assert (check.verdict, check.failed, check.gate) == (verdict, failed, False)
    assert check.known_gap == ("bug 3" if gap and gap.startswith("bug") else None)
    assert (error and type(error), check.reason) == (obstacle, error and str(error))
    assert error is None or error.where.line == 7


def test_a_check_is_named_and_placed():
    assertion = {"that": written("n  >\n 1"), "name": "n is ${{ n }} and ${{ pw }}"}
    assert replace(judge(assertion, SCOPE, gate=True)[0], evidence=None) == JudgedCheck(
        "n is 3 and ***", "n > 1", "pass", {"n": 3}, gate=True, where="s.yaml:7"
    )
    assert unjudged({"that": "n > 1"}, {}) == Check("n > 1", "n > 1", "skipped")
    assert unjudged(assertion, {}).name == assertion["name"]


def observed(value):
    return judge({"that": "x is defined"}, {"x": value})[0].observed["x"]


def test_what_a_check_read_is_shortened():
    ten, keyed = list(range(10)), {str(n): n for n in range(11)}
    assert observed("a" * 300) == "a" * 300
    assert observed("a" * 301) == "a" * 300 + "…"
    assert observed(ten) == ten
    assert observed([*ten, 10]) == [*ten, "… 1 more"]
    assert observed(keyed) == {str(n): n for n in ten} | {"…": "1 more"}
    assert observed(dict.fromkeys("abcdefghij", 1)) == dict.fromkeys("abcdefghij", 1)
    assert observed([{"a": 1}] * 10) == [{"a": 1}] * 10
    assert observed([{"a": 1}, *ten]) == "(11 items)"
    assert observed([[[1, 2]]]) == [["(2 items)"]]
    assert observed({"a": {"b": {"c": 1}}}) == {"a": {"b": "(1 items)"}}


def test_what_a_check_read_is_masked_before_it_is_shortened():
    partly = MarkedDict(a=1)
    partly.put("pw", "x", Mark.SECRET)
    assert observed(partly) == {"a": 1, "pw": "***"}
    assert observed(MarkedList([1], Mark.SECRET)) == "***"
    assert observed(MarkedList([1], Mark.DNF)) == [1]
    with Secrets(["hunter2"]).in_use():
        assert observed("a" * 296 + "hunter2") == "a" * 296 + "***"
    check, _ = judge({"that": "pw | length > n"}, SCOPE)
    assert as_event(check)["observed"].value == {"pw": "***", "pw | length": "***", "n": 3}


def test_show_adds_to_what_was_read_and_leaves_out_what_has_no_data():
    show = {"more": "n + 1", "gap": "none_yet + 1", "null": "none_yet", "long": "'x' * 400"}
    check, error = judge({"that": "n == 3", "show": show}, SCOPE)
    assert (check.verdict, error, list(check.observed)) == ("pass", None, ["n", "more", "long"])
    assert (check.observed["more"], len(check.observed["long"]) < 400) == (4, True)


def test_a_mistake_under_show_fails_the_check():
    check, error = judge({"that": "n == 3", "show": {"bad": written("n > 'a'")}}, SCOPE)
    assert (check.verdict, check.reason, error.where.line) == ("fail", str(error), 7)


def test_show_never_replaces_what_the_check_read():
    check, _ = judge({"that": "n == 3", "show": {"n": "n + 1"}}, SCOPE)
    assert check.observed == {"n": 3, "n (shown)": 4}
    assert judge({"that": "n == 3", "show": {"n": "n"}}, SCOPE)[0].observed == {"n": 3}


def test_the_evidence_names_what_is_shown_of_the_thresholds():
    show = {"limit": "thresholds.most", "n": "thresholds.most", "more": "n + 1"}
    check, _ = judge({"that": "n < 9", "show": show}, SCOPE | {"thresholds": {"most": 9}})
    assert check.evidence["shown_limits"] == ["limit", "n (shown)"]
