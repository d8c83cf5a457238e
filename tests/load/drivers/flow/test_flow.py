"""A user's journey, held to what the server saw."""

import json
import re
import time
from collections import Counter

import pytest

JOURNEY = """
    flow:
      open:
        - {id: login, http: "SITE/login?user=${{ op.row.user }}", parse: json}
      reopen: 401
      steps:
        - id: create
          http:
            url: SITE/items
            json: {name: "${{ op.uuid }}", by: "${{ op.row.user }}"}
            headers: {Authorization: "Bearer ${{ login.value.ticket }}"}
          parse: json
        - {id: read, http: "SITE/items/${{ create.value.id }}", parse: json, expect: value.name == op.uuid}
    data: users.csv
"""


@pytest.fixture
def users(cli):
    cli.write("users.csv", "user\n" + "".join(f"u{n}\n" for n in range(8)))


def counts(result):
    return {name: (each["ops"], each["ok"], each["error_kinds"]) for name, each in result["by_name"].items()}


@pytest.mark.parametrize("how", ["processes: 1", "processes: 2", pytest.param("machines: 2", marks=pytest.mark.slow)])
def test_each_user_logs_in_once_and_keeps_its_own_token_cookie_row_and_connection(drive, shop, users, how):
    result = drive(f"{JOURNEY}    count: 60\n    concurrency: 4\n    {how}")
    assert (result["ops"], result["ok"], result["by_status"]) == (60, 60, {"200": 60, "201": 60})
    assert counts(result) == {"create": (60, 60, {}), "read": (60, 60, {})}
    assert result["by_target"] == {shop.url: {"ops": 60, "ok": 60, "errors": 0}}
    assert sorted(shop.tokens.values()) == ["u0", "u1", "u2", "u3"]
    assert len(shop.seen) == 4 + 120
    port_of = {seen.query["user"]: seen.port for seen in shop.at("/login")}
    for seen in shop.at("/items"):
        token = seen.headers["authorization"].removeprefix("Bearer ")
        assert seen.headers["cookie"] == f"sid={token[::-1]}"
        assert json.loads(seen.body)["by"] == shop.tokens[token]
        assert seen.port == port_of[shop.tokens[token]]
    assert len({item["name"] for item in shop.items.values()}) == 60


def test_a_status_in_reopen_fails_its_pass_and_the_user_logs_in_again(drive, shop, users):
    def forget_everyone_once(seen):
        if len(shop.items) == 3:
            shop.tokens.clear()
            del shop.routes["/items/last"]
        return 200, {}, []

    shop.routes["/items/last"] = forget_everyone_once
    journey = JOURNEY.replace("    data:", "        - {http: {url: SITE/items/last, ok: [200, 404]}}\n    data:")
    result = drive(f"{journey}    count: 10\n    concurrency: 1\n    allow_errors: true")
    assert result["error_kinds"] == {"http_401": 1}
    assert counts(result) == {"create": (10, 9, {"http_401": 1}), "read": (9, 9, {})}
    assert [seen.headers.get("cookie") for seen in shop.at("/login")] == [None, None]


def test_an_open_that_fails_at_the_start_is_a_setup_failure(drive, shop, users):
    shop.routes["/login"] = 500, b"no database", []
    outcome = drive(f"{JOURNEY}    count: 5", code=3)["outcome"]
    assert "`open` failed with http_500" in outcome.stdout
    assert not shop.at("/items")


def test_an_open_that_fails_later_fails_each_pass_and_is_tried_again(drive, shop, users):
    def refuse(seen):
        shop.routes["/login"] = 503, b"", []
        return 401, {}, []

    shop.routes["/items"] = refuse
    result = drive(f"{JOURNEY}    count: 4\n    concurrency: 1", code=1)
    assert result["error_kinds"] == {"open:http_503": 3, "http_401": 1}
    assert counts(result) == {"create": (1, 0, {"http_401": 1}), "read": (0, 0, {})}
    assert result["by_name"]["read"]["latency_ms"]["p50"] is None


