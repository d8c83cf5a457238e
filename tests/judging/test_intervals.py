import math

import pytest
from scipy import optimize, stats

from runner.judging import intervals
from tests.judging.results import along

BEFORE, AFTER = [10, 12, 9, 14, 11], [12, 13, 11, 19, 12.5]


@pytest.fixture(autouse=True)
def nothing_remembered():
    """A cached answer would let a test pass without running the code."""
    intervals.critical_t.cache_clear()
    intervals._log_boundary.cache_clear()


def test_students_t_is_scipys():
    for freedom in (1, 2, 2.7, 9, 300):
        for alpha in (0.9, 0.5, 0.05, 0.001, 1e-6):
            assert intervals.critical_t(alpha, freedom) == pytest.approx(stats.t.isf(alpha / 2, freedom), rel=1e-8)


def test_the_paired_interval_is_scipys():
    logs = [list(map(math.log, side)) for side in (AFTER, BEFORE)]
    expected = list(map(math.exp, stats.ttest_rel(*logs).confidence_interval()))
    assert along(BEFORE, AFTER).interval == pytest.approx(expected)


@pytest.mark.parametrize("after", [AFTER[:3], [5, 13, 30], [1, 30, 4, 50, 9, 20, 70, 3]])
def test_the_unpaired_interval_is_the_wider_of_scipys_two(after):
    ours = intervals.unpaired(BEFORE, after, 0.05)
    tests = [stats.ttest_ind(after, BEFORE, equal_var=equal).confidence_interval() for equal in (True, False)]
    assert (ours.low, ours.high) == pytest.approx((min(t.low for t in tests), max(t.high for t in tests)))


def test_the_width_that_is_foreseen_is_that_of_so_many_repetitions():
    interval = intervals.unpaired(BEFORE, AFTER, 0.05)
    students = stats.ttest_ind(AFTER, BEFORE).confidence_interval()
    assert interval.half_width_at(5) == pytest.approx((students.high - students.low) / 2)


@pytest.mark.parametrize("alpha", [0.05, 0.001])
@pytest.mark.parametrize("first", [3, 5])
def test_the_first_interval_of_a_sequence_has_the_t_of_lais_bound(alpha, first):
    student = stats.t(first - 1)
    t = optimize.brentq(lambda t: 2 * (student.sf(t) + t * student.pdf(t)) - alpha, 1, 1000)
    interval = intervals.paired_at_any_time(BEFORE[:first], AFTER[:first], alpha, first)
    differences = [after - before for before, after in zip(BEFORE[:first], AFTER[:first], strict=True)]
    assert interval.centre == pytest.approx(sum(differences) / first)
    assert interval.half_width == pytest.approx(t * stats.sem(differences))


def test_pairs_must_be_whole():
    with pytest.raises(ValueError, match="shorter"):
        intervals.paired(BEFORE, AFTER[:3], 0.05)


@pytest.mark.parametrize(
    ("wanted", "have", "needed"),
    [(1 / n, 3, n) for n in (4, 5, 6, 77, 999, 1000)] + [(1 / 1001, 3, None), (1, 3, 4), (1, 1000, None)],
)
def test_the_fewest_repetitions_that_would_do(wanted, have, needed):
    assert intervals.repetitions_for(intervals.Interval(0, 1, lambda n: 1 / n), wanted, have) == needed
