import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.expr.library.parsers import ParseError, parse, rows_to_send


def sent(cell):
    return json.dumps(rows_to_send(f"id,v\n1,{cell}\n", "csv")[0]["v"])


@pytest.mark.parametrize(
    "text", ["+15550100", "1234e56", "1E5", "1.5e-05", "+0.5", "007", "1.", "-", "", "7" * 120, "1234567890.1234567891"]
)
def test_what_is_no_plain_decimal_or_would_lose_digits_is_sent_as_text(text):
    assert sent(text) == f'"{text}"'


@pytest.mark.parametrize("text", ["0", "-12", "0.5", "-0.25", "1.10", "9" * 40, "37.774929999999998"])
def test_a_plain_decimal_is_sent_as_a_number(text):
    assert json.loads(sent(text)) == json.loads(sent(f' "{text}" ')) == json.loads(text)


@pytest.mark.parametrize("form", ["csv", {"regex": r"^(?P<v>[-+\d].*)"}])
def test_a_measurement_is_a_number_however_it_is_printed_and_long_digits_are_kept(form):
    long = ["7" * 120, "+12345678901234567891"]
    text = "\n".join(["v", "1.5e-05", "+3", "1E3", "12345678901234567891", *long])
    assert [row["v"] for row in parse(text, form)] == [1.5e-05, 3, 1000, 12345678901234567891, *long]


@pytest.mark.parametrize("separator", ",;\t")
def test_spaces_are_kept_inside_quotes_and_dropped_outside(separator):
    text = 'a | b |c|d\n " x " | y |5" disk |" ""q"" |\n z "\n'.replace("|", separator)
    row = {"a": " x ", "b": "y", "c": '5" disk', "d": f' "q" {separator}\n z '}
    assert parse(text, "csv") == rows_to_send(text, "csv") == [row]
    assert sent('" 12 "') == '" 12 "'


