from collections import Counter

import numpy as np
import pytest

from runner.load.control.gaps import Gaps
from runner.load.tally import newest_sent
from runner.results.records import Fault


def outages(successes, faults, errors=(), usual_s=0.5, end_s=10):
    """A success is its time, or when it was sent and when it ended."""
    gaps = Gaps()
    for at_s in faults:
        gaps.fault(Fault("kill", "a", at_s), at_s)
    pairs = sorted((each if isinstance(each, tuple) else (each, each) for each in successes), key=lambda pair: pair[1])
    for second in range(end_s + 1):
        failed_at = Counter(int(t * 1000) for t in errors if second <= t < second + 1)
        if own := [pair for pair in pairs if second <= pair[1] < min(second + 1, end_s)]:
            sent, ended = np.array(own, dtype=float).T
            gaps.add([np.column_stack([ended, ended])], [newest_sent(sent, ended)], failed_at)
        else:
            gaps.add([], [], failed_at)
    rows = gaps.faults(end_s, usual_s, gaps.trailing_s(end_s) > 1)
    return [(row["outage_s"], row["recovered"]) for row in rows], gaps


def steady(start, end):
    return [n / 4 for n in range(start * 4, end * 4 + 1)]


def test_a_harmless_fault_is_not_charged_with_the_next_ones_outage():
    assert outages(steady(0, 5) + steady(8, 10), [2, 5.1])[0] == [(0.25, True), (3, True)]
    assert outages(steady(0, 5), [2, 5.1])[0] == [(0.25, True), (5, False)]


def test_two_steps_are_two_events_however_close():
    dense = [n / 100 for n in range(504)]
    assert outages(dense + steady(8, 10), [5.001, 5.035])[0] == [(0.01, True), (2.97, True)]


def test_an_outage_that_goes_on_through_the_next_fault_counts_for_both():
    assert outages([*steady(0, 2), 2.02, *steady(8, 10)], [2.01, 5])[0] == [(5.98, True)] * 2


@pytest.mark.parametrize(("successes", "longest"), [(steady(4, 10), 4), (steady(0, 7), 3), ([], 10)])
def test_the_windows_edges_count(successes, longest):
    assert outages(successes, [])[1].longest_s(10) == longest


def test_a_reply_that_was_in_flight_is_no_recovery():
    assert outages([*steady(0, 9), (9.05, 9.9)], [9.1])[0] == [(1, False)]


@pytest.mark.parametrize(("errors", "usual_s"), [((), 0.5), ([2.2], 9)])
def test_a_reply_that_was_in_flight_does_not_cut_an_outage_in_two(errors, usual_s):
    assert outages([*steady(0, 2), (2.05, 4), *steady(6, 10)], [2.1], errors, usual_s)[0] == [(4, True)]


def test_a_slow_system_has_no_outage_from_a_harmless_fault():
    assert outages([(t - 2, t) for t in steady(0, 10)], [3.1], usual_s=4)[0] == [(0.25, True)]


@pytest.mark.parametrize(("errors", "usual_s"), [([9.9], 0.5), ([10.5], 0.5), ((), 0.1)])
def test_a_success_before_the_fault_took_effect_is_no_recovery(errors, usual_s):
    assert outages([*steady(0, 9), 9.79, 9.802], [9.8], errors, usual_s)[0] == [(0.198, False)]
