import random

import pytest

from runner.judging.trend.steps import find_steps


def noisy(*levels, seed=1):
    """Each level is a height and a length."""
    draw = random.Random(seed)
    return [height * draw.gauss(1, 0.03) for height, length in levels for _ in range(length)]


@pytest.mark.parametrize(
    ("levels", "steps"),
    [
        ([(1, 20), (1.3, 20)], [20]),
        ([(1, 3), (5, 3)], [3]),
        ([(1, 40), (2, 3)], [40]),
        ([(1, 12), (2, 12), (1, 12)], [12, 24]),
        ([(1, 60), (2, 5), (1, 60)], [60, 65]),
        ([(1, 15), (1.25, 15), (50, 15), (3, 15)], [15, 30, 45]),
        ([(-1, 10), (1, 10)], [10]),
        ([(0, 10), (1e308, 10)], [10]),
        ([(1, 8), (30, 1), (1, 11), (1.3, 20)], [20]),
        ([(1, 15), (9, 1), (1, 15)], []),
        ([(1, 15), (9, 2), (1, 15)], []),
        ([(1, 30), (9, 2)], []),
        ([(9, 1), (1, 30)], []),
        ([(1, 3), (5, 2)], []),
        ([(0, 20)], []),
    ],
)
def test_steps_are_found_where_they_are_and_outliers_are_none(levels, steps):
    assert find_steps(noisy(*levels)) == steps


def test_a_step_within_the_tolerance_is_none_however_clear():
    values = [100] * 10 + [101] * 10
    assert find_steps(values) == []
    assert find_steps(values, tolerance=0) == [10]


def test_a_few_flat_series_get_hardly_a_step():
    """So few can show only a gross fault. The next test holds the rate itself."""
    assert sum(bool(find_steps(noisy((1, 20), seed=seed))) for seed in range(60)) <= 6


@pytest.mark.slow
@pytest.mark.parametrize(
    "noise",
    [
        lambda draw: draw.gauss(1, 0.03),
        lambda draw: draw.lognormvariate(0, 1),
        lambda draw: int(draw.random() < 0.2),
    ],
    ids=["normal", "skewed", "counted"],
)
def test_at_most_one_flat_series_in_twenty_gets_a_step(noise):
    draw = random.Random(1)
    assert sum(bool(find_steps([noise(draw) for _ in range(n)])) for n in (8, 20, 50) for _ in range(300)) <= 45


def test_a_step_of_a_tenth_is_found_also_among_outliers():
    found = 0
    for seed in range(20):
        values = noisy((1, 25), (1.1, 25), seed=seed)
        for place in (5, 12, 33, 41):
            values[place] *= 3
        found += any(abs(cut - 25) <= 2 for cut in find_steps(values))
    assert found >= 18
