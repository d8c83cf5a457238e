import json
import math

import pytest

from runner.expr.bounds import Bound, Side
from runner.judging import gate, intervals
from runner.judging.compare import Rules, compare
from runner.judging.pairs import Pair, pairs_across, pairs_along
from runner.results.records import Results
from tests.judging.results import INF, across, along, cells_of, row_of

RATE = "ops_per_s"


@pytest.mark.parametrize(
    ("after", "name", "verdict", "cause"),
    [
        ([5, 10.1, 19.9], "push_s", "better", None),
        ([5, 10.1, 19.9], RATE, "worse", None),
        ([15, 30.1, 59.9], "push_s", "worse", None),
        ([5, 10.1, 19.9], "widgets", "inconclusive", "no_direction"),
        ([10.01, 20, 39.99], "push_s", "no_difference", None),
        ([8, 25, 40], "push_s", "inconclusive", "noisy"),
    ],
)
def test_pairing_sees_through_drift_and_the_name_gives_the_direction(after, name, verdict, cause):
    found = along([10, 20, 40], after, name)
    assert (found.verdict, found.cause, found.better is None) == (verdict, cause, name == "widgets")
    assert (found.matrix, found.baseline_matrix, found.value) == ({"build": "b"}, {"build": "a"}, name)
    assert (found.paired, found.samples, found.baseline_samples) == (True, after, [10, 20, 40])


def test_two_runs_are_not_paired():
    found = across([10, 20, 40], [5, 10.1, 19.9])
    assert (found.paired, found.cause) == (False, "noisy")


def test_the_settings_override_the_defaults():
    settings = {"values": ["t_s"], "better": {"t_s": "higher"}, "tolerance": 0.5}
    assert (Rules.of(settings), Rules.of({})) == (Rules(**settings), Rules())
    assert along([10] * 3, [20] * 3, **settings).verdict == "better"
    assert along([10] * 3, [14] * 3, **settings).verdict == "no_difference"
    assert (
        along([10] * 3, [20] * 3, "n").reason == "it is higher, but its name does not say which is better: set `better`"
    )


def test_too_few_repetitions_say_how_many_would_do():
    found = along([10, 10], [500, 500])
    assert (found.verdict, found.cause, found.repetitions_needed) == ("inconclusive", "too_few", 3)
    assert (found.ratio, found.reason) == (pytest.approx(50), "too few repetitions (2): it takes at least 3")


def test_noise_says_how_many_repetitions_would_clear_the_tolerance():
    after = [11, 10.1, 12]
    found = along([10] * 3, after)
    interval = intervals.paired([math.log(10)] * 3, list(map(math.log, after)), 0.05)
    needed, room = found.repetitions_needed, interval.centre - math.log(1.02)
    assert interval.half_width_at(needed) <= room < interval.half_width_at(needed - 1)
    assert found.reason == f"about {needed} repetitions would do"
    assert along([10] * 3, [5, 10.6, 20]).reason == "it would take over 1,000 repetitions"


@pytest.mark.parametrize(
    ("shift", "verdict"),
    [(0, "no_difference"), (1, "no_difference"), (-1, "no_difference"), (1.5, "worse"), (-1.5, "better")],
)
def test_with_a_zero_the_difference_is_judged_against_a_share_of_the_baseline(shift, verdict):
    found = along([0, 4, 8], [shift, 4 + shift, 8 + shift], tolerance=0.25)
    assert (found.verdict, found.ratio, found.difference) == (verdict, None, shift)
    assert found.difference_interval == [shift, shift]


def test_the_comparisons_share_the_five_percent():
    pair = Pair(row_of([12, 13, 15]), row_of([10, 12, 11]), paired=True)
    short = Pair(row_of([1]), row_of([1]))
    first, _, _ = compare([pair, pair, short], Rules())
    wide = intervals.paired(list(map(math.log, [10, 12, 11])), list(map(math.log, [12, 13, 15])), 0.025)
    assert first.interval == pytest.approx([math.exp(wide.low), math.exp(wide.high)])


def test_only_repetitions_that_both_sides_have_are_paired():
    found = along([1, 2, None, 4, 5], [None, 20, 30, 40, 50])
    assert (found.baseline_samples, found.samples) == ([2, 4, 5], [20, 40, 50])
    assert along([1, None], [None, 2]).paired is False
    assert along([1], [2]).paired is True


def test_rows_are_paired_along_an_axis_with_the_others_held_equal():
    rows = [row_of([1], build=build, n=n) for build, n in (("a", 1), ("b", 1), ("b", 2))]
    pairs = pairs_along(rows, "build", None)
    assert [(pair.row.label, pair.baseline.label, len(pair.baseline.cells)) for pair in pairs] == [
        ("build=b, n=1", "build=a, n=1", 1),
        ("build=b, n=2", "build=a, n=2", 0),
    ]
    assert [pair.row.label for pair in pairs_along(rows, "build", "b")] == ["build=a, n=1"]


