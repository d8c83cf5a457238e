"""The fast ways to read a reply never say other than the slow ones."""

import itertools
import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.expr import ExprError, bare
from runner.expr.library.parsers import parse, parser_for
from runner.load.drivers.flow.shortcuts import surely_holds
from runner.load.template import LATE, hole_of

VALUES = [0, 1, True, False, 1.0, float("nan"), "1", "", "a", None, [1], {"n": 1}, {}]


def outcome(compute):
    try:
        return repr(compute())
    except ExprError as error:
        return str(error)


@pytest.mark.parametrize("sign", ["==", "!=", "<", "<=", ">", ">=", "in"])
@pytest.mark.parametrize("other", ["earlier.n", "op.row.n", "params.n", "1", "earlier.n.n"])
def test_a_shortcut_holds_only_where_the_expression_does(sign, other):
    that, taken = bare(f"value.n {sign} {other}"), 0
    for left, right in itertools.product(VALUES, VALUES):
        holder = {"n": right}
        hole = hole_of(that, {"value": LATE, "earlier": LATE, "params": holder})
        if surely_holds(hole)(SimpleNamespace(values={"earlier": holder}, row=holder), {"value": {"n": left}}):
            taken += 1
            assert that.holds({"value": {"n": left}, "earlier": holder, "params": holder, "op": {"row": holder}})
    assert taken or sign == "in" or (sign, other) in ((">", "1"), (">", "earlier.n.n"))


documents = st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists).map(json.dumps)


@given(st.lists(documents | st.sampled_from([" ", "\n", "\x0b", "[" * 199, "]" * 199, "[", "]", "x"]), max_size=5))
def test_json(parts):
    text = "".join(parts)
    assert outcome(lambda: parser_for("json")(text)) == outcome(lambda: parse(text, "json"))
