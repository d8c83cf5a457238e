"""The arithmetic of stages and of Poisson arrivals."""

import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.load.control.options import plan_of
from runner.load.generator import poisson
from runner.load.generator.schedule import Schedule, numbers_used, quota, sequence
from runner.load.plan import Lanes, Work
from runner.load.stages import worker_changes


def plan(lanes=None, **keys):
    return plan_of("http", Work(None, (), lanes), keys, ())


def stages(*rows, key="rate"):
    return [
        {key: {"from": each[0], "to": each[1]} if isinstance(each, tuple) else each, "duration": f"{seconds}s"}
        for each, seconds in rows
    ]


def due(load):
    """The time of every operation, over all lanes."""
    schedules = [Schedule.of(load, lane) for lane in range(load.lane_count)]
    turns = [range(each.turn(-load.warmup_s), each.turn(load.duration_s)) for each in schedules]
    return sorted(each.time(turn) for each, own in zip(schedules, turns, strict=True) for turn in own)


def test_stages_follow_each_other_and_the_warmup_has_the_first_rate():
    load = plan(stages=stages((2, 1), (0, 3), (4, 0.5), (0, 1)), warmup="1s")
    assert due(load) == [-1, -0.5, 0, 0.5, 4, 4.25]
    assert load.duration_s == 5.5


def test_a_warmup_before_a_rate_of_zero_sends_nothing():
    assert due(plan(stages=stages((0, 1), (2, 1)), warmup="5s")) == [1, 1.5]
    assert min(due(plan(stages=stages(((0, 50), 1)), warmup="5s", arrivals="poisson"))) > 0


def test_what_a_stage_leaves_over_goes_to_the_next():
    assert due(plan(stages=stages((0.5, 1), (0, 1), (1, 2)))) == [0, 2.5, 3.5]


def test_a_ramp_in_a_stage_is_the_ramp_of_a_plain_load():
    plain = due(plan(rate={"from": 30, "to": 0}, duration="2s"))
    assert due(plan(stages=stages((0, 1), ((30, 0), 2)))) == pytest.approx([1 + each for each in plain])


RATES = st.sampled_from([0, 0, 1, 7, 30, 200])
ROWS = st.lists(st.tuples(st.tuples(RATES, RATES), st.integers(1, 20).map(lambda n: n / 10)), min_size=1, max_size=6)


@given(ROWS, st.integers(1, 5), st.sampled_from(["even", "poisson"]))
def test_any_number_of_generators_share_one_schedule(rows, generators, arrivals):
    one = plan(stages=stages(*rows), warmup="300ms", arrivals=arrivals)
    times = due(one)
    assert due(replace(one, generators=generators)) == due(replace(one, work=Work(None, (), Lanes(7)))) == times
    whole = Schedule.of(one, 0)
    for stage, ((first, last), seconds) in zip(one.stages, rows, strict=True):
        inside = sum(stage.start_s <= time < stage.end_s for time in times)
        assert inside == whole.turn(stage.end_s) - whole.turn(stage.start_s)
        if arrivals == "even" or first == last == 0:
            assert abs(inside - (first + last) / 2 * seconds) < 1
    assert all(-0.3 - 1e-9 <= time < one.duration_s for time in times)


def distance_from_uniform(samples):
    """Kolmogorov's statistic. Chance alone takes it over 1.95 once in a thousand."""
    return np.abs(np.sort(samples) - np.arange(len(samples)) / len(samples)).max() * math.sqrt(len(samples))


@pytest.mark.parametrize("first", [0, -30_000, 10**10])
def test_poisson_gaps_are_exponential_and_independent(first):
    gaps = np.diff([poisson.position_of(3, arrival) for arrival in range(first, first + 50_000)])
    assert distance_from_uniform(1 - np.exp(-gaps)) < 1.95
    assert abs(np.corrcoef(gaps[1:], gaps[:-1])[0, 1]) < 0.02


@pytest.mark.parametrize("length", [10, 1024, 50_000])
def test_poisson_counts_vary_as_much_as_their_mean_on_every_scale(length):
    counts = np.diff([poisson.first_from(1, step * length) for step in range(801)])
    assert counts.mean() == pytest.approx(length, abs=4 * math.sqrt(length / 800))
    assert counts.var() == pytest.approx(length, rel=0.2)


@given(st.integers(-(10**9), 10**9), st.integers(0, 5))
def test_a_poisson_arrival_is_found_from_its_position(arrival, seed):
    position = poisson.position_of(seed, arrival)
    assert poisson.first_from(seed, position) == arrival
    assert poisson.first_from(seed, math.nextafter(position, math.inf)) == arrival + 1


def test_the_seed_decides_the_arrivals():
    first, again, other = (due(plan(rate=50, duration="1s", arrivals="poisson", seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_poisson_arrivals_follow_a_ramp():
    times = np.array(due(plan(rate={"from": 0, "to": 4000}, duration="10s", arrivals="poisson")))
    assert len(times) == pytest.approx(20_000, abs=4 * math.sqrt(20_000))
    assert distance_from_uniform((times / 10) ** 2) < 1.95


@pytest.mark.parametrize(("count", "processes"), [(1, 1), (1, 3), (50, 3), (1024, 2)])
def test_a_poisson_window_holds_exactly_its_count(count, processes):
    load = plan(rate=100, count=count, arrivals="poisson", processes=processes)
    assert len(due(load)) == count
    for lane in range(processes):
        assert Schedule.of(load, lane).turn(load.duration_s) == quota(load, lane)


def test_a_poisson_backlog_takes_no_memory():
    schedule = Schedule.of(plan(rate=10**6, arrivals="poisson"), 0)
    tracemalloc.start()
    try:
        for turn in range(0, schedule.turn(86_400), 10**8):
            assert schedule.time(turn) == pytest.approx(turn / 10**6, abs=2)
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()


@given(st.integers(0, 30), st.integers(1, 4), st.sampled_from(["even", "poisson"]))
def test_a_trial_uses_no_number_of_the_next(seed, processes, arrivals):
    load = plan(rate=100, duration="1s", warmup="550ms", arrivals=arrivals, seed=seed, processes=processes)
    for lane in range(processes):
        schedule, numbers = Schedule.of(load, lane), sequence(load, lane)
        assert max(next(numbers) for _ in range(schedule.turn(-0.55), schedule.turn(1))) < numbers_used(load)


def test_a_ramp_of_workers_has_the_nearest_whole_number():
    load = plan(stages=stages(((0, 2), 4), (5, 1), ((2, 1), 1), key="concurrency"))
    assert list(worker_changes(load.stages)) == [(0, 0), (1, 1), (3, 2), (4, 5), (5, 2), (5.5, 1)]
    assert (load.concurrency, load.rate, load.duration_s) == (5, None, 6)
