"""`where`, `pluck`, `all`, `any` and `count`."""

import pytest

from runner.expr import ExprError, NoData, bare
from runner.expr.bounds import Bound
from runner.expr.errors import Mismatch
from runner.expr.marks import Mark, MarkedDict, MarkedList, Watcher
from runner.expr.shapes import infer, shape_of

BOXES = [{"id": "a", "worker": "w1", "n": 1}, {"id": "b", "worker": "w2", "n": 2}, {"id": "c", "worker": "w2", "n": 3}]
SCOPE = {"boxes": BOXES, "workers": [{"id": "w1"}, {"id": "w2"}], "it": "mine", "most": 2, "rates": [Bound(20.0), 30]}


def value(source):
    return bare(source).evaluate(SCOPE)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("boxes | where(it.worker == 'w2') | pluck(it.id)", ["b", "c"]),
        ("boxes | pluck(it.n * most) | sum", 12),
        ("boxes | count(it.n >= most)", 2),
        ("boxes | count", 3),
        ("'abcd' | count", 4),
        ("[boxes | all(it.n > 0), boxes | all(it.n > 1)]", [True, False]),
        ("[boxes | any(it.n > 2), boxes | any(it.n > 3)]", [True, False]),
        ("[[true, false] | all, [true, false] | any]", [False, True]),
        ("[[] | where(it.x), [] | pluck(it.x), [] | count(it.x), [] | any(it.x)]", [[], [], 0, False]),
        ("workers | pluck(boxes | count(it.worker == w.id), as='w')", [1, 2]),
        ("[[1, 2], [3]] | pluck(it | pluck(it * 2))", [[2, 4], [6]]),
        ("[it, [1] | pluck(it), it]", ["mine", [1], "mine"]),
        ("[1] | pluck(it ~ x, as='x')", ["mine1"]),
        ("[{'x': 1}, {}] | pluck(it.x | default(0))", [1, 0]),
        ("[{'x': 1}, {}] | count(it.x is defined and it.x > 0)", 1),
    ],
)
def test_values(source, expected):
    assert value(source) == expected


@pytest.mark.parametrize("name", ["where", "all", "any", "count", "pluck"])
@pytest.mark.parametrize("first", ["true", "false"])
@pytest.mark.parametrize("last", ["{}", "{'x': none}"])
def test_one_item_with_no_data_leaves_none_whatever_came_before(name, first, last):
    with pytest.raises(NoData, match=f"item 2 given to `{name}`"):
        value(f"[{{'x': {first}}}, {last}] | {name}(it.x)")


@pytest.mark.parametrize("source", ["[] | all(it > 0)", "not ([] | all)", "boxes | where(it.n > 9) | all(it.n > 0)"])
def test_all_of_nothing_is_no_data(source):
    with pytest.raises(NoData, match="of nothing"):
        value(source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("boxes | all(it.id)", "needs true or false"),
        ("boxes | where(it.n)", "needs true or false"),
        ("boxes | pluck('id')", "without quotes"),
        ("boxes | all('it.n > 9')", "without quotes"),
        ("boxes | where", "takes one expression"),
        ("boxes | any(it.n > 1, it.n < 3)", "takes one expression"),
        ("boxes | where(worker='w2')", "has no `worker=`"),
        ("boxes | any(w.n > 1, as=w)", "a name in quotes"),
        ("boxes[0] | any(it == 'a')", "`| values` first"),
        ("'abc' | count(it == 'a')", "needs a list"),
        ("boxes | plukc(it.id)", "did you mean 'pluck'"),
    ],
)
def test_mistakes(source, message):
    with pytest.raises(ExprError) as raised:
        value(source)
    assert message in str(raised.value)
    assert not isinstance(raised.value, NoData)


def test_a_false_all_shows_its_first_broken_items_and_not_the_last_it():
    observed = {}
    assert not bare("range(9) | all(it < most)").holds(SCOPE, observed)
    assert observed == {"most": 2, "the first items for which `it < most` is false": [2, 3, 4]}


@pytest.mark.parametrize("scope", [{"keys": MarkedList(["k"], Mark.SECRET)}, {"keys": ["k"], "secret": True}])
def test_it_shows_nothing_that_a_secret_decided(scope):
    params = MarkedDict()
    params.put("word", "z", Mark.SECRET if "secret" in scope else Mark.NONE)
    observed = {}
    assert not bare("keys | all(it == params.word)").holds(scope | {"params": params}, observed)
    assert observed["the first items for which `it == params.word` is false"] == "***"


def test_the_result_has_the_marks_of_the_items():
    with Watcher() as read:
        bare("runs | pluck(it * 2) | sum").evaluate({"runs": MarkedList([1], Mark.DNF)})
    assert read.marks is Mark.DNF


@pytest.mark.parametrize("source", ["rates | all(it > 10)", "rates | any(it > 10)", "rates | count(it > 10) == 2"])
def test_a_bound_proves_what_its_true_value_must_satisfy(source):
    assert bare(source).holds(SCOPE, {})


@pytest.mark.parametrize(
    "source",
    [
        "rates | all(it < 50)",
        "rates | any(it < 25)",
        "not rates | any(it > 50)",
        "not rates | all(it > 25)",
        "rates | count(it > 50) == 0",
        "rates | where(it > 50) | length == 0",
        "rates | pluck(it * 2) | max < 100",
    ],
)
def test_and_nothing_else(source):
    with pytest.raises(Mismatch, match="only a bound"):
        bare(source).holds(SCOPE, {})


def test_an_items_name_is_no_read_of_the_scope():
    assert bare("a.b | where(it.x == c.d) | all(it.y | any(it == w.z), as='w')").paths == {
        ("a", "b"),
        ("c", "d"),
        ("it", "y"),
    }


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("boxes | where(it.n > 1) | pluck(it.wroker)", "did you mean 'worker'"),
        ("boxes | pluck(it.id) | all(it > 1)", "compares text with a number"),
        ("boxes | all(it.n)", "needs true or false"),
        ("boxes | any(w.n > 1)", "unknown name 'w'"),
        ("most | any(it > 1)", "needs a list"),
        ("boxes | count(it.n > 1) == 'two'", "compares a number with text"),
        ("workers | all(boxes | any(it.worker == w.id), as='w')", None),
    ],
)
def test_what_validate_knows(source, complaint):
    said = []
    infer(bare(source).tree, shape_of(SCOPE).keys, said.append)
    assert [complaint in each for each in said] == ([True] if complaint else [])