def test_text_is_compared_only_when_it_is_asked_for():
    pair = Pair(row_of(["v2"] * 3), row_of(["v1"] * 3))
    assert compare([pair], Rules()) == []
    assert [each.reason for each in compare([pair], Rules(values=["t_s"]))] == ["the baseline gave no number"]


@pytest.mark.parametrize("compared", [along, across])
@pytest.mark.parametrize(
    ("before", "after", "name", "reason"),
    [
        ([1000, 1900, 300], [0, 0, 0], RATE, "it fell to zero"),
        ([1000, 1300, 700], [0, 0, 900], RATE, "it fell to zero"),
        ([0.5, 0.9, 0.1], [0, 0, 0.6], RATE, "it fell to zero"),
        ([1000, 0, 700], [0, 0, 0], RATE, "it fell to zero"),
        ([1000], [0], RATE, "it fell to zero"),
        ([1000, 1300, 700], [0, 70, 900], RATE, "its median is at most 1/10 of the baseline's lowest"),
        ([1000, 1300, 700], [50, 0.001, 1], RATE, "its median is at most 1/10 of the baseline's lowest"),
        ([0, 0, 0], [1000, 1300, 5], "errors", "every repetition is at least 10 times the baseline's highest"),
        ([0, 0, 0], [0.001, 0.5, 0.1], "t_s", "every repetition is at least 10 times the baseline's highest"),
        ([1, 2, 3], [30, 9000, 100], "p99", "every repetition is at least 10 times the baseline's highest"),
        ([1, 1, 1], [1, INF, INF], "t_s", "a repetition is infinite"),
        ([1, 1, 1], [1, 1, INF], "t_s", "a repetition is infinite"),
        ([1, 1, 1], [1, 1, 1e200], "t_s", "a repetition is infinite"),
        ([1, 1, 1], [1, 1, -INF], RATE, "a repetition is infinite"),
        ([1, 1, INF], [1, INF, INF], "t_s", "one of the medians is infinite"),
        ([INF] * 3, [1, 1, 1], RATE, "one of the medians is infinite"),
    ],
)
def test_a_total_loss_is_worse_however_wide_its_interval(compared, before, after, name, reason):
    found = compared(before, after, name)
    assert (found.verdict, found.cause, found.reason, found.repetitions_needed) == ("worse", None, reason, None)
    assert gate.regressed(found)
    json.dumps(vars(found), allow_nan=False)


@pytest.mark.parametrize(
    ("before", "after", "name", "outcome"),
    [
        ([1000, 1300, 700], [0, 71, 900], RATE, "noisy"),
        ([1000, 1300, 700], [0, 0, 900], "t_s", "noisy"),
        ([0, 5, 9], [0, 0, 5], RATE, "noisy"),
        ([0, 0, 0], [0, 1, 0], "errors", "noisy"),
        ([0, 0, 0], [0, 0, 0], RATE, "no_difference"),
        ([1, 2, 3], [29, 9000, 100], "p99", "noisy"),
        ([-100, -1, -50], [1, 30, 2], "t_s", "noisy"),
        ([1000, 1900, 300], [0, 0, 0], "errors", "better"),
        ([0, 0, 0], [1000, 1300, 5], RATE, "better"),
        ([INF, INF, 1], [1, 1, 1], "t_s", "better"),
        ([1, 1, 1], [INF, INF, 1], RATE, "better"),
        ([10, 10, 10], [9.8, 9.9, 9.7], RATE, "noisy"),
        ([INF, 1, 1], [INF, 1, 1], "t_s", "infinite"),
        ([INF] * 3, [INF] * 3, "t_s", "infinite"),
        ([1, 1, 1], [1, 1, INF], RATE, "infinite"),
        ([1, 1, 1], [1, 1, -INF], "t_s", "infinite"),
        ([INF, 1, 1], [1, 1, 1], "widgets", "infinite"),
    ],
)
def test_noise_and_gains_are_no_regression(before, after, name, outcome):
    found = across(before, after, name)
    assert (found.cause or found.verdict, gate.regressed(found)) == (outcome, False)
    assert found.made and (found.reason or outcome == "no_difference")


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        ([None] * 3, "it gave no number (no data)"),
        (["error"] * 3, "it gave no number (ERROR)"),
        (["n/a"] * 3, "it gave no number"),
        ([1, "error", "error"], "it gave a number in only 1 of 3 repetitions"),
        ([1, 1, 1, *["error"] * 4], "it gave a number in only 3 of 7 repetitions"),
        ([1, 1, "error"], "too few of its repetitions gave a number to judge it"),
        ([1, 1, INF], "a repetition is infinite"),
    ],
)
def test_the_gate_fails_on_a_vanished_number(after, reason):
    found = across([Bound(1)] * 3, after, "widgets")
    assert (found.cause, found.reason, gate.regressed(found)) == ("no_numbers", reason, True)


