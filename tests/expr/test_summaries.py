"""Any percentile of a summary: how it is spelled, and that a check on it can be judged again."""

import numpy as np
import pytest

from runner.expr import ExprError, NoData, expression
from runner.load.histogram import Histogram
from runner.load.template import hole_of
from tests.judging.test_again import verdicts


def summary(milliseconds):
    (histogram := Histogram()).record(np.array(milliseconds, float) / 1000)
    return histogram.summary()


STEPS = summary([1] * 500 + [2] * 9498 + [300, 900])


@pytest.mark.parametrize(
    ("key", "value"), [("p00", 1), ("p05", 1), ("p0501", 2), ("p10", 2), ("p9998", 2), ("p9999", 300), ("p99991", 900)]
)
def test_two_digits_and_then_decimals(key, value):
    assert expression(f"it.{key}").evaluate({"it": STEPS}) == value
    assert expression(f"[it] | map(attribute='{key}') | first").evaluate({"it": STEPS}) == value


def test_a_summary_lists_only_the_usual_figures():
    assert STEPS["p05"] == 1
    assert list(STEPS) == ["min", "mean", "p50", "p75", "p90", "p95", "p99", "p999", "max"]


@pytest.mark.parametrize(
    ("key", "advice"),
    [("p100", "use `max`"), ("p990", "write `p99`"), ("p99900", "write `p999`"), ("p5", "p05 or p50")],
)
def test_a_spelling_that_could_be_misread_is_an_error(cli, key, advice):
    with pytest.raises(ExprError, match=advice):
        expression("(it[key] | default(0)) < 5").holds({"it": STEPS, "key": key})
    load = "{id: hits, load: {http: 'http://127.0.0.1:1', count: 1}}"
    assert advice in cli.refused(f"steps: [{load}, {{assert: hits.service_time_ms.{key} < 5}}]")


def test_without_a_sample_every_percentile_is_no_data():
    with pytest.raises(NoData):
        expression("it.p05 < 5").holds({"it": summary([])})


def test_a_percentile_travels_with_a_request_that_reads_it():
    assert hole_of(expression("op.seq * first.p9999"), {"first": STEPS}).bound == {"first": {"p9999": 300}}


@pytest.mark.parametrize(
    "that", ["by.a.p9999 < thresholds.limit", "by | values | all(it.p9999 < thresholds.limit and it | length == 9)"]
)
def test_a_check_on_any_percentile_is_judged_again(that):
    assert verdicts(that, 301, by={"a": STEPS}) == ("fail", "pass")
    assert verdicts(that, 300, by={"a": STEPS}) == ("fail", "fail")


def test_a_percentile_that_was_not_kept_cannot_be_judged_later():
    assert verdicts("it['p' ~ thresholds.limit * 5] < 5", 11, it=STEPS) == (
        "pass",
        "it reads a percentile that was not kept",
    )
