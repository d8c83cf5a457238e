import json
import re
import uuid
from datetime import UTC, datetime
from urllib.parse import parse_qs, quote

import pytest

from runner.importing import har_entries
from runner.importing.har import read_har
from runner.importing.scenario import draft
from runner.spec.problems import BadInput

SITE = "http://127.0.0.1:1"


def pairs(mapping):
    return [{"name": name, "value": value} for name, value in (mapping or {}).items()]


def entry(url, at=0, status=200, sent=None, got=None, post=None, text="", method=None, **more):
    request = {"method": method or ("POST" if post else "GET"), "url": SITE + url if url[0] == "/" else url}
    return {
        "startedDateTime": datetime.fromtimestamp(1e9 + at, UTC).isoformat(),
        "time": 20,
        "request": request | {"headers": pairs(sent), "postData": post},
        "response": {"status": status, "headers": pairs(got), "content": {"text": text}},
        **more,
    }


@pytest.fixture
def har(tmp_path):
    def write(*entries, encoding="utf-8"):
        (tmp_path / "a.har").write_text(json.dumps({"log": {"entries": entries}}), encoding)
        return tmp_path / "a.har"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requests_are_in_order_with_think_times_and_the_rest_is_counted(har, encoding):
    path = har(
        entry("/late", 100, 404),
        entry("/", 0, 304, {":authority": "x", "If-None-Match": "1", "Host": "x", "accept": "a"}),
        entry("/next", 1.52),
        entry("/app.js", 0.1),
        entry("/avatar", 0.1, _resourceType="image"),
        entry("http://127.0.0.2/track", 0.2),
        entry("data:image/png;base64,AA"),
        entry("ws://127.0.0.1:1/live", status=101),
        entry("/feed", _resourceType="eventsource"),
        entry("/blocked", status=0),
        entry("/kept", _fromCache="disk"),
        entry("/api", method="OPTIONS", sent={"Access-Control-Request-Method": "PUT"}),
        encoding=encoding,
    )
    found = read_har(path, [])
    assert [(each.url.removeprefix(SITE), each.pause_s, each.keys["ok"]) for each in found.requests] == [
        ("/", 0, "2xx"),
        ("/next", 1.5, 200),
        ("/late", 10, 404),
    ]
    assert found.requests[0].headers == [("accept", "a")]
    once = ["other hosts", "not HTTP", "WebSockets", "event streams", "failed", "from the cache", "preflights"]
    assert found.left_out == {"static assets": 2, **dict.fromkeys(once, 1)}
    assert re.search(r"127\.0\.0\.2.*cut to 10s.*Request 3 was answered with 404", " ".join(found.notes))


def test_a_redirect_is_followed_once_and_never_to_another_host(har):
    path = har(
        entry("/a", 0, 302, got={"Location": "/b"}),
        entry("/b", 1),
        entry("/out", 2, 302, got={"Location": "http://127.0.0.2/"}),
        entry("http://127.0.0.2/", 3),
        entry("/b", 4),
    )
    assert [(each.url.removeprefix(SITE), each.keys) for each in read_har(path, []).requests] == [
        ("/a", {"ok": 200, "follow_redirects": True}),
        ("/out", {"ok": 302}),
        ("/b", {"ok": 200}),
    ]


def test_only_cookies_that_the_jar_will_have_are_left_to_it(har):
    given = {"Set-Cookie": "a=1; Expires=Mon, 01 Jan 2002 00:00:00 GMT\nb=2; Path=/other"}
    path = har(entry("/", 0, got=given), entry("/x", 1, sent={"Cookie": "a=1; b=3; c=4"}))
    assert read_har(path, []).requests[1].headers == [("Cookie", "b=3; c=4")]


def test_the_host_is_that_of_the_first_page(har):
    path = har(entry("http://127.0.0.2/track", 0), entry("/", 1, _resourceType="document"))
    assert [request.url for request in read_har(path, []).requests] == [f"{SITE}/"]


def test_a_cookie_of_the_jar_is_not_written_where_it_recurs(har):
    path = har(
        entry("/", 0, 302, got={"Location": "/b", "Set-Cookie": "u=S3CRabcd"}),
        entry("/b", 1, sent={"Cookie": "u=S3CRabcd"}),
        entry("/c/S3CRabcd", 2, sent={"Cookie": "u=S3CRabcd"}),
    )
    assert "S3CR" not in draft(read_har(path, []).requests, description="A test.", load={}).text


@pytest.mark.parametrize(
    ("method", "reply", "later", "is_noted"),
    [
        ("POST", {"rows": [{"id": 11}]}, "/notes/11.json", True),
        ("PUT", {"noteId": "a b"}, "/notes?note_id=a+b", True),
        ("POST", {"id": 11}, "/notes/110?page=11", False),
        ("POST", {"id": 11, "shop_id": 7}, "/shops/7", False),
        ("POST", {"paid": 11, "id": ""}, "/notes/11", False),
        ("POST", {"session_id": "abcdefgh"}, "/notes?session_id=abcdefgh", False),
        ("GET", {"id": 11}, "/notes/11", False),
    ],
)
def test_an_id_that_the_journey_made_and_then_used_is_pointed_out(har, method, reply, later, is_noted):
    path = har(entry("/shops/7/new", 0, method=method, text=json.dumps(reply)), entry(later, 1))
    notes = " ".join(draft(read_har(path, []).requests, description="A test.", load={}).notes)
    assert (f"an id from the reply to {method.lower()}_new" in notes) == is_noted