def test_a_shorter_run_has_lost_nothing():
    assert across([1, 1, 1], [1, 1]).cause == across([1, 1, None], [1, 1, None]).cause == "too_few"
    assert across([1, 1, 1], [1, 1, 1, None, None, None]).verdict == "no_difference"


def test_the_gate_fails_on_a_row_that_is_gone_and_not_on_a_new_one():
    earlier = Results(cells=cells_of([1] * 3, n=1) + cells_of([Bound(1)] * 3, n=2))
    found = compare(pairs_across([row_of([1] * 3, n=1), row_of([Bound(1)] * 3, n=3)], earlier), Rules())
    assert [(each.matrix, each.baseline_matrix, each.cause, each.reason, gate.regressed(each)) for each in found] == [
        ({"n": 1}, {"n": 1}, None, None, False),
        ({"n": 3}, {"n": 3}, "no_baseline", "the baseline was not run", False),
        ({"n": 2}, {"n": 2}, "not_run", "it was not run", True),
    ]


def test_rows_with_a_dnf_are_not_compared():
    fast, slow = [1, 1, 1, 1, "dnf"], [2] * 5
    found, reverse = along(slow, fast), along(fast, slow)
    assert (found.verdict, found.reason, found.made, gate.regressed(found)) == (
        "inconclusive",
        "it has a DNF",
        False,
        True,
    )
    assert (reverse.verdict, reverse.reason, reverse.made) == ("inconclusive", "the baseline has a DNF", False)


def test_the_gate_is_blind_unless_a_regression_could_have_shown():
    noisy = ([10, 20, 40], [8, 25, 40])
    unjudged = [along([1], [1]), along(*noisy, "widgets")]
    assert gate.blind([]) and gate.blind(unjudged)
    assert not gate.blind([*unjudged, along(*noisy)])
    assert not gate.blind([*unjudged, along([1] * 3, [1] * 3)])


@pytest.mark.parametrize("name", ["max_rate", "cost_s"])
@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (Bound(20), Bound(10), False),
        (Bound(20), Bound(20), False),
        (Bound(20), 20, False),
        (Bound(20), 10, True),
        (Bound(20), 40, False),
        (20, Bound(10), False),
        (20, Bound(40), True),
        (20, Bound(10, Side.AT_MOST), True),
        (20, Bound(40, Side.AT_MOST), False),
        (Bound(20, Side.AT_MOST), Bound(40), True),
        (20, Bound(40, Side.UNKNOWN), False),
    ],
)
def test_a_bound_shows_a_difference_only_towards_its_open_side(before, after, name, shown):
    found = across([before] * 3, [after] * 3, name)
    if shown:
        assert found.verdict == across([float(before)] * 3, [float(after)] * 3, name).verdict != "inconclusive"
    else:
        assert (found.verdict, found.cause, found.ratio, found.interval) == ("inconclusive", "bounded", None, None)
        assert found.reason.startswith("a value is only a bound")


def test_more_repetitions_would_not_settle_a_bound():
    found = across([0, 5, 9], [Bound(1), Bound(4, Side.AT_MOST), 20])
    assert (found.bound, found.baseline_bound) == (Side.UNKNOWN, None)
    assert (found.repetitions_needed, found.difference, found.difference_interval) == (None, None, None)


def test_the_largest_finite_sample_is_kept_once():
    found = across([1, 1, 1], [1, 1e150, INF], RATE)
    assert (found.samples, found.infinite) == ([1, 1e150], [1])
    assert found.reason == "a repetition is infinite, so there is no interval"


@pytest.mark.parametrize(
    ("before", "after", "side"),
    [
        (20, 40, None),
        (20, Bound(40), Side.AT_LEAST),
        (Bound(20, Side.AT_MOST), 40, Side.AT_LEAST),
        (Bound(20), 10, Side.AT_MOST),
        (20, Bound(10, Side.AT_MOST), Side.AT_MOST),
    ],
)
def test_a_change_from_or_to_a_bound_is_a_bound(before, after, side):
    assert across([before] * 3, [after] * 3).change_bound == side


def test_only_the_rules_that_are_given_are_overridden():
    rules = Rules(["a"], {"a": "lower", "b": "lower"}, 0.1)
    assert rules.overridden([], {}, None) == rules
    assert rules.overridden(["b", "b"], {"b": "higher"}, 0) == Rules(["b"], {"a": "lower", "b": "higher"}, 0)
