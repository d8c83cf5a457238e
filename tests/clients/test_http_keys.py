"""The keys of every `http`. Each is sent in every way that there is, and read back by Werkzeug's parsers."""

import base64
import io
import json
import re

import pytest
from werkzeug.wrappers import Request

from tests.certificates import write_certificates
from tests.servers import OK

pytestmark = pytest.mark.slow

NASTY = 'a b&c=d+e%20f#g?h/é"\\\r\n--x\r\n;'
WAYS = ["probe", "load", "flow"]
every_way = pytest.mark.parametrize("way", WAYS)


def step(way, http, **keys):
    """A flow's request goes through the driver that reads replies, and a plain load's through the fast one."""
    if way == "probe":
        return {"id": "it", "request": {"http": http}}
    driver = {"http": http} if way == "load" else {"flow": {"steps": [{"http": http}]}}
    return {"id": "it", "load": driver | {"count": 1, "concurrency": 1} | keys}


def scenario(*steps, **top):
    return json.dumps({**top, "steps": steps}, indent=1, ensure_ascii=False)


def reply(status, *headers, body=b""):
    lines = [f"HTTP/1.1 {status} X", *headers, f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode() + body


def routed(routes):
    async def answer(seen, writer):
        return routes.get(seen.target.partition("?")[0], OK)

    return answer


def parsed(seen):
    headers = {f"HTTP_{name.upper()}": value for name, value in seen.headers.items()}
    return Request(
        headers
        | {
            "REQUEST_METHOD": seen.method,
            "QUERY_STRING": seen.target.partition("?")[2],
            "CONTENT_TYPE": seen.headers.get("content-type", ""),
            "CONTENT_LENGTH": str(len(seen.body)),
            "wsgi.input": io.BytesIO(seen.body),
        }
    )


def all_written(outcome):
    files = [path.read_text(errors="replace") for path in outcome.folder.rglob("*") if path.is_file()]
    return "\n".join([outcome.stdout, outcome.stderr, *files])


@pytest.fixture
def given(cli):
    """Runs a request in which `V.name` is a value: an operation's own in a load, and a param in a probe."""

    def run(way, http, values, code=0, **keys):
        cli.write("rows.jsonl", json.dumps(values))
        source = "params.v" if way == "probe" else "op.row"
        text = scenario(step(way, http, data="rows.jsonl", **keys), params={"v": {"default": values}})
        return cli.run(re.sub(r"\bV((\.\w+)?)", rf"${{{{ {source}\1 }}}}", text), code=code)

    return run


@every_way
def test_a_query_and_a_form_arrive_as_they_were_given(given, serve, way):
    server = serve()
    fields = {"fixed": NASTY, "text": "<V.text>", "V.text": 1, "list": "V.list", "two": [True, "V.text"], "none": []}
    given(way, {"url": f"{server.url}/a?first=1#x", "query": fields, "form": fields}, {"text": NASTY, "list": [1, "&"]})
    expected = {"fixed": [NASTY], "text": [f"<{NASTY}>"], NASTY: ["1"], "list": ["1", "&"], "two": ["true", NASTY]}
    (request,) = map(parsed, server.seen)
    assert request.method == "POST"
    assert request.form.to_dict(flat=False) == expected
    assert request.args.to_dict(flat=False) == {"first": ["1"], **expected}


@every_way
@pytest.mark.parametrize(
    ("rest", "value", "target"),
    [("", "", "/?n=1"), ("/a?", "", "/a?n=1"), ("/V.p", "a", "/a?n=1"), ("/V.p", "a?b=2", "/a?b=2&n=1")],
)
def test_a_query_joins_the_one_that_the_url_has(given, serve, way, rest, value, target):
    server = serve()
    given(way, {"url": server.url + rest, "query": {"n": 1}}, {"p": value})
    assert [(seen.method, seen.target) for seen in server.seen] == [("GET", target)]


@every_way
def test_one_value_may_give_a_whole_form(given, serve, way):
    server = serve()
    given(way, {"url": server.url, "form": "V"}, {"a": "1 2", "b": 3})
    assert server.seen[0].body == b"a=1%202&b=3"


def test_each_operation_has_its_own_fields(cli, serve):
    server = serve()
    http = {"url": server.url + "/${{ op.seq }}", "query": {"q": "${{ op.seq }}"}, "form": {"f": "${{ op.seq * 2 }}"}}
    cli.run(scenario(step("load", http, count=3)))
    assert [(seen.target, seen.body) for seen in server.seen] == [(f"/{n}?q={n}", b"f=%d" % (n * 2)) for n in range(3)]


@every_way
def test_multipart_arrives_as_it_was_given(cli, given, serve, way):
    server, content = serve(), bytes(range(256)) + b"%d\r\n--"
    (cli.folder / "a.png").write_bytes(content)
    name = 'x"; name="other\r\nX: y\\'
    parts = {
        "text": "V.text",
        "V.name": 7,
        "plain": {"file": "a.png"},
        "named": {"file": "a.png", "name": "V.name", "type": "V.type"},
    }
    given(way, {"url": server.url, "multipart": parts}, {"text": NASTY, "name": name, "type": "a/b"})
    request, arrived = parsed(server.seen[0]), name.replace("\r\n", "%0D%0A")
    assert request.form.to_dict() == {"text": NASTY, arrived: "7"}
    assert {key: (file.filename, file.content_type, file.read()) for key, file in request.files.items()} == {
        "plain": ("a.png", "image/png", content),
        "named": (arrived, "a/b", content),
    }


def test_a_value_with_the_requests_own_boundary_is_not_sent(cli, serve):
    async def echo(seen, writer):
        return reply(200, body=seen.body)

    server = serve(echo)
    send = {"id": "sent", "http": {"url": server.url, "multipart": {"a": "${{ last }}"}}}
    loop = {"for_each": {"in": [1, 2], "steps": [send, {"let": {"last": "sent.value"}}]}}
    load = {"flow": {"steps": [{"let": {"last": "'x'"}}, loop]}, "count": 1}
    result = cli.run(scenario({"id": "it", "load": load}), code=1).cell["steps"]["it"]
    assert (result["error_kinds"], len(server.seen)) == ({"bad_value": 1}, 1)


@every_way
def test_a_reply_cannot_choose_a_file_to_send(cli, serve, way):
    server = serve(reply(200, body=b'{"file": "private.txt"}'))
    cli.write("private.txt", "private")
    ask = {"id": "asked", "request": {"http": server.url, "parse": "json"}}
    outcome = cli.run(scenario(ask, step(way, {"url": server.url, "multipart": {"a": "${{ asked.value }}"}})), code=1)
    assert "cannot make a part of `multipart` a file" in outcome.cell["reason"]
    assert len(server.seen) == 1


@every_way
@pytest.mark.parametrize(
    ("keys", "value", "why"),
    [
        ({"auth": {"bearer": "V.x"}}, "a\r\nX-Evil: 1", "line break"),
        ({"auth": {"bearer": "V.x"}}, " ", "is empty"),
        ({"auth": {"user": "V.x", "password": "open-sesame"}}, "a:b", "has a colon"),
        ({"multipart": {"a": {"file": "rows.jsonl", "type": "V.x"}}}, "a\r\nX-Evil: 1", "line break"),
        ({"form": "V.x"}, "text", "must be a mapping"),
        ({"auth": "V.x"}, {"user": "ada"}, "`bearer` alone"),
    ],
)
def test_a_value_that_cannot_stand_in_its_place_is_not_sent(given, serve, way, keys, value, why):
    server = serve()
    outcome = given(way, {"url": server.url, **keys}, {"x": value}, code=None)
    assert outcome.code in (1, 2)  # `validate` knows a probe's param already
    assert why in all_written(outcome)
    assert server.seen == []


@every_way
def test_a_file_is_the_body(cli, serve, way):
    server, content = serve(), bytes(range(256)) * 1000
    (cli.folder / "a.bin").write_bytes(content)
    cli.run(scenario(step(way, {"url": server.url, "body_file": "a.bin"})))
    assert [(seen.method, seen.body) for seen in server.seen] == [("POST", content)]


def test_files_travel_to_other_machines(cli, serve):
    server = serve()
    cli.write("a.txt", "content")
    http = {"url": server.url, "multipart": {"n": "${{ op.seq }}", "f": {"file": "a.txt"}}, "auth": {"bearer": "t"}}
    cli.run(scenario(step("load", http, count=8, concurrency=4, machines=2, processes=2)))
    requests = list(map(parsed, server.seen))
    assert [request.files["f"].read() for request in requests] == [b"content"] * 8
    assert len({request.form["n"] for request in requests}) == 8


@every_way
def test_auth(given, serve, way):
    server = serve()
    given(way, {"url": server.url, "auth": {"bearer": "V.token"}}, {"token": "abc.def\n"})
    given(way, {"url": server.url, "auth": {"user": "adä", "password": "V.word"}}, {"word": NASTY})
    bearer, basic = (parsed(seen).authorization for seen in server.seen)
    assert (bearer.type, bearer.token, basic.username, basic.password) == ("bearer", "abc.def", "adä", NASTY)


async def repeats_the_credential(seen, writer):
    scheme, _, sent = seen.headers["authorization"].partition(" ")
    decoded = base64.b64decode(sent) if scheme == "Basic" else b""
    return reply(401, body=b"turned down %b %b" % (sent.encode(), decoded))


@every_way
@pytest.mark.parametrize("kind", ["bearer", "password"])
def test_auth_is_secret(cli, serve, way, kind):
    server = serve(repeats_the_credential)
    cli.write("rows.csv", "x\nopen-sesame")
    sources = ["open-sesame", "${{ params.x }}"] + ["${{ op.row.x }}"] * (way != "probe")
    for source in sources:
        auth = {"bearer": source} if kind == "bearer" else {"user": "ada", "password": source}
        params = {"x": "open-sesame" if "params" in source else ""}
        text = scenario(step(way, {"url": server.url, "auth": auth}, data="rows.csv"), params=params)
        written = all_written(cli.run(text, code=1))
        assert "turned down" in written
        assert "open-sesame" not in written
        assert base64.b64encode(b"ada:open-sesame").decode() not in written


@pytest.mark.parametrize("key", ["query", "form", "multipart"])
def test_a_field_that_is_named_as_a_secret_is_one(cli, serve, key):
    http = {"url": serve().url, key: {"password": "${{ params.a }}", "api_key": "written-out", "q": "${{ params.b }}"}}
    written = all_written(cli.run(scenario(step("probe", http), params={"a": "open-sesame", "b": "plain-word"})))
    assert [word for word in ("open-sesame", "written-out", "plain-word") if word in written] == ["plain-word"]


@every_way
@pytest.mark.parametrize(("ok", "status", "code"), [("2xx", 299, 0), ("2xx", 300, 1), (["4xx", 200], 404, 0)])
def test_a_class_of_statuses(cli, serve, way, ok, status, code):
    server = serve(reply(status))
    cli.run(scenario(step(way, {"url": server.url, "ok": ok})), code=code)
    assert len(server.seen) == 1


@every_way
def test_without_keep_alive_each_request_has_a_connection(cli, serve, way):
    server = serve()  # it would keep them open
    cli.run(scenario(step(way, {"url": server.url, "keep_alive": False}, count=6, concurrency=2)))
    assert {seen.headers["connection"] for seen in server.seen} == {"close"}
    assert server.connections == (1 if way == "probe" else 7)  # a load first sees whether the server is there


def test_a_flows_request_without_keep_alive_leaves_the_users_connection_alone(cli, serve):
    server = serve()
    steps = [{"http": server.url}, {"http": {"url": server.url, "keep_alive": False}}]
    cli.run(scenario({"load": {"flow": {"steps": steps}, "count": 3, "concurrency": 1}}))
    assert server.connections == 2 + 1 + 3  # a first look for each step, the user's own, and one for each pass


@every_way
def test_a_unix_socket(cli, serve, way, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    http = {"url": "http://localhost/a", "unix": f"../{path.parent.name}/s", "body": "${{ payload('1MiB') }}"}
    absent = cli.run(scenario(step(way, http)), code=1 if way == "probe" else 3)
    assert f"{path.parent.name}/s" in absent.cell["reason"]
    server = serve(unix=path)
    cli.run(scenario(step(way, http, count=3)))
    assert {(seen.target, seen.headers["host"], len(seen.body)) for seen in server.seen} == {("/a", "localhost", 2**20)}
    assert server.connections == (2 if way == "flow" else 1)  # a flow's user makes its own, after the first look


@every_way
@pytest.mark.parametrize(
    ("status", "method", "then"),
    [(302, "POST", "GET"), (302, "PUT", "PUT"), (303, "PUT", "GET"), (307, "POST", "POST")],
)
def test_redirects_have_one_set_of_rules(cli, serve, way, status, method, then):
    other = serve()
    routes = {"/a/b": reply(status, "Location: c?d=1"), "/a/c": reply(308, f"Location: {other.url}/e")}
    server = serve(routed(routes))
    http = {"url": f"{server.url}/a/b", "method": method, "form": {"a": 1}, "follow_redirects": True, "ok": "2xx"}
    cli.run(scenario(step(way, http | {"auth": {"bearer": "token"}, "headers": {"Cookie": "a=b"}})))
    (_, second), (third,), body = server.seen, other.seen, b"" if then == "GET" else b"a=1"
    assert [(seen.method, seen.target, seen.body) for seen in (second, third)] == [
        (then, "/a/c?d=1", body),
        (then, "/e", body),
    ]
    assert ("content-type" in second.headers, second.headers["authorization"]) == (bool(body), "Bearer token")
    assert third.headers.keys().isdisjoint({"authorization", "cookie"})
    assert third.headers["host"] == other.url.removeprefix("http://")


@every_way
def test_a_redirect_to_https_is_verified(cli, serve, way):
    secure = serve(ssl=write_certificates(cli.folder))
    http = {"url": serve(reply(302, f"Location: {secure.url}")).url, "follow_redirects": True}
    assert "certificate" in all_written(cli.run(scenario(step(way, http)), code=1)).lower()
    assert secure.seen == []
    cli.run(scenario(step(way, http | {"tls": {"ca": "ca.pem"}})))
    assert len(secure.seen) == 1


@pytest.mark.parametrize(
    ("location", "why", "requests"), [("/", "still redirected after 10", 11), ("ftp://x/", "cannot follow", 1)]
)
def test_a_probes_redirect_that_leads_nowhere(cli, serve, location, why, requests):
    server = serve(reply(302, f"Location: {location}"))
    assert why in cli.run(scenario(step("probe", {"url": server.url, "follow_redirects": True})), code=1).cell["reason"]
    assert len(server.seen) == requests
    assert cli.run(scenario(step("probe", server.url))).cell["steps"]["it"]["status_code"] == 302


@every_way
@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"json": 1, "form": {"a": 1}}, "both `json` and `form`"),
        ({"multipart": {"a": 1}, "body_file": "scenario.yaml"}, "both `multipart` and `body_file`"),
        ({"multipart": {"a": 1}, "headers": {"content-type": "a/b"}}, "names its boundary"),
        ({"auth": {"bearer": "x"}, "headers": {"Authorization": "y"}}, "both `auth` and the header"),
        ({"auth": {"bearer": "x"}, "url": "http://a:b@127.0.0.1:1"}, "a user in its URL"),
        ({"auth": {"bearer": "x", "user": "y"}}, "both `bearer` and `user`"),
        ({"auth": {"user": "y"}}, "`user` and `password`"),
        ({"keep_alive": True, "headers": {"Connection": "close"}}, "both `keep_alive` and the header"),
        ({"follow_redirects": True, "ok": [301, 302]}, "only redirects"),
        ({"ok": "20x"}, "'20x'"),
        ({"body_file": "absent"}, "there is no file"),
        ({"multipart": {"a": {"file": "."}}}, "there is no file"),
        ({"body_file": "large"}, "limit of 64 MiB"),
    ],
)
def test_validate_refuses(cli, way, keys, why):
    with (cli.folder / "large").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    assert why in cli.refused(scenario(step(way, {"url": "http://127.0.0.1:1", **keys})))


@pytest.mark.parametrize("keys", [{"body_file": "${{ op.seq }}"}, {"multipart": {"a": {"file": "${{ op.seq }}"}}}])
def test_a_file_cannot_differ_between_operations(cli, keys):
    assert "is read once" in cli.refused(scenario(step("load", {"url": "http://127.0.0.1:1", **keys})))


def test_a_flows_reply_cannot_name_a_file(cli, serve):
    server = serve()
    send = {"http": {"url": server.url, "multipart": {"a": {"file": "${{ first.value }}"}}}}
    load = {"flow": {"steps": [{"id": "first", "http": server.url}, send]}, "count": 1}
    assert "is read once" in cli.run(scenario({"load": load}), code=1).cell["reason"]


@every_way
def test_a_contradiction_that_only_the_run_shows(cli, serve, way):
    server = serve(reply(200, body=b'{"Authorization": "x"}'))
    ask = {"id": "asked", "request": {"http": server.url, "parse": "json"}}
    http = {"url": server.url, "auth": {"bearer": "token"}, "headers": "${{ asked.value }}"}
    assert "both `auth` and" in cli.run(scenario(ask, step(way, http)), code=1).cell["reason"]
