import json

import pytest

from runner.expr import ExprError
from runner.load.data import PackedRows, read_rows


def rows(folder, name, text):
    (folder / name).write_text(text)
    return list(PackedRows.of(read_rows(folder / name)))


def test_only_a_plain_decimal_of_a_csv_file_is_sent_as_a_number(tmp_path):
    found = rows(tmp_path, "a.csv", 'phone,id,name,n\n+15550100,1234e56," a ",2.5\n')
    assert json.dumps(found) == '[{"phone": "+15550100", "id": "1234e56", "name": " a ", "n": 2.5}]'


def test_a_long_field_and_the_headers_own_word_are_rows(tmp_path):
    assert rows(tmp_path, "a.csv", f"word\nword\n{'x' * 140_000}") == [{"word": "word"}, {"word": "x" * 140_000}]


def test_a_row_that_is_read_can_be_packed(tmp_path):
    assert len(rows(tmp_path, "a.jsonl", "[" * 200 + "]" * 200)) == 1
    with pytest.raises(ExprError, match=r"a\.jsonl: the JSON from line 2 is nested beyond"):
        rows(tmp_path, "a.jsonl", "1\n" + "[" * 700 + "]" * 700)


def test_an_indented_json_document_is_told_from_json_lines(tmp_path):
    with pytest.raises(ExprError, match="JSON over several lines"):
        rows(tmp_path, "a.jsonl", json.dumps([{"id": 1}], indent=2))


def test_a_cell_is_sent_as_it_was_typed(cli, serve):
    server = serve()
    cells = ["-0", "1.10", "0.00001", "7"]
    (cli.folder / "a.csv").write_text("\n".join(["v", *cells]))
    body = {"cell": "${{ op.row.v }}", "row": "${{ op.row }}", "list": "${{ [op.row.v] }}"}
    http = {"url": server.url + "/${{ op.row.v }}", "json": body}
    cli.run(json.dumps({"steps": [{"load": {"http": http, "data": "a.csv", "count": 4, "concurrency": 1}}]}, indent=1))
    assert [seen.target for seen in server.seen] == [f"/{cell}" for cell in cells]
    sent = [json.loads(seen.body, parse_float=str, parse_int=str) for seen in server.seen]
    assert sent == [{"cell": cell, "row": {"v": cell}, "list": [cell]} for cell in cells]