def test_think_time_holds_the_worker_and_is_in_no_latency(drive, shop):
    result = drive("""
        mix:
          visit:
            flow:
              steps: [{id: a, http: SITE/a}, {sleep: {from: 1s, to: 1.2s}}, {id: b, http: "SITE/slow?s=0.05"}]
        count: 4
        concurrency: 4
    """)
    assert min(seen.at for seen in shop.at("/slow")) - min(seen.at for seen in shop.at("/a")) >= 0.99
    for latency in (result["latency_ms"], result["service_time_ms"], result["by_name"]["visit"]["latency_ms"]):
        assert 50 <= latency["min"] <= latency["max"] < 900


def test_in_an_open_loop_the_wait_for_a_worker_counts_in_the_pass_and_its_first_request(drive):
    result = drive("""
        flow: {steps: [{id: first, http: SITE/a}, {sleep: 500ms}, {id: second, http: SITE/b}]}
        rate: 100
        count: 4
        concurrency: 1
    """)
    assert result["latency_ms"]["max"] >= 1400
    assert result["by_name"]["first"]["latency_ms"]["max"] >= 1400
    assert result["by_name"]["second"]["latency_ms"]["max"] < 1000


def test_the_timeout_is_for_each_request(drive):
    result = drive(
        """
        flow:
          steps:
            - {id: a, http: "SITE/slow?s=0.6"}
            - {id: b, http: "SITE/slow?s=0.6"}
            - sleep: 1.6s
            - {id: stuck, http: SITE/hang}
            - {id: never, http: SITE/never}
        request_timeout: 1.5s
        count: 1
        """,
        code=1,
    )
    assert counts(result) == {"a": (1, 1, {}), "b": (1, 1, {}), "stuck": (1, 0, {"timeout": 1}), "never": (0, 0, {})}


@pytest.mark.parametrize(("step", "stuck"), [("{id: stuck, http: SITE/hang}", 1), ("{sleep: 1h}", None)])
def test_a_pass_that_outlasts_the_drain_is_abandoned(drive, step, stuck):
    result = drive(f"flow: {{steps: [{{http: SITE/a}}, {step}]}}\nduration: 1s\ndrain: 0.1s\nconcurrency: 1", code=1)
    assert result["error_kinds"] == {"abandoned": 1}
    assert result["by_name"].get("stuck", {}).get("errors") == stuck


@pytest.mark.slow
def test_the_default_drain_lets_the_longest_pass_end(drive):
    result = drive("""
        flow: {steps: [{for_each: {in: [1, 2, 3], steps: [{sleep: 2.4s}]}}, {http: SITE/a}]}
        request_timeout: 1s
        duration: 0.1s
        concurrency: 1
    """)
    assert (result["ok"], result["errors"]) == (1, 0)


def test_let_if_and_loops(cli, shop):
    shop.routes["/list"] = 200, [{"n": 1}, {"n": 2}, {"n": 3}], []
    cli.run(f"""
        steps:
          - let: {{total: 100, site: "'{shop.url}'"}}
          - load:
              count: 2
              concurrency: 1
              flow:
                open: [{{let: {{visits: 0}}}}]
                steps:
                  - {{id: list, http: "${{{{ site }}}}/list", parse: json}}
                  - let: {{visits: visits + 1, item: "'mine'"}}
                  - for_each:
                      in: ${{{{ list.value }}}}
                      steps:
                        - {{if: item.n != 2, id: one, http: "${{{{ site }}}}/one/${{{{ index }}}}"}}
                        - {{if: one is defined, let: {{total: total + item.n}}}}
                  - http: ${{{{ site }}}}/end?total=${{{{ total }}}}&visits=${{{{ visits }}}}&item=${{{{ item }}}}
    """)
    assert [seen.target for seen in shop.seen] == ["/list", "/one/1", "/one/3", "/end?total=104&visits=1&item=mine"] * 2


