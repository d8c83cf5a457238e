"""No expression takes the runner down, or more time than it was given."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.expr import ExprError, NoData, bare, to_text
from runner.expr.deadline import Deadline, OutOfTime
from runner.expr.errors import BeyondLimit
from runner.expr.library.filters import FUNCTIONS, JINJA, TEXT_METHODS
from runner.judging.checks import judge
from runner.results.secrets import Secrets, plain


@pytest.mark.parametrize(
    "source",
    [
        "'a' | center(10**12)",
        "'a'.zfill(10**12)",
        "1.5 | round(-10**9)",
        "range(10**12)",
        "'a' * 10**12",
        "[[1] * 10**4] * 10**6",
        "9 ** (9 ** 9)",
        "'%1000000000d' % 1",
        "'%*d' | format(10**10, 1)",
        "'a\\nb' | indent(10**12)",
        "[1] | batch(10**12, 0)",
        "[1] | slice(10**12)",
        "('a' * 10**6) | replace('a', 'b' * 10**6)",
        "range(10**5) | join('a' * 10**6)",
        "payload(256 * 2**20 + 1)",
        "'a' is search('(a{100000}){100000}')",
    ],
)
def test_what_would_fill_the_memory_is_refused_before_it_is_made(source):
    with pytest.raises(BeyondLimit, match="beyond the limit"):
        bare(source).evaluate({})


@pytest.mark.slow
def test_a_payload_at_the_limit_is_made():
    assert len(bare("payload('256MiB')").evaluate({})) == 256 * 2**20


@pytest.mark.parametrize(
    "source",
    ["('a' * 60 ~ '!') is search('^(a|aa|\\\\w+\\\\s?)+$')", "range(10**6) | map('string') | map('upper') | list"],
)
def test_a_long_computation_is_given_up_at_the_deadline(source):
    with Deadline.after(0.05).in_use(), pytest.raises(OutOfTime):
        bare(source).evaluate({})


ATOMS = st.sampled_from([
    "0", "-1", "2.5", "1e308", "10**12", "-10**9", "10**400", "'nan' | float", "'inf' | float", "none", "true", "''",
    "'a b'", "'%s%9999999999d'", "'(\\\\w+\\\\s?)+$'", "'[' * 5000", "'\\ud800'", "'\\x00'", "[]", "[1, 'a', none]",
    "{'a': [1]}", "{(1, 2): 3}", "range(300)", "payload(9)", "x", "x.absent",
])  # fmt: skip


def grown(inner):
    arguments = st.lists(inner, max_size=2).map(", ".join)
    signs = ["+", "-", "*", "/", "//", "%", "**", "~", "<", "==", "in", "and", "or"]
    words = [name for name in JINJA.tests if name.isidentifier()]
    return st.one_of(
        st.builds("({}) {} ({})".format, inner, st.sampled_from(signs), inner),
        st.builds("({}) | {}({})".format, inner, st.sampled_from(sorted(JINJA.filters)), arguments),
        st.builds("({}) is {}({})".format, inner, st.sampled_from(sorted(words)), arguments),
        st.builds("({}).{}({})".format, inner, st.sampled_from(sorted(TEXT_METHODS)), arguments),
        st.builds("{}({})".format, st.sampled_from(sorted(FUNCTIONS)), arguments),
        st.builds("({})[{}]".format, inner, inner),
    )


EXPRESSIONS = st.recursive(ATOMS, grown, max_leaves=6)


@settings(max_examples=400)
@given(EXPRESSIONS)
def test_any_expression_gives_a_value_that_can_be_written_or_else_an_error_of_its_own(source):
    scope = {"x": {"n": 1}}
    begun = time.process_time()
    try:
        with Deadline.after(1).in_use():
            plain(vars(judge({"that": source}, scope)[0]), Secrets())
            value = bare(source).evaluate(scope)
        plain({"value": value}, Secrets())
        to_text(value)
    except (ExprError, OutOfTime):
        pass
    assert time.process_time() - begun < 10  # CPU time, which a busy machine does not stretch


METRICS = {"m": 'req_total{code="500",le="1.0"} 3\nwait_total 1\n'}


@pytest.mark.parametrize(
    "call",
    ["'req_total', status='500'", "'req', code='500'", "'REQ_TOTAL'", "'req_total', le=1", "'wait_total', code='500'"],
)
def test_a_default_does_not_hide_a_series_that_is_spelled_otherwise(call):
    for source in (f"m | metric({call}, default=0) == 0", f"m | metric({call}) | default(0) == 0"):
        with pytest.raises(NoData):
            bare(source).holds(METRICS)


@pytest.mark.parametrize("call", ["'req_total', code='404'", "'errors_total', status='500'"])
def test_a_default_stands_in_for_a_series_that_is_absent(call):
    assert bare(f"m | metric({call}, default=0) == 0").holds(METRICS)


def test_a_key_with_a_dot_is_shown_the_form_that_works():
    with pytest.raises(NoData, match=r"write \['sender.id'\]"):
        bare("op.row.sender.id").evaluate({"op": {"row": {"sender.id": 1}}})
