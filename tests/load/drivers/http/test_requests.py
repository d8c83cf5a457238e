"""The request that is sent is the one that was written, in loads and in probes."""

import json
from base64 import b64encode

import pytest

from runner.clients.urls import render_url
from runner.spec.names import Names
from runner.spec.problems import Position
from runner.steps.load import Load
from runner.steps.tree import parse_step

# What is written after the host, with V for the value; the value; and what the server must see.
ANY_VALUE = [
    ("/users/V/x", "..", "/users/../x"),
    ("/users/V/x", ".", "/users/./x"),
    ("/users/V", "a/..", "/users/a/.."),
    ("/?q=V&n=1", "C# & more", "/?q=C%23%20%26%20more&n=1"),
    ("/?q=V", "1&b=2", "/?q=1%26b%3D2"),
    ("/?q=V", "&b=2", "/?q=%26b%3D2"),
    ("/?q=V", "C++ 100%", "/?q=C%2B%2B%20100%25"),
    ("/?q=V", "a%20b", "/?q=a%20b"),
    ("/?q=V", "5%ab off", "/?q=5%25ab%20off"),
    ("/?q=V", "é", "/?q=%C3%A9"),
    ("/?next=V", "http://h/p?a=1&b=2", "/?next=http://h/p?a%3D1%26b%3D2"),
    ("/?a=?V", "1&b=2", "/?a=?1%26b%3D2"),
    ("/?V=1", "a&b", "/?a%26b=1"),
    ("/?V", "a=1&b=2+3", "/?a=1&b=2+3"),
    ("/?n=1&V", "a=1&b=#", "/?n=1&a=1&b=%23"),
    ("/x/V", "a/b", "/x/a/b"),
    ("/x/V", "C#", "/x/C%23"),
    ("/V", "find?a=1&b=2", "/find?a=1&b=2"),
    ("/V&b=/2", "find?a=1", "/find?a=1&b=/2"),
    ("/x/V/y", "a/why?", "/x/a/why%3F/y"),
    ("/x/V?n=1", "why?", "/x/why%3F?n=1"),
    ("V", "/a/b?c=1&d=2", "/a/b?c=1&d=2"),
]
FIXED_VALUE = [
    ("/?a=1V", "&b=2", "/?a=1&b=2"),
    ("/?q=V", "a+b%26c", "/?q=a+b%26c"),
    ("/x/V", "output\n", "/x/output"),
    ("V", "/page#part", "/page"),
    ("V@1", "/package", "/package@1"),
]
AFTER_URLENCODE = ("/?q=${{ V | urlencode }}&${{ {'r': V} | urlencode }}", "C# & 5%20+", "/?q={0}&r={1}")
ENCODED = ("C%23%20%26%205%2520%2B", "C%23+%26+5%2520%2B")


def cases(table, name):
    """Each as the text, the value and the target, where `name(n)` is what the nth reads."""
    text, value, target = AFTER_URLENCODE
    found = [(w.replace("V", f"${{{{ {name(n)} }}}}"), v, t) for n, (w, v, t) in enumerate(table)]
    return [*found, (text.replace("V", name(len(table))), value, target.format(*ENCODED))]


@pytest.mark.parametrize("name", ["v", "[v][op.seq]"])
def test_a_value_is_escaped_for_its_place_in_a_loads_url(rig, serve, name):
    server = serve()
    table = cases(ANY_VALUE + (FIXED_VALUE if name == "v" else []), lambda n: name)
    for text, value, _ in table:
        rig(http="${{ base }}" + text, scope={"v": value, "base": server.url}, count=1, concurrency=1)
    assert [seen.target for seen in server.seen] == [target for _, _, target in table]


def test_and_in_a_probes_url(cli, serve):
    server = serve()
    table = cases(ANY_VALUE + FIXED_VALUE, lambda n: f"v[{n}]")
    steps = [{"request": {"http": "http://${{ host }}" + text}} for text, _, _ in table]
    names = {"v": [value for _, value, _ in table], "host": f"'127.0.0.1:{server.port}'"}
    cli.run(json.dumps({"steps": [{"let": names}, *steps]}, indent=1))
    assert [seen.target for seen in server.seen] == [target for _, _, target in table]


def test_a_path_for_a_list_of_urls_and_a_password(rig, serve):
    server = serve()
    url = f"http://bob:${{{{ password }}}}@127.0.0.1:{server.port}/"
    result = rig(http={"url": [url], "path": "/s?q=${{ q }}"}, scope={"password": "a/b#@:?", "q": "x&y"}, count=1)
    assert server.seen[0].target == "/s?q=x%26y"
    assert server.seen[0].headers["authorization"] == f"Basic {b64encode(b'bob:a/b#@:?').decode()}"
    assert list(result["by_target"]) == [f"{server.url}/s?q=x&y"]


def test_a_url_is_shown_with_its_values_as_they_are_and_without_its_password():
    assert render_url("http://u:${{ v }}@h/?q=${{ v }}", {"v": "a#b"}) == (
        "http://u:a%23b@h/?q=a%23b",
        "http://h/?q=a#b",
    )


def test_keys_are_filled_in(cli, serve):
    server = serve()
    body = {"user-${{ op.seq }}": {"${{ op.seq }}": 1}, "${{ params.k }}": 2, "${{ '\"' ~ op.seq }}": 3}
    http = {"url": server.url, "json": body, "headers": {"X-${{ op.seq }}": "a", "X-${{ params.k }}": "b"}}
    cli.run(
        json.dumps(
            {"params": {"k": "key"}, "steps": [{"load": {"http": http, "count": 2, "concurrency": 1}}]}, indent=1
        )
    )
    assert [json.loads(seen.body) for seen in server.seen] == [
        {f"user-{n}": {str(n): 1}, "key": 2, f'"{n}': 3} for n in range(2)
    ]
    assert [(seen.headers[f"x-{seen.number}"], seen.headers["x-key"]) for seen in server.seen] == [("a", "b")] * 2


@pytest.mark.parametrize(("name", "said"), [("host", "has already"), ("content-length", "frames"), ("a b", "cannot")])
def test_a_header_name_that_varies_is_checked(rig, serve, name, said):
    with pytest.raises(Exception, match=said):
        rig(http={"url": serve().url, "headers": {"${{ [v][op.seq] }}": "x"}}, scope={"v": name}, count=1)


@pytest.mark.parametrize(
    ("http", "warnings"),
    [
        ("http://127.0.0.1/${{ range(1000) | random }}", 1),
        ({"json": {"k${{ ([1, 2] | random) + 1 }}": ["${{ [[1, 2]] | map('random') }}"]}}, 2),
        ({"json": "${{ ([1, 2] | random) + op.seq }} ${{ op.random }} ${{ '| random' }} ${{ payload(3) }}"}, 0),
        ({"ok": "${{ [200, 201] | random }}"}, 0),
    ],
)
def test_a_random_choice_that_is_made_once_is_warned_of(tmp_path, http, warnings):
    keys = {"http": http if isinstance(http, str) else {"url": "http://127.0.0.1/", **http}, "count": 1}
    names = Names([], {}, {}, Position(tmp_path / "scenario.yaml", 1, 1))
    Load(parse_step({"load": keys}, tmp_path)).check(names)
    assert not names.problems
    assert ["`op.random`" in warning.message for warning in names.warnings] == [True] * warnings