def test_a_value_of_one_pass_never_serves_the_next(drive, shop):
    result = drive(
        """
        flow:
          steps:
            - {if: op.seq == 0, id: first, http: SITE/a, parse: json}
            - {id: second, http: "SITE/b?ok=${{ first.value.ok }}"}
        count: 3
        concurrency: 1
        """,
        code=1,
    )
    assert result["error_kinds"] == {"no_data": 2}
    assert result["by_name"]["second"]["ops"] == len(shop.at("/b")) == 1


def test_a_pass_with_no_request_is_no_success(drive):
    result = drive("flow: {steps: [{if: op.seq < 0, http: SITE/a}]}\ncount: 3", code=1)
    assert result["error_kinds"] == {"no_request": 3}


def test_a_value_from_a_reply_is_data(drive, shop):
    nasty = '../admin?x=1&y=%41 #"${{ 1 + 1 }}'
    shop.routes["/give"] = 200, {"v": nasty}, []
    drive("""
        flow:
          steps:
            - {id: got, http: SITE/give, parse: json}
            - http:
                url: SITE/use/${{ got.value.v }}?q=${{ got.value.v }}
                json: {whole: "${{ got.value.v }}", part: "<${{ got.value.v }}>"}
                headers: {X-Said: "${{ got.value.v }}"}
        count: 1
    """)
    seen = shop.seen[-1]
    assert seen.path == "/use/..%2Fadmin%3Fx%3D1%26y%3D%2541%20%23%22%24%7B%7B%201%20%2B%201%20%7D%7D"
    assert (seen.query, seen.headers["x-said"]) == ({"q": nasty}, nasty)
    assert json.loads(seen.body) == {"whole": nasty, "part": f"<{nasty}>"}


@pytest.mark.parametrize(
    ("value", "request_", "kind"),
    [
        ("a\r\nX-Admin: 1", "{url: SITE/use, headers: {X-Said: '${{ got.value.v }}'}}", "bad_value"),
        ("..", "'SITE/use/${{ got.value.v }}'", "bad_value"),
        ("", "'SITE/use/${{ got.value.v }}'", "bad_value"),
        ("\ud800", "'SITE/use/${{ got.value.v }}'", "bad_value"),
        (None, "'SITE/use/${{ got.value.v }}'", "no_data"),
        ("x", "'SITE/use/${{ got.value.other }}'", "no_data"),
    ],
)
def test_a_value_that_cannot_be_used_fails_the_pass_and_nothing_is_sent(drive, shop, value, request_, kind):
    shop.routes["/give"] = 200, {"v": value}, []
    steps = f"[{{id: got, http: SITE/give, parse: json}}, {{id: use, http: {request_}}}]"
    result = drive(f"flow: {{steps: {steps}}}\ncount: 2", code=1)
    assert (result["error_kinds"], result["by_name"]["use"]["ops"]) == ({kind: 2}, 0)
    assert {seen.path for seen in shop.seen} == {"/give"}


def test_a_link_is_followed_only_on_the_same_server(drive, shop, shops):
    other = shops()
    links = iter([f"{shop.url}/here?a=1", "/there", f"{other.url}/away"])
    shop.routes["/give"] = lambda seen: (200, {}, [("Location", next(links))])
    steps = "[{id: got, http: SITE/give}, {http: '${{ got.headers.location }}'}]"
    result = drive(f"flow: {{steps: {steps}}}\ncount: 3\nconcurrency: 1", code=1)
    assert [seen.target for seen in shop.seen if seen.path != "/give"] == ["/here?a=1", "/there"]
    assert (result["error_kinds"], other.seen) == ({"bad_value": 1}, [])


