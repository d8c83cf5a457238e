import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.expr import ExprError, NoData, bare, render, seconds, size

SCOPE = {
    "x": {"items": [3, 1, 2], "keys": 7, "nothing": None, "nan": float("nan"), "empty": []},
    "text": "error",
    "rows": [{"name": "a", "addr": {"peer": "h:1"}}, {"name": "b", "addr": {"peer": "h:2"}}],
    "metrics": '# TYPE hits counter\nhits{op="get"} 2\nhits{op="put"} 5\n',
}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("x.keys", 7),
        ("x.items | max", 3),
        ("x.items | diff", [3, -2, 1]),
        ("[15, 20, 35, 40, 50] | percentile(50)", 35),
        ("[15, 20, 35, 40, 50] | percentile(99)", 50),
        ("rows | fill('{name}={addr.peer}') | join(',')", "a=h:1,b=h:2"),
        ("metrics | metric('hits')", 7),
        ("metrics | metric('hits', op='put')", 5),
        ("metrics | metric('misses', default=0)", 0),
        ("x.absent | default(4)", 4),
        ("'1m30s' | seconds", 90),
        ("'01:02:03.2500000' | seconds", 3723.25),
        ("'4KiB' | bytes", 4096),
        ("payload('1kB') | length", 1000),
        ("('{\"a\": 1}' | parse('json')).a", 1),
        ("[1, 2] | zip([3, 4]) | map('sum') | list", [4, 6]),
    ],
)
def test_values(source, value):
    assert bare(source).evaluate(SCOPE) == value


@pytest.mark.parametrize(
    "source",
    [
        "x.absent < 5",
        "x.nothing != 0",
        "not (x.nan > 5)",
        "x.empty | max < 5",
        "x.empty | percentile(99) < 5",
        "metrics | metric('misses') == 0",
        "not x.absent",
    ],
)
def test_a_condition_on_what_is_not_there_has_no_data(source):
    with pytest.raises(NoData):
        bare(source).holds(SCOPE)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("typo < 5", "typo"),
        ("text < 5", "text"),
        ("text == 5", "text"),
        ("text | int < 5", "cannot convert"),
        ("x.keys < 50ms", "50"),
        ("x.keys", "true or false"),
        ("9 ** (9 ** 9) > 1", "limit"),
        ("'a' * 10 ** 12 == ''", "limit"),
    ],
)
def test_mistakes_are_errors_and_never_false(source, said):
    with pytest.raises(ExprError, match=said) as caught:
        bare(source).holds(SCOPE)
    assert not isinstance(caught.value, NoData)


def test_an_expression_cannot_reach_into_python():
    with pytest.raises(ExprError):
        bare("text.__class__.__mro__").evaluate(SCOPE)


def test_a_lone_expression_keeps_its_type_and_text_spells_values_plainly():
    assert render("${{ x.items }}", SCOPE) == [3, 1, 2]
    assert render("${{ 6 / 2 }} ${{ 1 < 2 }} ${#a} {%s} ${{ '${{' }}", SCOPE) == "3 true ${#a} {%s} ${{"


@given(st.text(), st.text(alphabet=st.characters(exclude_characters="$")))
def test_substituted_text_is_never_evaluated_again(value, around):
    value += "${{ 1 + 1 }}"
    assert render(f"{around}${{{{ v }}}}{around}!", {"v": value}) == f"{around}{value}{around}!"


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 999), st.sampled_from(["", " "]))
def test_the_parts_of_a_duration_add_up(minutes, whole, milliseconds, space):
    text = f"{minutes}{space}m{space}{whole}{space}s{milliseconds}ms"
    assert seconds(text) == pytest.approx(minutes * 60 + whole + milliseconds / 1000)


@given(st.integers(0, 10**6), st.sampled_from([("", 1), ("B", 1), ("kb", 1000), ("KiB", 1024), (" MB", 10**6)]))
def test_sizes(count, unit):
    assert size(f"{count}{unit[0]}") == count * unit[1]


@pytest.mark.parametrize("text", [5, "5", "-1s", "1,5s", "five s", ""])
def test_a_duration_needs_a_number_and_its_unit(text):
    with pytest.raises(ExprError):
        seconds(text)


@pytest.mark.parametrize("text", ["1:30", "00:61:00", "00:00:01,5"])
def test_a_clock_reading_needs_hours_minutes_and_seconds(text):
    with pytest.raises(ExprError, match="not a duration"):
        bare("text | seconds").evaluate({"text": text})
