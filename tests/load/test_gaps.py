from collections import Counter

import numpy as np
import pytest

from runner.load.gaps import Gaps
from runner.results.records import Fault


def outages(successes, faults, end_s=10):
    gaps = Gaps()
    for at_s in faults:
        gaps.fault(Fault("kill", "a", at_s), at_s)
    for second in range(end_s):
        moments = [[t, t] for t in successes if second <= t < second + 1]
        gaps.add([np.array(moments)] if moments else [], Counter())
    return [(row["outage_s"], row["recovered"]) for row in gaps.faults(end_s, gaps.trailing_s(end_s) > 1)], gaps


def steady(start, end):
    return [n / 4 for n in range(start * 4, end * 4 + 1)]


def test_a_harmless_fault_is_not_charged_with_the_next_ones_outage():
    assert outages(steady(0, 5) + steady(8, 10), [2, 5.1])[0] == [(0.25, True), (3, True)]
    assert outages(steady(0, 5), [2, 5.1])[0] == [(0.25, True), (5, False)]


def test_an_outage_that_goes_on_through_the_next_fault_counts_for_both():
    assert outages([*steady(0, 2), 2.02, *steady(8, 10)], [2.01, 5])[0] == [(5.98, True)] * 2


@pytest.mark.parametrize(("successes", "longest"), [(steady(4, 10), 4), (steady(0, 7), 3), ([], 10)])
def test_the_windows_edges_count(successes, longest):
    assert outages(successes, [])[1].longest_s(10) == longest
