"""What a load leaves out by design is no gap, and a real outage in such a load still is one."""

import asyncio
from collections import Counter

import numpy as np
import pytest

from runner.load.control.gaps import Gaps
from runner.load.control.waits import RESOLUTION_S
from runner.results.records import Fault
from tests.load.generator.test_schedule import stages
from tests.servers import OK


def gaps_of(successes, waits=(), failures=(), rests=(), faults=(), seconds=10):
    """A success is when it was sent and when it ended."""
    gaps = Gaps(rests)
    for at_s in faults:
        gaps.fault(Fault("kill", "a", at_s), at_s)
    for second in range(seconds):
        gaps.waits.add(
            [(sent, min(until, second + 1)) for sent, until in waits if sent < second + 1 and until > second]
        )
        own = np.array([pair for pair in successes if second <= pair[1] < second + 1], dtype=float)
        failed_at = Counter(round(at * 1000) for at in failures if second <= at < second + 1)
        gaps.add([own[:, [1, 1]]] if len(own) else [], [own] if len(own) else [], failed_at)
    return gaps


@pytest.mark.parametrize(
    ("story", "longest_s"),
    [
        ({}, RESOLUTION_S),
        ({"waits": [(2, 5)]}, 3),
        ({"waits": [(0, 3)]}, 2),
        ({"waits": [(2, 2.5), (2.4, 2.9), (2.8, 3.3)]}, 0.5),
        ({"failures": [2, 3]}, 4),
        ({"failures": [3], "waits": [(2, 3)]}, 4),
        ({"failures": [2, 7.5]}, 5.5),
        ({"failures": [2], "rests": [(2.5, 5.5)]}, 1),
        ({"waits": [(2, 6)], "rests": [(2.5, 5.5)]}, 4),
        ({"failures": [8.5]}, 1.5),
        ({"failures": [0.5]}, 0.5),
    ],
)
def test_a_gap_is_the_longest_wait_or_the_time_of_failing(story, longest_s):
    assert gaps_of([(1, 1), (6, 8)], **story).longest_s(10) == pytest.approx(longest_s)


def test_a_fault_is_charged_with_its_own_outage_and_no_pause():
    gaps = gaps_of([(0.5, 0.5), (5, 8)], failures=[4, 4.5], faults=[0.2, 3.9])
    rows = gaps.faults(10, 0.1, False)
    assert [(row["outage_s"], row["recovered"]) for row in rows] == [(RESOLUTION_S, True), (1, True)]


def test_a_long_outage_takes_no_memory():
    failures = [at / 10 for at in range(10, 3000)]
    gaps = gaps_of([(0, 0)], [(at - 0.05, at) for at in failures], failures, faults=[0.5], seconds=300)
    assert gaps.longest_s(300) == pytest.approx(299.05)
    assert len(gaps.waits._waits) + len(gaps.waits._failures) < 10


def thinking(url):
    return {"flow": {"steps": [{"http": url}, {"sleep": "1200ms"}, {"http": url}]}}


PAUSING = {
    "a-rest": lambda url: {"http": url, "stages": stages((20, 0.2), (0, 1.2), (20, 0.2)), "processes": 2},
    "a-last-rest": lambda url: {"http": url, "stages": stages((20, 0.2), (0, 1.2))},
    "no-workers": lambda url: {"http": url, "stages": stages((1, 0.2), (0, 1.2), key="concurrency")},
    "poisson": lambda url: {"http": url, "rate": 0.7, "count": 2, "arrivals": "poisson"},
    "think-time": lambda url: {**thinking(url), "concurrency": 1, "duration": "2200ms"},
    "many-thinkers": lambda url: {**thinking(url), "rate": 40, "duration": "1s"},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PAUSING)
def test_a_pause_is_no_gap(rig, serve, name):
    async def harmless_fault(ctx):
        await asyncio.sleep(0.05)
        ctx.fault("kill", "another")

    result = rig(**PAUSING[name](serve().url), during=harmless_fault)
    assert (result["gap_open"], result["errors"]) == (False, 0)
    assert max(result["longest_gap_s"], result["faults"][0]["outage_s"]) < 0.6
    assert not [warning for warning in result["warnings"] if "Nothing succeeded" in warning]


def shaped(url, shape):
    if shape == "stages":
        return {"http": url, "stages": stages((20, 0.7), (40, 0.8)), "processes": 2}
    return {"flow": {"steps": [{"http": url}, {"sleep": "20ms"}]}, "concurrency": 2, "duration": "1500ms"}


@pytest.mark.parametrize("shape", ["stages", "flow"])
@pytest.mark.parametrize("harm", ["hangs", "dies"])
def test_an_outage_to_the_end_is_still_an_open_gap(rig, serve, shape, harm):
    async def answer(seen, writer):
        if seen.number < 3:
            return OK
        if harm == "dies":
            writer.close()
        return None

    result = rig(**shaped(serve(answer).url, shape), drain="0s")
    assert result["gap_open"]
    assert 0.8 < result["longest_gap_s"] <= 1.5


@pytest.mark.parametrize("shape", ["stages", "flow"])
def test_a_stall_that_ends_is_measured(rig, serve, shape):
    stalled_at = []

    async def answer(seen, writer):
        if seen.number >= 3:
            stalled_at.append(seen.at)
            await asyncio.sleep(stalled_at[0] + 0.7 - seen.at)
        return OK

    result = rig(**shaped(serve(answer).url, shape))
    assert (result["gap_open"], result["errors"]) == (False, 0)
    assert 0.6 < result["longest_gap_s"] < 1.3