def test_params_make_the_body_when_there_is_no_text(har):
    form = {"mimeType": "application/x-www-form-urlencoded", "params": pairs({"a": "b c&", "d": "%C3%A9"})}
    parts = {"mimeType": "multipart/form-data", "params": [*pairs({"a": "1"}), {"name": "f", "fileName": "f.png"}]}
    found = read_har(har(entry("/", 0, post=form), entry("/", 1, post=parts)), [])
    assert found.requests[0].body == "a=b+c%26&d=%C3%A9"
    assert found.requests[0].headers == [("Content-Type", form["mimeType"])]
    assert found.requests[1].multipart == [("a", "1")]
    assert "request 2, or a file" in found.notes[0]


def test_a_token_that_a_reply_only_repeats_is_not_taken_from_it(har):
    token = {"X-Token": "abcdefgh1"}
    path = har(entry("/a", 0, sent=token, text='{"token":"abcdefgh1"}'), entry("/b", 1, sent=token))
    scenario = draft(read_har(path, []).requests, description="A test.", load={})
    assert scenario.text.count("${{ params.x_token }}") == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b'{"log": {"entries": [', "not JSON, at line 1"),
        (b'{"a": "\xe9"}', "not UTF-8"),
        (b"PK\3\4", "compressed"),
        (b"[" * 5000, "nested too deeply"),
        (b"[]", "log.entries"),
        (b'{"log": {"entries": []}}', "no request"),
        (b'{"log": {"entries": [{}]}}', "entry 1 lacks 'request'"),
        (b'{"log": {"entries": [{"request": {"url": 1}}]}}', "entry 1 has a value of the wrong form"),
        (b" " * 6001, "beyond the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_har_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(har_entries, "MAX_HAR_BYTES", 6000)
    (tmp_path / "a.har").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        read_har(tmp_path / "a.har", [])


class Shop:
    """Each visit has new tokens, so a recorded one is refused."""

    async def answer(self, seen, writer):
        status, header, text = 200, "X-A: 1", ""
        if seen.target == "/":
            self.csrf, self.session, self.xsrf, self.token = (f"{uuid.uuid4().hex}+/=" for _ in range(4))
            text = f'<input value="{self.csrf}" name="csrf">'
        elif seen.target == "/login":
            is_right = parse_qs(seen.body.decode()) == {"csrf": [self.csrf], "password": ["open sesame"]}
            status, header = 303 if is_right else 403, f"Location: /home\r\nSet-Cookie: sid={self.session}"
        elif seen.headers.get("cookie", "").split("; ")[0] != f"sid={self.session}":
            status = 401
        elif seen.target == "/home":
            header, text = f"Set-Cookie: XSRF={self.xsrf}", json.dumps({"data": {"access-token": self.token}})
        else:
            sent = seen.headers["authorization"], seen.headers["x-xsrf"], seen.target, json.loads(seen.body)
            url = f"/orders?t={quote(self.token, safe='')}"
            status = 201 if sent == (f"Bearer {self.token}", self.xsrf, url, {"t": self.token}) else 401
        return f"HTTP/1.1 {status} X\r\n{header}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()


@pytest.mark.slow
def test_a_journey_runs_with_its_own_tokens_and_fails_with_a_wrong_password(cli, serve, har):
    server = serve(Shop().answer)
    form = {"mimeType": "application/x-www-form-urlencoded", "text": "csrf=OLD%2Bcsrf1&password=open+sesame"}
    order = {"mimeType": "application/json", "text": '{"t": "OLD+token1"}'}
    tokens = {"Cookie": "sid=OLDsession1; XSRF=OLDxsrf12", "Authorization": "Bearer OLD+token1", "X-XSRF": "OLDxsrf12"}
    home = json.dumps({"data": {"access-token": "OLD+token1"}})
    path = har(
        entry("/", 0, text='<input value="OLD+csrf1" name="csrf">'),
        entry("/login", 0.12, 303, got={"Location": "/home", "Set-Cookie": "sid=OLDsession1"}, post=form),
        entry("/home", 0.15, sent={"Cookie": "sid=OLDsession1"}, got={"Set-Cookie": "XSRF=OLDxsrf12"}, text=home),
        entry("/orders?t=OLD%2Btoken1", 0.3, 201, tokens, post=order),
    )
    said = cli("init", "--from-har", path, code=0).stdout
    assert not re.search("OLD|sesame", said + (cli.folder / "scenario.yaml").read_text())
    assert re.findall(r"SCENARIO_\w+", said) == ["SCENARIO_PASSWORD"]
    run = ("run", "scenario.yaml", "--set", f"site={server.url}")
    cli(*run, env={"SCENARIO_PASSWORD": "open sesame"}, code=0)
    assert [seen.target.partition("?")[0] for seen in server.seen] == ["/", "/login", "/home", "/orders"] * 3
    assert "http_403" in cli(*run, env={"SCENARIO_PASSWORD": "another one"}, code=1).stdout
