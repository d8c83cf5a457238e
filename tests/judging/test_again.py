"""A check's evidence, and judging it again from that."""

import json
import math
from dataclasses import replace

import pytest

from runner.expr import ExprError, Missing, NeverRan, Spelled
from runner.expr.bounds import Bound, Side, WholeBound
from runner.expr.errors import Mismatch
from runner.expr.marks import Mark, Marked, MarkedDict, MarkedList
from runner.expr.values import Partial
from runner.judging.again import CannotJudge, judge_again
from runner.judging.checks import as_event, conceal, judge, unjudged
from runner.judging.evidence import MAX_BYTES, MAX_BYTES_WITHOUT_THRESHOLDS
from runner.masking.secrets import Secrets
from runner.results.history import History
from runner.results.secrets import plain
from runner.spec.environment import Variables

LIMITS = {"limit": 10}


def stored(check, secrets=()):
    """The check and its evidence, after their way through a journal."""
    history = History(with_evidence=True)
    event = json.loads(json.dumps(plain(as_event(check), Secrets(secrets)), allow_nan=False))
    history.apply({"event": "judged", "checks": [event], "comparisons": []})
    (read,) = history.results.checks
    return read, history.evidence_for(read)


def journalled(that, secrets=(), **scope):
    assertion = that if isinstance(that, dict) else {"that": that}
    with Secrets(secrets).in_use():
        return stored(judge(assertion, {"thresholds": LIMITS} | scope)[0], secrets)


def verdicts(that, limit, secrets=(), **scope):
    """The run's verdict, and the one under another limit or why there is none."""
    check, evidence = journalled(that, secrets, **scope)
    again = judge_again(check, evidence, {"limit": limit})
    return check.verdict, again.reason if isinstance(again, CannotJudge) else again.verdict


def skipped_step():
    result = Partial(status="skipped")
    result.lacking = "it did not run"
    return result


def with_secret(**items):
    found = MarkedDict(items)
    found.put("pin", "ab", Mark.SECRET)
    return found


VALUES = [
    *(3, 3.0, 30, True, None, "3", "a  b", math.inf, -math.inf, math.nan, Spelled("1.10"), 2**200),
    *(Bound(3), Bound(30), Bound(3, Side.AT_MOST), WholeBound(3, Side.AT_MOST), Bound(math.inf)),
    *([], [1, Bound(2)], [{"a": 3}], {"a": 3}, {"a": None}, {"a": {"b": [3]}}, {"$": "bound", "a": 3}, {"0": 3}),
    *(Missing("gone"), Missing("misspelt", exc=Mismatch), Missing("skipped", exc=NeverRan), skipped_step()),
    Marked(3, Mark.DNF),
]
CHECKS = [
    *("x < thresholds.limit", "x > thresholds.limit", "x.a < thresholds.limit", "x[0] < thresholds.limit"),
    *("x.a.b[0] < thresholds['limit']", "x[0].a < thresholds['li' ~ 'mit']", "x | sum < thresholds.limit"),
    *("x | default(3) < thresholds.limit", "x.a | default(3) < thresholds.limit", "thresholds.limit > 5 or x > 1"),
    *("x == 'a  b'", "x ~ '' == '1.10'", "'a' in x", "x is none", "x is integer", "x | length > 0 and x[0] == 1"),
    *("thresholds.limit > 5 or unknown > 1", "x.a.b == 1 or x.a.c == 1"),
]


@pytest.mark.parametrize("that", CHECKS)
def test_a_stored_check_comes_out_as_a_run_with_that_threshold_would(that):
    for value in VALUES:
        check, evidence = journalled(that, x=value)
        assert judge_again(check, evidence, {}).verdict == check.verdict, value
        for limit in (1, 100):
            live, _ = judge({"that": that}, {"x": value, "thresholds": {"limit": limit}})
            assert judge_again(check, evidence, {"limit": limit}).verdict == live.verdict, value


