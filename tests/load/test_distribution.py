"""The numbers of `op.measure`, against a sorted list."""

import math

import numpy as np
import pytest

from runner.load.distribution import Distribution

RANDOM = np.random.default_rng(1)
SAMPLES = {
    "both signs": RANDOM.normal(0, 50, 5000),
    "tiny to huge": RANDOM.lognormal(0, 40, 5000),
    "negative": -RANDOM.lognormal(20, 2, 5000),
}


def merged(numbers):
    whole = Distribution()
    for some in np.array_split(np.array(numbers, float), 3):
        (part := Distribution()).record(some)
        whole.merge(Distribution.from_text(part.as_text()))
    return whole.summary()


@pytest.mark.parametrize("name", SAMPLES)
def test_percentiles_are_right_to_three_digits(name):
    numbers, found = sorted(SAMPLES[name]), merged(SAMPLES[name])
    assert (found["count"], found["min"], found["max"]) == (5000, numbers[0], numbers[-1])
    assert (found["sum"], found["mean"]) == pytest.approx((math.fsum(numbers), math.fsum(numbers) / 5000))
    for percent in range(1, 100):
        assert found[f"p{percent:02}"] == pytest.approx(numbers[percent * 50 - 1], rel=1e-3, abs=0)


@pytest.mark.parametrize("number", [0, -0.0, 1, 7, -7, 0.1, 0.25, 999, 1025, 2047, 3e12])
def test_a_round_number_comes_back_as_it_was(number):
    assert merged([-1e20, number, 1e20])["p50"] == number
