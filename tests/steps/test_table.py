"""`table` with the items' keys as its columns."""

import csv
import json

import pytest

ITEMS = [{"id": 1, "a.b c": "x", "note": None}, {"id": 2, "note": [1], "200": True}]


def tabulate(cli, items, columns=None, code=0):
    """A run that makes a table of items that `validate` cannot see."""
    cli.write("items.json", json.dumps(items))
    keys = f", columns: {columns}" if columns else ""
    return cli.run(
        f"""
        steps:
          - {{id: read, scrape: {{file: items.json, parse: json}}}}
          - table: {{name: t, in: "${{{{ read.value }}}}"{keys}}}
        """,
        code=code,
    )


def lines(outcome, name="t"):
    return [line[3:] for line in csv.reader((outcome.folder / f"{name}.csv").read_text().splitlines())]


def gaps(outcome):
    return [line for line in outcome.markdown.splitlines() if "has empty cells" in line]


def test_a_list_gives_those_keys_in_its_order(cli):
    outcome = tabulate(cli, ITEMS, "[200, a.b c, id]")
    assert lines(outcome) == [["200", "a.b c", "id"], ["", "x", "1"], ["true", "", "2"]]


def test_no_columns_gives_the_keys_of_every_item_and_warns_of_those_that_one_lacks(cli):
    outcome = tabulate(cli, ITEMS)
    assert lines(outcome) == [["id", "a.b c", "note", "200"], ["1", "x", "", ""], ["2", "", "[1]", "true"]]
    assert [line.split("'")[1] for line in gaps(outcome)] == ["200", "a.b c"]


@pytest.mark.parametrize("items", [[{"id": 1}, {"di": 2}], [{"di": 1}], [{"id": 1}, None]])
def test_a_missing_key_shows_as_it_does_under_an_expression(cli, items):
    listed, computed = tabulate(cli, items, "[id]"), tabulate(cli, items, "{id: item.id}")
    assert lines(listed) == lines(computed)
    assert len(gaps(listed)) == 1
    assert gaps(listed) == gaps(computed)


def test_a_mapping_gives_keys_and_values_and_the_rows_can_be_read(cli):
    outcome = cli.run("""
        steps:
          - {id: t, table: {name: t, in: {a: 1, b: 2}}}
          - table: {name: again, in: "${{ t.rows }}", columns: [value]}
          - table: {name: empty, in: []}
          - assert: t.rows[1].value == 2
    """)
    assert lines(outcome) == [["key", "value"], ["a", "1"], ["b", "2"]]
    assert lines(outcome, "again") == [["value"], ["1"], ["2"]]


@pytest.mark.parametrize(
    ("items", "columns", "message"),
    [
        ([{"a": 1}, "text"], None, "item 2 is text, so it has no keys"),
        ([[1]], "[0]", "item 1 is a list, so it has no keys"),
        ([None, {}], None, "no item has a key"),
        ([{f"k{n}": n} for n in range(1001)], None, "limit of 1,000 different keys"),
    ],
)
def test_items_that_give_no_columns_are_an_error(cli, items, columns, message):
    assert message in tabulate(cli, items, columns, code=1).cell["reason"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("columns: [a]", "a table needs `in`"),
        ("", "a table needs `in`"),
        ("in: [1, 2]", "an item is a number"),
        ("in: [{state: 1}], columns: [stat]", "no item has the key 'stat'"),
        ("in: [{a: 1}], columns: [a, a]", "has 'a' twice"),
        ("in: [], columns: [item.a]", "has plain keys"),
        ("in: [], columns: ['${{ 1 }}']", "has plain keys"),
        ("in: [], columns: []", "must not be empty"),
    ],
)
def test_mistakes_are_refused(cli, keys, message):
    assert message in cli.refused(f"steps: [table: {{name: t, {keys}}}]")


def test_a_deferred_tables_listed_key_is_not_a_read_of_the_variable_with_that_name(cli):
    outcome = cli.run("""
        params: {word: {default: open_sesame, secret: true}}
        steps:
          - let: {size: params.word | length}
          - defer: {steps: [table: {name: t, in: [{size: 1}], columns: [size]}]}
    """)
    assert lines(outcome) == [["size"], ["1"]]
    assert "made from a secret" not in outcome.markdown


def test_a_secret_does_not_become_a_heading(cli):
    scenario = """
        params: {word: {default: open_sesame, secret: true}}
        steps:
          - {id: printed, run: {command: cat printed.json, parse: json}}
          - table: {name: t, in: "${{ printed.value }}"}
          - {id: hidden, secret: true, run: {command: cat hidden.json, parse: json}}
          - table: {name: listed, in: "${{ hidden.value }}", columns: [n]}
          - table: {name: all, in: "${{ hidden.value }}"}
    """
    cli.write("printed.json", '[{"open_sesame": 1}]')
    cli.write("hidden.json", '[{"n": 2}]')
    outcome = cli.run(scenario, code=1)
    assert (lines(outcome), lines(outcome, "listed")) == ([["***"], ["1"]], [["n"], ["***"]])
    assert "the items are secret" in outcome.cell["reason"]


def test_one_key_does_not_hide_another_that_is_spelled_alike(cli):
    outcome = cli.run("""steps: [table: {name: t, in: "${{ [{1: 'a'}, {'1': 'b'}] }}"}]\n""", code=1)
    assert "two keys come out as the heading '1'" in outcome.cell["reason"]