def test_the_side_that_was_never_reached_is_kept():
    that = "a < thresholds.limit or b.n < 5"
    assert verdicts(that, 1, a=3, b={"n": 4}) == ("pass", "pass")
    assert verdicts(that, 1, a=3, b={"n": 6}) == ("pass", "fail")


def test_the_evidence_is_the_text_and_each_outermost_path_with_its_marks():
    written = {"that": "a.n  < 5 or a.n.x or b[0] > pw", "known_gap": "${{ c }}", "name": "plain"}
    scope = {"a": Marked({"n": Bound(2), "other": 1}, Mark.DNF), "b": [7], "c": "", "pw": Marked(1, Mark.SECRET)}
    assert journalled(written, **scope)[1] == {
        "that": "a.n  < 5 or a.n.x or b[0] > pw",
        "known_gap": "${{ c }}",
        "readings": [
            {"path": ["a", "n"], "value": {"$": "bound", "side": "at_least", "number": 2.0}, "dnf": True},
            {"path": ["b", 0], "value": 7},
            {"path": ["c"], "value": ""},
            {"path": ["pw"], "withheld": "secret"},
        ],
    }


def test_a_known_gap_is_evaluated_again():
    gap = {"that": "n < 5", "known_gap": "${{ 'too slow' if thresholds.limit > n }}"}
    assert verdicts(gap, 1, n=7) == ("known_gap", "fail")
    assert verdicts({"that": "n < thresholds.limit", "known_gap": "a bug"}, 99, n=70) == ("known_gap", "gap_closed")


def test_the_new_check_says_what_it_read_and_keeps_its_place():
    named = {"that": "n < thresholds.limit", "name": "${{ who }} under ${{ thresholds.limit }}"}
    check, evidence = journalled(named, n=7, who="it")
    check = replace(check, name=f"{check.name} [size=1]", gate=True, where="s.yaml:7")
    expected = replace(check, name="it under 5 [size=1]", verdict="fail", observed={"n": 7, "thresholds.limit": 5})
    assert judge_again(check, evidence, {"limit": 5}) == expected


@pytest.mark.parametrize("name", ["for ${{ pw }}", "for ${{ unclosed"])
def test_a_name_that_cannot_be_filled_in_does_not_keep_a_check_from_being_judged(name):
    check, evidence = journalled({"that": "1 < thresholds.limit", "name": name}, pw=Marked("x", Mark.SECRET))
    again = judge_again(check, evidence, {"limit": 0})
    assert (again.name, again.verdict) == (check.name, "fail")