@pytest.mark.parametrize(
    "last",
    [
        "{http: {url: SITE/echo, headers: {Authorization: 'Bearer ${{ pass }}'}}}",
        "{http: 'SITE/echo?t=${{ login.value.ticket }}'}",
        "{http: SITE/login, parse: json, expect: value == dict()}",
        "{id: again, http: SITE/fresh, parse: json, expect: value.n == 'x'}, "
        "{http: {url: SITE/a, headers: {Authorization: '${{ again.value.n }}'}}}",
        "{http: SITE/login, expect: \"headers['set-cookie'] == ''\"}",
        """{http: SITE/login, parse: {regex: '(?P<t>[0-9a-f]{32})'}, expect: 'value == []'}""",
        "{id: form, http: SITE/form, parse: json}, {http: 'SITE/echo?c=${{ form.value.csrf }}'}",
        "{http: SITE/login, parse: csv, expect: value == 1}",
    ],
)
def test_tokens_and_cookies_stay_out_of_all_that_is_written(drive, shop, last):
    shop.routes["/echo"] = lambda seen: (500, [seen.query, *map(seen.headers.get, ["authorization", "cookie"])], [])
    shop.routes["/fresh"] = 200, {"n": "0123456789abcdef0123456789abcdef"}, []
    shop.routes["/form"] = 200, {"csrf": "0123456789abcdef0123456789abcdef"}, []
    opening = "[{id: login, http: SITE/login, parse: json}, {let: {pass: login.value.ticket}}]"
    result = drive(f"flow: {{open: {opening}, steps: [{last}]}}\ncount: 2\nconcurrency: 1", code=1)
    outcome = result["outcome"]
    written = [path.read_text() for path in outcome.folder.rglob("*") if path.is_file()]
    everything = "".join([outcome.stdout, outcome.stderr, *written])
    assert all(result["error_examples"].values())
    for token in [*shop.tokens, "0123456789abcdef0123456789abcdef"]:
        assert token[:12] not in everything
        assert token[::-1][:12] not in everything


def test_uuids_differ_between_loads_and_the_time_is_the_start(cli, shop):
    load = f"{{load: {{http: '{shop.url}/a?u=${{{{ op.uuid }}}}&t=${{{{ op.time }}}}', count: 20, processes: 2}}}}"
    began = time.time()
    cli.run(f"steps: [{load}, {load}]\n")
    assert set(Counter(seen.query["u"] for seen in shop.seen).values()) == {1}
    for seen in shop.seen:
        assert re.fullmatch(r"[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}", seen.query["u"])
        assert began < float(seen.query["t"]) < seen.at + 0.01


@pytest.mark.parametrize(
    ("flow", "message"),
    [
        ("steps: [{sleep: 1s}]", "need a request"),
        ("steps: [{http: 'URL/${{ later.value }}'}, {id: later, http: URL}]", "unknown name 'later'"),
        ("steps: [{id: a, http: URL}, {http: 'URL/${{ a.vaule }}'}]", "did you mean 'value'"),
        ("steps: [{id: a, http: URL}, {http: 'URL/${{ a.value.id }}'}]", "is text"),
        ("open: [{id: a, http: URL}], steps: [{id: a, http: URL}]", "is taken"),
        ("steps: [{id: op, http: URL}]", "has a meaning"),
        ("steps: [{http: URL}, {sleep: 1s, expect: 1 == 1}]", "only a request takes `expect`"),
        ("steps: [{http: URL}, {sleep: {from: 2s, to: 1s}}]", "must not be above"),
        ("steps: [{http: URL, sleep: 1s}]", "sleep"),
        ("steps: [{run: ls}]", "run"),
        ("reopen: 401, steps: [{http: URL}]", "has none"),
        ("steps: [{id: a, http: URL}, {http: {url: URL, ok: '${{ a.status_code }}'}}]", "cannot read `a`"),
        ("steps: [{for_each: {in: [1], steps: [{id: a, http: URL}]}}, {http: 'URL/${{ a.value }}'}]", "unknown name"),
    ],
)
def test_mistakes(cli, flow, message):
    scenario = f"steps: [{{load: {{count: 1, flow: {{{flow}}}}}}}]".replace("URL", "http://127.0.0.1/a")
    assert message in cli.refused(scenario)
