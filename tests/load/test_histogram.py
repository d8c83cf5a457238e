import math
import pickle

import numpy as np
import pytest
from hdrh.histogram import HdrHistogram
from hdrh.log import HistogramLogReader
from hypothesis import given
from hypothesis import strategies as st

from runner.load.control.hlog import IntervalLog
from runner.load.generator.schedule import Schedule
from runner.load.histogram import DIGITS, HIGHEST_NS, Histogram


def of(milliseconds):
    histogram = Histogram()
    histogram.record(np.array(milliseconds, float) / 1000)
    return histogram


def test_percentiles_are_by_nearest_rank():
    summary = of([15, 20, 35, 40, 50]).summary()
    assert (summary["p50"], summary["p99"], summary["mean"]) == (35, 50, 32)


@pytest.mark.parametrize("value", [147, 0.3])
def test_equal_samples_give_that_value_for_every_figure(value):
    assert set(of([value] * 100).summary().values()) == {value}


def test_nothing_overflows():
    histogram = of([1, 70_000, 7_200_000])
    assert (histogram.count, histogram.summary()["p50"], histogram.summary()["max"]) == (3, 70_000, 7_200_000)


def test_generators_are_merged_and_not_averaged():
    merged = of([1] * 990)
    merged.merge(of([1000] * 10))
    assert (merged.count, merged.summary()["p50"], merged.summary()["p999"]) == (1000, 1, 1000)


@given(st.lists(st.lists(st.floats(0.001, 1e7), max_size=30), min_size=1, max_size=5).filter(any))
def test_merging_what_travelled_loses_nothing_and_percentiles_have_three_digits(parts):
    merged, samples = Histogram(), sorted(sample for part in parts for sample in part)
    for part in parts:
        merged.merge(pickle.loads(pickle.dumps(of(part))))
    assert np.array_equal(merged.counts, of(samples).counts)
    for percent in (1, 50, 90, 99, 100):
        true = samples[math.ceil(percent * len(samples) / 100) - 1]
        assert merged.percentile_ms(percent) == pytest.approx(true, rel=1e-3, abs=1e-6)


def test_the_interval_log_opens_in_the_hdrhistogram_librarys_reader(tmp_path):
    log = IntervalLog(tmp_path / "a.hlog", 1e9)
    for second, samples in enumerate([[1] * 990, [], [1000] * 10]):
        log.write(second, 1, of(samples))
    total = HdrHistogram(1, HIGHEST_NS, DIGITS)
    reader = HistogramLogReader(str(tmp_path / "a.hlog"), total)
    while reader.add_next_interval_histogram():
        pass
    reader.close()
    assert total.get_total_count() == 1000
    assert [total.get_value_at_percentile(p) for p in (50, 99.9)] == pytest.approx([1e6, 1e9], rel=1e-3)


@given(st.integers(0, 500), st.integers(1, 500), st.integers(1, 40), st.integers(1, 7))
def test_lanes_share_one_schedule_whose_total_is_exact(start, end, tenths, lanes):
    duration = tenths / 10
    schedules = [Schedule(start, (end - start) / duration, lanes, lane) for lane in range(lanes)]
    times = sorted(each.time(turn) for each in schedules for turn in range(each.turn(duration)))
    whole = Schedule(start, (end - start) / duration)
    assert len(times) == -(-(start + end) * tenths // 20)
    assert times == pytest.approx([whole.time(turn) for turn in range(len(times))])
    assert 0 == times[0] <= times[-1] < duration
