"""Looking at the comparisons after every repetition."""

import math
import random
import statistics

import pytest
from scipy import optimize, stats

from runner.judging import intervals
from runner.judging.across import is_settled
from runner.judging.compare import Rules, compare
from runner.judging.pairs import pairs_along
from runner.judging.rows import rows_of
from runner.results.records import Results
from tests.judging.results import across, along, cells_of

BEFORE = [1.00, 1.02, 0.99, 1.01, 1.00, 0.98]
SLOWER = [1.51, 1.50, 1.49, 1.52, 1.48, 1.50]


def run_of(before, after, fewest=3, most=30):
    return Results(
        cells=cells_of(before, build="a") + cells_of(after, build="b"),
        planned=[{"matrix": {"build": name}, "repetitions": most} for name in "ab"],
        report={"compare": {"axis": "build", "repetitions": {"min": fewest, "max": most}}},
    )


@pytest.mark.parametrize(("alpha", "first", "n"), [(0.05, 3, 3), (0.05, 3, 20), (0.001, 5, 9), (0.01, 200, 900)])
def test_the_width_is_lais(alpha, first, n):
    t = stats.t(first - 1)
    a = optimize.brentq(lambda a: 2 * (t.sf(a) + a * t.pdf(a)) - alpha, 1, 1e4)
    b = (1 + a * a / (first - 1)) ** first / first
    differences = [math.sin(each) for each in range(n)]
    expected = math.sqrt(statistics.pvariance(differences) * ((b * n) ** (1 / n) - 1))
    assert intervals.paired_at_any_time([0] * n, differences, alpha, first).half_width == pytest.approx(expected)


@pytest.mark.slow
def test_looking_does_not_raise_the_false_alarms_as_it_does_with_students_interval():
    def share_wrong(interval):
        chance, wrong = random.Random(1), 0
        for _ in range(400):
            noise = [chance.gauss(0, 1) for _ in range(30)]
            looks = (interval([0] * n, noise[:n]) for n in range(3, 31))
            wrong += any(abs(each.centre) > each.half_width for each in looks)
        return wrong / 400

    assert share_wrong(lambda *sides: intervals.paired_at_any_time(*sides, 0.05, 3)) <= 0.05
    assert share_wrong(lambda *sides: intervals.paired(*sides, 0.05)) > 0.2


def test_a_run_that_may_stop_gets_the_wider_interval_and_two_runs_do_not():
    fixed, looking = along(BEFORE, SLOWER), along(BEFORE, SLOWER, first_look=3)
    assert looking.interval[0] < fixed.interval[0] < fixed.interval[1] < looking.interval[1]
    assert across(BEFORE, SLOWER, first_look=3).interval == across(BEFORE, SLOWER).interval


def test_it_is_not_settled_before_the_fewest():
    assert is_settled(run_of(BEFORE[:4], SLOWER[:4], fewest=4), 4)
    assert not is_settled(run_of(BEFORE[:4], SLOWER[:4], fewest=5), 4)


@pytest.mark.parametrize(
    "after", [[1.2, 0.8, 1.1, 0.9], [1.5, 1.5, "dnf", 1.5], ["error"] * 4, ["invalid", "invalid", 1.5, 1.5], [None] * 4]
)
def test_noise_and_missing_numbers_settle_nothing(after):
    assert not is_settled(run_of(BEFORE[:4], after), 4)


def test_nothing_to_compare_is_not_settled():
    assert not is_settled(run_of(["x"] * 4, ["x"] * 4), 4)


def test_one_inconclusive_value_keeps_the_run_going():
    results = run_of(BEFORE[:4], SLOWER[:4])
    for n, cell in enumerate(results.cells):
        cell.values["noisy_s"] = 1 + n % 3
    assert not is_settled(results, 4)


def test_pairs_that_were_lost_do_not_bring_the_first_look_forward():
    comparison = along(BEFORE, ["invalid", "invalid", *SLOWER[2:]], first_look=5)
    assert (comparison.verdict, comparison.cause) == ("inconclusive", "no_numbers")


def test_a_row_with_fewer_repetitions_of_its_own_is_judged_at_those():
    assert along(BEFORE[:4], SLOWER[:4], first_look=10).verdict == "worse"


def compared(results, **rules):
    for row in results.planned:
        row["repetitions"] = len(results.cells) // 2
    return compare(pairs_along(rows_of(results), "build", "a"), Rules(first_look=3, **rules))


def test_a_value_that_cannot_be_tested_now_keeps_its_share():
    results = run_of(BEFORE, SLOWER)
    (alone,) = compared(results)
    results.cells[0].values["rare_s"] = 1
    shared, rare = compared(results)
    assert rare.interval is None
    assert shared.interval[0] < alone.interval[0]


def test_a_value_that_comes_late_has_no_share_unless_it_is_named():
    results = run_of(BEFORE * 2, SLOWER * 2)
    (alone,) = compared(results)
    for cell in results.cells:
        if cell.repetition > 3:
            cell.values["late_s"] = cell.values["t_s"]
    first, late = compared(results)
    assert (first.interval, late.verdict, late.cause) == (alone.interval, "inconclusive", "late")
    assert [each.verdict for each in compared(results, values=["t_s", "late_s"])] == ["worse", "worse"]
