import pytest

from runner.expr import ExprError
from runner.load.template import bind, value_maker


def test_keys_that_come_out_the_same_are_refused():
    with pytest.raises(ExprError, match="two keys"):
        bind({"a": 1, "${{ v }}": 2}, {"v": "a"})
    with pytest.raises(ExprError, match="two keys"):
        value_maker(bind({"0": 1, "${{ op.seq }}": 2}, {}))(type("Op", (), {"seq": 0}))