@given(st.lists(st.lists(st.text(' \t\r\n",;x', min_size=1), min_size=2, max_size=2)), st.sampled_from(",;\t"))
def test_whatever_is_written_in_quotes_is_read_back(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([["a", "b"], *rows])
    assert [list(row.values()) for row in parse(file.getvalue(), "csv")] == rows


def test_a_long_field_and_a_value_that_is_its_columns_name_are_read():
    assert parse(f"word\nword\n{'x' * 140_000}\n", "csv") == [{"word": "word"}, {"word": "x" * 140_000}]
    with pytest.raises(ParseError, match="line 3 repeats the header"):
        parse("a,b\n1,2\na,b\n", "csv")


@pytest.mark.parametrize(
    "text", ['body\n{"a": 1, "b": 2}', 'id,body\n1,{"a":1,"b":2}', '{"a": 1, "b": 2}', "v\n[1, 2]"]
)
def test_json_in_a_csv_row_is_shown_the_form_that_works(text):
    working = '"{""a"": 1, ""b"": 2}"'
    with pytest.raises(ParseError, match="jsonl") as caught:
        parse(text, "csv")
    assert working in str(caught.value)
    assert parse(f"body\n{working}", "csv") == [{"body": '{"a": 1, "b": 2}'}]


@pytest.mark.parametrize(
    ("declared", "sample", "expected"),
    [
        ('# TYPE "q.len" gauge', '{"q.len"}', "gauge"),
        ('# TYPE "queue länge" gauge', '{"queue länge",a="b"}', "gauge"),
        (r'# TYPE "a\"b\\c" gauge', r'{"a\"b\\c"}', "gauge"),
        ('# TYPE "plain" gauge', "plain", "gauge"),
        ("  #\tTYPE  q  gauge\r", "q", "gauge"),
        ('# TYPE "http.hits" counter', '{"http.hits_total"}', "counter"),
        ('# TYPE "rpc.time" histogram', '{"rpc.time_bucket",le="1"}', "counter"),
        ("# TYPE hits counter", "hits_created", "gauge"),
        ("# TYPE waiting gaugehistogram", 'waiting_bucket{le="1"}', "gauge"),
        ("# TYPE waiting gaugehistogram", "waiting_gcount", "gauge"),
        ("# TYPE build info", "build_info", "gauge"),
        ("# TYPE other gauge", "q", "untyped"),
    ],
)
def test_a_sample_has_the_type_that_was_declared(declared, sample, expected):
    (found,) = parse(f"{declared}\n{sample} 3\n", "prometheus")
    assert (found["type"], found["value"]) == (expected, 3)


@pytest.mark.parametrize(("series", "labels"), [("hits_total", {}), ('hits_total{op="get"}', {"op": "get"})])
@pytest.mark.parametrize("rest", ['# {trace_id="a"} 0.5', '1700000000 # {trace_id="a"} 0.5 1700000000.1', "# {} 1"])
def test_an_exemplar_is_not_the_sample(series, labels, rest):
    (found,) = parse(f"# TYPE hits counter\n{series} 17 {rest}\n# EOF\n", "prometheus")
    assert found == {"name": "hits_total", "labels": labels, "value": 17, "type": "counter"}


@pytest.mark.parametrize("form", ["json", "jsonl"])
@pytest.mark.parametrize(("before", "after"), [("[", "]"), ('{"a":[],"b":', "}")])
def test_json_is_read_to_its_limit_of_nesting_and_no_further(form, before, after):
    def nested(levels):
        return before * (levels - 1) + "[]" + after * (levels - 1)

    assert parse(nested(200), form)
    for levels in (201, 100_000):
        with pytest.raises(ParseError, match="limit of 200 levels"):
            parse(nested(levels), form)


@pytest.mark.parametrize(
    ("form", "text", "said"),
    [
        ("json", "7" * 4301, "limit of 4,300 digits"),
        ("jsonl", "1\n" + "7" * 4301, "line 2 has a number beyond"),
        ("prometheus", "up 1 " + "7" * 400, "not Prometheus text"),
        ("csv", ",".join(map(str, [*range(50_000), 49_999])), "twice"),
    ],
    ids=["json", "jsonl", "prometheus", "csv"],
)
def test_huge_input_is_a_parse_error(form, text, said):
    with pytest.raises(ParseError, match=said):
        parse(text, form)


def test_xml_has_attributes_text_and_lists_of_children_without_namespaces():
    text = """
        <?xml version="1.0" encoding="utf-16"?>
        <run xmlns="urn:a" xmlns:b="urn:b" b:id="007" failed="1">
          <case time="1.5">é &amp; <![CDATA[<b>]]><!-- no --><skipped/> 2</case>
          <b:case>12</b:case>
        </run>"""
    cases = [{"time": 1.5, "text": "é & <b> 2", "skipped": [{"text": ""}]}, {"text": 12}]
    assert parse(text, "xml") == {"id": "007", "failed": 1, "text": "", "case": cases}


def test_xml_names_that_clash_lose_nothing():
    assert parse('<a text="1">2</a>', "xml") == {"@text": 1, "text": 2}
    assert parse('<a text="1">2<text>3</text></a>', "xml") == {"@text": 1, "#text": 2, "text": [{"text": 3}]}
    assert parse('<a xmlns:b="u" b:n="1" n="2"/>', "xml") == {"text": "", "n": 2, "@{u}n": 1}


@pytest.mark.parametrize("text", ["", "<a><b></a>", "<a/><a/>", '{"a": 1}', "<a>&undefined;</a>", "<a>\ud800</a>"])
def test_what_is_not_one_whole_xml_document_is_refused(text):
    with pytest.raises(ParseError, match="not XML"):
        parse(text, "xml")


def test_xml_may_be_nested_to_its_limit():
    assert "a" in parse("<a>" * 100 + "</a>" * 100, "xml")
    with pytest.raises(ParseError, match="limit of 100 levels"):
        parse("<a>" * 101 + "</a>" * 101, "xml")
