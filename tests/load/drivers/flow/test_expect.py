"""`parse` and `expect`."""

import gzip

import pytest

pytestmark = pytest.mark.slow


def test_a_200_with_an_error_in_it_is_an_error_and_its_example_shows_what_was_read(drive, shop):
    shop.routes["/a"] = lambda seen: (200, {"state": "broken" if int(seen.query["n"]) % 4 == 0 else "fine"}, [])
    result = drive("http: SITE/a?n=${{ op.seq }}\nparse: json\nexpect: value.state == 'fine'\ncount: 20", code=1)
    assert (result["ops"], result["ok"], result["error_kinds"]) == (20, 15, {"expect": 5})
    assert result["by_status"] == {"200": 20}
    assert "value.state = 'broken'" in result["error_examples"]["expect"]


@pytest.mark.parametrize(
    ("body", "expect", "kind"),
    [
        ({"n": 1}, "[status_code == 200, {name: two, that: value.n == 2}]", "expect:two"),
        ({"error": "x"}, "value.n != 2", "expect"),
        ({"n": None}, "value.n != 2", "expect"),
        ({"n": "1"}, "value.n != 2", "expect"),
        ({"n": 1}, "value.n", "expect"),
        ({"n": []}, "value.n | all(it > 0)", "expect"),
        (b"<html>", "{name: sound, that: value.n != 2}", "expect:sound"),
        (b"", "value.n != 2", "expect"),
        ({"n": 1}, "[value.n == 1, \"headers['x-absent'] != 'a'\"]", "expect"),
        ({"n": 1}, "[value.n == 1, latency_ms < 0.001]", "expect"),
    ],
)
def test_false_or_no_data_fails_the_operation(drive, shop, body, expect, kind):
    shop.routes["/a"] = 200, body, []
    result = drive(f"http: SITE/a\nparse: json\nexpect: {expect}\ncount: 3", code=1)
    assert result["error_kinds"] == {kind: 3}
    assert result["error_examples"][kind]


def test_an_expect_does_not_excuse_an_error_status(drive, shop):
    shop.routes["/a"] = 500, b"fine", []
    assert drive("http: SITE/a\nexpect: value == 'fine'\ncount: 1", code=1)["error_kinds"] == {"http_500": 1}
    assert drive("http: {url: SITE/a, ok: 500}\nexpect: value == 'fine'\ncount: 1")["by_status"] == {"500": 1}


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ("é".encode(), []),
        ("\ufeffé".encode(), []),
        ("é".encode("latin-1"), [("Content-Type", "text/plain; charset=ISO-8859-1")]),
        (gzip.compress("é".encode()), [("Content-Encoding", "gzip")]),
    ],
    ids=["plain", "marked", "latin", "gzip"],
)
def test_the_text_of_a_body(drive, shop, body, headers):
    shop.routes["/a"] = 200, body, [*headers, ("X-Two", "a"), ("x-two", "b")]
    assert drive("http: SITE/a\nexpect: [value == 'é', \"headers['x-two'] == 'a, b'\"]\ncount: 2")["ok"] == 2


@pytest.mark.parametrize(("extra", "zipped"), [(0, False), (1, False), (1, True)])
def test_a_reply_that_is_read_has_a_limit(drive, shop, extra, zipped):
    body = b"x" * (16 * 2**20 + extra)
    shop.routes["/a"] = 200, gzip.compress(body) if zipped else body, [("Content-Encoding", "gzip")] * zipped
    result = drive("http: SITE/a\nexpect: value.endswith('x')\ncount: 1", code=extra)
    assert result["error_kinds"] == ({"reply_too_large": 1} if extra else {})
    assert drive("http: SITE/a\nexpect: status_code == 200\ncount: 1")["ok"] == 1


def test_head_and_get_share_a_connection(drive, shop):
    steps = "[{http: {url: SITE/a, method: HEAD}, expect: value == ''}, {http: SITE/a, expect: \"'ok' in value\"}]"
    assert drive(f"flow: {{steps: {steps}}}\ncount: 3\nconcurrency: 1")["ok"] == 3
    assert len({seen.port for seen in shop.seen}) == 1


def test_without_a_flow_there_are_no_cookies(drive, shop):
    drive("http: SITE/login\nexpect: status_code == 200\ncount: 3\nconcurrency: 1")
    assert [seen.headers.get("cookie") for seen in shop.seen] == [None] * 3


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_the_value_of_a_python_operation_is_what_it_returns(cli, drive, kind):
    cli.write("mine.py", f"{kind} twice(op):\n    return {{'n': op.seq * 2 if op.seq else -1}}\n")
    result = drive("python: mine.py:twice\nexpect: value.n == op.seq * 2\ncount: 5", code=1)
    assert (result["ok"], result["error_kinds"]) == (4, {"expect": 1})


def test_a_search_holds_its_trials_to_the_expect(drive, shop):
    load = "http: SITE/a\nexpect: value == 'other'\nduration: 0.3s\nsearch: {from: 20, to: 40, while: errors == 0}"
    assert drive(load, code=1)["max_rate"] is None


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ("http: URL, expect: vaule == 'a'", "did you mean 'value'"),
        ("http: URL, expect: value.n == 1", "is text"),
        ("http: URL, expect: status_code", "true or false"),
        ("s3: {bucket: b, verb: list}, expect: value == 1", "unknown name 'value'"),
        ("s3: {bucket: b, verb: list}, parse: json", "takes no `parse`"),
        ("flow: {steps: [{http: URL}]}, expect: status_code == 200", "beside one of its requests"),
        ("mix: {a: {flow: {steps: [{http: URL}]}, expect: status_code == 200}}", "beside one of its requests"),
    ],
)
def test_mistakes(cli, load, message):
    assert message in cli.refused(f"steps: [{{load: {{count: 1, {load}}}}}]".replace("URL", "http://127.0.0.1/a"))


def test_a_parse_that_nothing_reads_is_called_out(cli):
    cli.write("a.yaml", "steps: [{load: {count: 1, http: 'http://127.0.0.1/a', parse: json}}]")
    assert "so it is not parsed" in cli("validate", "a.yaml", code=0).stderr
