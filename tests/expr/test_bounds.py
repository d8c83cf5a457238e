"""A number that is only a bound stays one, and proves only what its true value must also satisfy."""

import itertools
import pickle

import pytest

from runner.expr import NoData, bare
from runner.expr.bounds import Bound, Side, WholeBound, after_arithmetic, bounded, proves_order, side_of

UP, DOWN, EITHER = Side.AT_LEAST, Side.AT_MOST, Side.UNKNOWN
SCOPE = {
    "rate": Bound(20.0),
    "cost": Bound(5.0, DOWN),
    "debt": Bound(-5.0, DOWN),
    "gain": Bound(-5.0),
    "zero": Bound(0.0),
}


@pytest.mark.parametrize(
    ("source", "value", "side"),
    [
        ("rate / 1000", 0.02, UP),
        ("rate // 3", 6, UP),
        ("100 / rate", 5, DOWN),
        ("100 // rate", 5, DOWN),
        ("-100 / rate", -5, UP),
        ("rate / -2", -10, DOWN),
        ("rate + 1", 21, UP),
        ("1 + cost", 6, DOWN),
        ("rate + rate", 40, UP),
        ("rate + cost", 25, EITHER),
        ("rate - cost", 15, UP),
        ("rate - rate", 0, EITHER),
        ("1 - (rate - rate)", 1, EITHER),
        ("-rate", -20, DOWN),
        ("rate * 0.5", 10, UP),
        ("0.5 * rate", 10, UP),
        ("2 * cost", 10, DOWN),
        ("-2 * rate", -40, DOWN),
        ("rate * rate", 400, UP),
        ("rate * cost", 100, EITHER),
        ("cost * cost", 25, EITHER),
        ("10 / cost", 2, EITHER),
        ("10 / gain", -2, EITHER),
        ("10 / debt", -2, UP),
        ("rate ** 2", 400, UP),
        ("rate ** -1", 0.05, DOWN),
        ("cost ** 2", 25, EITHER),
        ("gain ** 2", 25, EITHER),
        ("2 ** cost", 32, EITHER),
        ("rate ** zero", 1, EITHER),
        ("rate % 7", 6, EITHER),
        ("rate | round | int", 20, UP),
        ("rate | float | abs", 20, UP),
        ("[rate, 10] | mean", 15, UP),
        ("[rate, 10] | sum", 30, UP),
        ("[rate, 30] | max", 30, UP),
        ("[rate, 10] | min", 10, None),
        ("20 / 1000", 0.02, None),
    ],
)
def test_the_side_of_a_result(source, value, side):
    result = bare(source).evaluate(SCOPE)
    assert (result, side_of(result)) == (pytest.approx(value), side)


def operands():
    """Each as it is seen, and as it might truly be."""
    for n in (-2, 0, 1, 3):
        yield float(n), n
        for side, sign in ((UP, 1), (DOWN, -1)):
            yield from ((Bound(n, side), n + sign * off) for off in (0, 0.5, 7))


@pytest.mark.parametrize("sign", "+-*/")
def test_the_true_result_lies_on_the_side_that_is_claimed(sign):
    expression = bare(f"a {sign} b")
    for (a, true_a), (b, true_b) in itertools.product(operands(), repeat=2):
        if sign != "/" or (b and true_b):
            result, truth = expression.evaluate({"a": a, "b": b}), expression.evaluate({"a": true_a, "b": true_b})
            holds = {None: truth == result, UP: truth >= result, DOWN: truth <= result, EITHER: True}
            assert holds[side_of(result)], (a, side_of(a), b, side_of(b))


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("rate >= 20", True),
        ("rate / 1000 > 0.01", True),
        ("cost <= 5", True),
        ("rate > cost", True),
        ("rate > 50", False),
        ("rate < 10", False),
        ("not rate < 10", True),
        ("rate < 50", NoData),
        ("50 > rate", NoData),
        ("not rate > 50", NoData),
        ("10 < rate < 50", NoData),
        ("cost > 1", NoData),
        ("rate >= rate", NoData),
    ],
)
def test_a_check_passes_only_on_what_the_bound_proves(source, outcome):
    if outcome is NoData:
        with pytest.raises(NoData, match="only a bound"):
            bare(source).holds(SCOPE, {})
    else:
        assert bare(source).holds(SCOPE, {}) is outcome


