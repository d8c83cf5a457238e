import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.load.control.cluster import clock

delays = st.lists(st.tuples(st.floats(0, 0.5), st.floats(0, 0.5)), min_size=clock.EXCHANGES, max_size=clock.EXCHANGES)


class Time:
    now = 500.0

    def monotonic(self):
        return self.now

    def time(self):
        return self.now + 1.7e9


def measured(offset, wall_offset, trips):
    ours, trips = Time(), iter(trips)

    async def remote():
        there, back = next(trips)
        ours.now += there
        reading = ours.monotonic() + offset, ours.time() + wall_offset
        ours.now += back
        return reading

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clock, "time", ours)
        return asyncio.run(clock.measure(remote))


@given(st.floats(-1e6, 1e6), st.floats(-1e4, 1e4), delays)
def test_the_truth_is_within_the_uncertainty_however_unequal_the_two_ways(offset, wall_offset, trips):
    found = measured(offset, wall_offset, trips)
    assert abs(found.offset_s - offset) <= found.uncertainty_s + 1e-6
    assert abs(found.wall_offset_s - wall_offset) <= found.uncertainty_s + 1e-6
    assert found.uncertainty_s <= min(map(sum, trips)) / 2 + 1e-6


def test_wall_clocks_that_may_agree_are_left_alone():
    trips = [(0.009, 0.001)] * clock.EXCHANGES
    assert measured(40, 0, trips).wall_correction_s == 0
    assert measured(40, -2, trips).wall_correction_s == pytest.approx(-2, abs=0.005)


def test_drift_widens_the_uncertainty_and_leaves_the_offset_in_use():
    drifted = clock.Clock(40, 2, 0.001).until(clock.Clock(40.03, 2.03, 0.002))
    assert (drifted.offset_s, drifted.uncertainty_s) == (40, pytest.approx(0.032))
