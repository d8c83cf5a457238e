"""`metric`'s default stands in for a series that has not appeared, and never for a mistake in the question."""

import pytest

from runner.expr import ExprError, NoData, bare

PAGE = """
req_total{code="200",method="GET",path="/api/a"} 3
by_class_total{class="2xx"} 4
by_class_total{class="4xx"} 2
routes_total{route="/a/.*"} 1
wait_bucket{le="1.0"} 1
wait_bucket{le="+Inf"} 2
"""


def with_defaults(call):
    return [bare(f"m | metric({call}, default=0)"), bare(f"m | metric({call}) | default(0)")]


@pytest.mark.parametrize("name", ['req_total{code="500"}', "req_total ", "req_.*", "sum(req_total)", "", 5])
def test_what_is_not_a_name_is_an_error(name):
    for expression in with_defaults("name"):
        with pytest.raises(ExprError, match="not a metric's name"):
            expression.evaluate({"m": PAGE, "name": name})


@pytest.mark.parametrize(
    ("call", "said"),
    [
        *((f"'req_total', code='{code}'", "pattern") for code in ("5xx", "5..", "~5.*", "!200", ">=500", "500-599")),
        ("'req_total', code=[200, '5xx']", "pattern"),
        ("'req_total', method='PUT|POST'", "pattern"),
        ("'req_total', path='/api/*'", "pattern"),
        ("'absent_total', code='5..'", "pattern"),
        ("'req_total', code='500 '", "stray spaces"),
        ("'req_total', code=[]", "empty"),
        ("'wait_bucket', le='inf'", "spells those labels otherwise"),
        ("'wait_bucket', le=0.3", "no such `le`"),
    ],
)
def test_a_mistaken_label_has_no_data(call, said):
    for expression in with_defaults(call):
        with pytest.raises(NoData, match=said):
            expression.evaluate({"m": PAGE})


@pytest.mark.parametrize("page", ["", "# TYPE req_total counter\n", [], {}, {"a": PAGE, "b": ""}])
def test_a_page_without_samples_has_no_data(page):
    for expression in with_defaults("'errors_total'"):
        with pytest.raises(NoData, match="no sample at all"):
            expression.evaluate({"m": page})


@pytest.mark.parametrize(
    ("call", "total"),
    [
        ("'errors_total'", 0),
        ("'http.server.errors'", 0),
        ("'errors_total', class='5xx'", 0),
        ("'req_total', code=[500, 'timeout']", 0),
        ("'req_total', path='/static/*'", 0),
        ("'by_class_total', class='5xx'", 0),
        ("'by_class_total', class='4xx'", 2),
        ("'routes_total', route='/b/.*'", 0),
        ("'wait_bucket', le='+Inf'", 2),
    ],
)
def test_a_sound_question_is_answered(call, total):
    assert [expression.evaluate({"m": PAGE}) for expression in with_defaults(call)] == [total, total]


BY = """
# TYPE calls_total counter
calls_total{op="get",status="ok"} 3
calls_total{op="get",status="error"} 1
calls_total{op="put",status="ok"} 5
"""


def by(arguments, page=BY):
    return bare(f"page | metric_by({arguments})").evaluate({"page": page})


def test_metric_by_sums_for_each_value_of_a_label():
    assert by("'calls_total', 'op'") == {"get": 4, "put": 5}
    assert by("'calls_total', 'op', status='error'") == {"get": 1}
    assert by("'calls_total', 'op'", {"a": BY, "b": BY}) == {"get": 8, "put": 10}
    assert by("'absent_total', 'op', default={}") == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'absent_total', 'op'", "there is no metric"),
        ("'calls', 'op', default={}", "did you mean 'calls_total'"),
        ("'calls_total', 'operation', default={}", "has a label `operation`"),
        ("'calls_total', 'op', status='OK', default={}", "spells those labels otherwise"),
    ],
)
def test_metric_by_is_as_strict_as_metric(arguments, message):
    with pytest.raises(NoData, match=message):
        by(arguments)


def test_metric_by_of_a_meter_that_missed_counts_gives_bounds():
    meter = {"samples": BY, "lower_bound": True}
    with pytest.raises(NoData, match="only a bound"):
        bare("(meter | metric_by('calls_total', 'op')).get < 9").holds({"meter": meter}, {})