def test_only_a_number_becomes_a_bound_and_a_whole_one_stays_whole():
    assert [side_of(bounded(each, [UP])) for each in (True, "3", 3, 3.5)] == [None, None, UP, UP]
    assert type(bounded(3, [None, UP])) is WholeBound
    assert type(bounded(3, [None])) is int
    assert side_of(after_arithmetic("+", 1, Bound(2), 3)) is UP
    assert not proves_order(Bound(2, EITHER), 1)


@pytest.mark.parametrize("bound", [Bound(2.5, DOWN), WholeBound(2, DOWN)])
def test_a_bound_can_be_sent_to_a_generator(bound):
    copy = pickle.loads(pickle.dumps(bound))
    assert (copy, type(copy), copy.side) == (bound, type(bound), DOWN)


@pytest.mark.parametrize(
    "source",
    [
        "rate is lt(50)",
        "rate is not gt(50)",
        "rate is even",
        "[rate] | select('lt', 50) | length == 1",
        "[rate] | select('gt', 50) | length == 0",
        "[{'r': rate}] | rejectattr('r', 'lt', 50) | length == 0",
        "[zero] | select | length == 0",
        "[{'n': zero}] | selectattr('n') | length == 0",
        "rate != 40",
        "rate == 20",
        "rate // 10 == 2",
        "rate in [20]",
        "20 in [rate]",
        "rate not in [10, 40]",
        "[rate] == [20]",
        "[rate] < [50]",
        "{'r': rate} != {'r': 40}",
        "[rate] != [40]",
        "(rate > 50) == false",
        "(rate > 50) is false",
        "false if rate > 50 else true",
        "not zero",
        "(zero or 1) == 1",
        "zero | default(1, true) == 1",
        "rate | string == '20'",
        "rate ~ '' == '20'",
        "'%d' % rate == '20'",
        "[rate] | fill('{}') == ['20']",
        "[rate, 30] | sort | last < 50",
        "([{'r': rate}, {'r': 30}] | sort(attribute='r') | last).r < 50",
        "[1, 99][zero | int] < 50",
        "[1, 99][:zero | int] == []",
        "range(rate | int) | length < 50",
    ],
)
def test_no_test_or_operator_passes_on_what_the_true_value_could_overturn(source):
    assert bare(source).evaluate(SCOPE) is True
    with pytest.raises(NoData, match="only a bound"):
        bare(source).holds(SCOPE, {})


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("rate is ge(20)", True),
        ("rate is gt(50)", False),
        ("rate is number", True),
        ("rate != 10", True),
        ("rate == 40", False),
        ("rate not in [0, 10]", True),
        ("5 in [rate, 5]", True),
        ("[rate, 1] != [40, 2]", True),
        ("[rate] | select('gt', 10) | length == 1", True),
        ("rate and true", True),
        ("rate > 50 or cost < 9", True),
        ("([{'r': rate, 'n': 1}] | sort(attribute='n') | first).r > 10", True),
        ("[{'r': rate, 'n': 1}] | fill('{n}') == ['1']", True),
    ],
)
def test_what_a_bound_does_prove_is_judged(source, outcome):
    assert bare(source).holds(SCOPE, {}) is outcome


def test_a_comparison_that_is_kept_for_later_needs_the_same_proof():
    assert bare("rate >= 20").kept(SCOPE) is True
    assert bare("rate * 2").kept(SCOPE) == 40
    for source in ("rate < 50", "rate > 50"):
        with pytest.raises(NoData, match="only a bound"):
            bare(source).kept(SCOPE)