@pytest.mark.parametrize(
    ("value", "why"),
    [
        (Marked("ab", Mark.SECRET), "is secret"),
        (with_secret(a=1), "is secret"),
        ([MarkedList(["ab"], Mark.SECRET)], "is secret"),
        ("it is hunter2", "is secret"),
        ({"hunter2": 1}, "is secret"),
        ({"Authorization": "ab"}, "is secret"),
        ({"env": {"DB_PASSWORD": "ab"}}, "is secret"),
        ("postgres://me:ab@db/x", "is secret"),
        ("a" * MAX_BYTES, "was too large to keep"),
        (list(range(MAX_BYTES // 8)), "was too large to keep"),
        (dict.fromkeys(map(str, range(MAX_BYTES // 8))), "was too large to keep"),
        (2**2000, "was too large to keep"),
        (json.loads("[" * 30 + "]" * 30), "was too large to keep"),
        (b"ab", "is of a kind that the journal cannot hold"),
        ({1: "ab"}, "is of a kind that the journal cannot hold"),
    ],
    ids=range(15),
)
def test_a_withheld_value_matters_only_when_it_is_reached(value, why):
    that = "thresholds.limit > 5 or x is not defined"
    assert verdicts(that, 6, ["hunter2"], x=value) == ("pass", "pass")
    assert verdicts(that, 1, ["hunter2"], x=value) == ("pass", f"it reads `x`, which {why}")
    assert verdicts(that.replace(">", "<"), 1, ["hunter2"], x=value) == ("fail", f"it reads `x`, which {why}")
    assert "value" not in journalled(that, ["hunter2"], x=value)[1]["readings"][1]


def test_a_secret_spoils_no_value_beside_it():
    assert verdicts("x.a < thresholds.limit", 1, x=with_secret(a=3)) == ("pass", "fail")
    assert verdicts("x.pin != ''", 1, x=with_secret(a=3)) == ("pass", "it reads `x.pin`, which is secret")
    assert verdicts("x.authorization != ''", 1, x={"authorization": "ab"})[1].endswith("is secret")


def test_a_check_without_thresholds_has_less_room():
    fits, beyond = "a" * (MAX_BYTES_WITHOUT_THRESHOLDS - 4), "a" * (MAX_BYTES_WITHOUT_THRESHOLDS - 3)
    assert verdicts("x != ''", 1, x=fits) == ("pass", "pass")
    assert verdicts("x != ''", 1, x=beyond) == ("pass", "it reads `x`, which was too large to keep")
    assert verdicts("x | length > thresholds.limit", 10**6, x=beyond * 15) == ("pass", "fail")


def test_the_environment_is_kept_by_the_variable_and_looking_does_not_count_as_reading():
    env = Variables({"MODE": "fast", "API_TOKEN": "ab"})
    assert verdicts("thresholds.limit > 5 or env.MODE == 'fast'", 1, env=env) == ("pass", "pass")
    assert verdicts("thresholds.limit > 5 or env.API_TOKEN == ''", 1, env=env)[1].endswith("is secret")
    assert env.asked == set()
    assert verdicts("'MODE' in env", 1, env=Variables({"MODE": "fast"}))[1] == "it reads `env`, which is secret"


@pytest.mark.parametrize("written", [{"that": "x != 'hunter2'"}, {"that": "x == ''", "known_gap": "see hunter2"}])
def test_a_check_that_spells_a_secret_is_not_kept(written):
    check, evidence = journalled(written, ["hunter2"], x="a")
    assert evidence == {"secret": True}
    assert judge_again(check, evidence, {}) == CannotJudge("the check is secret")


def test_a_concealed_check_keeps_nothing_that_it_read():
    check, obstacle = judge({"that": "x > 1"}, {"x": "unmarked"})
    obstacle.where = "here"
    concealed = conceal(check, obstacle)
    assert (type(concealed), str(concealed), concealed.where) == (ExprError, check.reason, "here")
    assert check.reason == "it could not be computed from the secret value"
    assert "unmarked" not in repr(stored(check))
    check, _ = judge({"that": "x > 1"}, {"x": 2})
    assert conceal(check, None) is None
    assert (check.observed, check.reason, check.evidence) == ({"x": "***"}, None, {"secret": True})


def test_what_cannot_be_trusted_is_not_judged():
    check, evidence = journalled("n < thresholds.limit", n=3)
    assert judge_again(check, None, {}) == CannotJudge("the journal does not hold what the check read")
    assert judge_again(replace(check, verdict="fail"), evidence, {"limit": 99}) == CannotJudge(
        "the stored values give 'pass', but the run found 'fail'"
    )
    for damage in ({"that": "n <"}, {"readings": None}, {"readings": [{"path": ["n"], "value": {"$": "other"}}]}):
        assert judge_again(check, evidence | damage, {}) == CannotJudge("the journal's record of the check is damaged")
    assert verdicts("[1, 2] | random < thresholds.limit", 2) == ("pass", "the check gives another answer each time")


def test_a_skipped_check_stays_skipped():
    check, evidence = stored(unjudged({"that": "1 < thresholds.limit"}, {}))
    assert judge_again(check, evidence, {"limit": 5}) is check
