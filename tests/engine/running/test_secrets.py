"""No part of a secret is written, and masking one garbles nothing of the runner's own."""

import base64
import json
import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runner
from runner.cli.progress import Lines
from runner.engine.planning.plan import Options, make_plans
from runner.engine.planning.preview import preview
from runner.expr import ExprError, bare, to_text
from runner.spec.problems import BadInput
from runner.spec.scenario import load
from tests.engine.in_process import everything_written, run

SECRET = "Zq7-Xv9/Kw3+Jy5 Qf8&Wz2"
FILTERS = [
    "| base64", "| hex", "| upper", "| lower", "| title", "| reverse", "| urlencode", "| tojson", "| list", "| sort",
    "| string", "| e", "| trim", "| center(40)", "| truncate(12, true, '', 0)", "| replace('-', '_')", "| join('.')",
    "| wordwrap(5)", "| pprint", "| batch(3)", "| float", "| int", "| parse('json')", "| seconds", "| map('upper')",
    "| first", "| unique", "| default('x')", "| indent(2, true)", "~ 'tail'", "* 20", "[3:]", "[:9]", "[::2]",
    ".split('/')", ".upper()", ".zfill(30)",
]  # fmt: skip


def steps(*each):
    return {"steps": list(each)}


def hole(source):
    return "${{ " + source + " }}"


PLACES = {
    "record": lambda e: steps({"record": {"v": e}}),
    "let": lambda e: steps({"let": {"v": e}}, {"assert": "v | string == 'x'"}, {"record": {"w": "v | base64"}}),
    "document": lambda e: steps({"let": {"v": {"a": hole(e), "b": [hole(e)]}}}, {"record": {"w": "v"}}),
    "key": lambda e: steps({"let": {"v": {hole(e): 1}}}, {"record": {"w": "v"}}, {"assert": "v.other == 1"}),
    "check": lambda e: steps({"assert": {"that": f"{e} > 3", "name": hole(e), "known_gap": hole(e)}}),
    "if": lambda e: steps({"if": e, "sleep": "1ms"}),
    "timeout": lambda e: steps({"timeout": hole(e), "sleep": "1ms"}),
    "sleep": lambda e: steps({"sleep": hole(e)}),
    "program": lambda e: steps({"run": [hole(e)]}),
    "output": lambda e: steps({"id": "a", "run": ["echo", hole(e)]}, {"record": {"v": "a.stdout | base64"}}),
    "parse": lambda e: steps({"id": "a", "run": {"command": ["echo", hole(e) * 20], "parse": "json"}}),
    "stderr": lambda e: steps({"shell": f"echo {hole(e)} >&2; exit 1"}),
    "select": lambda e: steps({"id": "a", "scrape": {"command": "true", "select": e}}, {"record": {"v": "a.value"}}),
    "url": lambda e: steps({"request": {"http": f"http://127.0.0.1:1/{hole(e)}?q={hole(e)}"}}),
    "file": lambda e: steps({"scrape": {"file": hole(e)}}),
    "table": lambda e: steps({"table": {"name": "t", "in": [hole(e)], "columns": {"a": e, "b": "item"}}}),
    "table of keys": lambda e: steps({"table": {"name": "t", "in": [{"a": hole(e)}], "columns": ["a"]}}),
    "table of all keys": lambda e: steps({"table": {"name": "t", "in": [{"a": hole(e)}, {"b": 1}]}}),
    "table heading": lambda e: steps({"table": {"name": "t", "in": [{hole(e): 1}]}}),
    "table name": lambda e: steps({"table": {"name": hole(e), "columns": {"a": "1"}}}),
    "loop": lambda e: steps({"id": "l", "for_each": {"in": [hole(e)], "steps": [{"let": {"v": "item"}}]}}),
    "routine": lambda e: (
        {"routines": {"r": [{"let": {"v": "args.a"}}, {"record": {"w": "v"}}]}}
        | steps({"id": "c", "call": {"routine": "r", "with": {"a": hole(e)}}})
    ),
    "defer": lambda e: steps({"let": {"v": e}}, {"defer": {"steps": [{"run": ["true", hole("v")]}]}}),
    "matrix": lambda e: {"matrix": {"m": [hole(e), "other"]}} | steps({"record": {"v": "matrix.m"}}),
    "heading": lambda e: {"layer": hole(e), "description": hole(e)} | steps({"sleep": "1ms"}),
    "threshold": lambda e: (
        {"thresholds": {"t": {"value": hole(e), "basis": hole(e)}}}
        | steps({"record": {"v": "1"}})
        | {"report": {"assert": "thresholds.t == row.v"}}
    ),
    "param": lambda e: {"params": {"made": hole(e)}} | steps({"record": {"v": "params.made"}}),
    "requires": lambda e: {"requires": {"commands": [{"name": hole(e), "hint": hole(e)}]}} | steps({"sleep": "1ms"}),
    "service": lambda e: {"services": {"s": {"command": [hole(e)]}}} | steps({"start": "s"}),
    "report": lambda e: (
        steps({"record": {"v": "1"}})
        | {
            "report": {
                "notes": [hole(e), {"text": hole(e), "if": True}],
                "conditions": {"c": e},
                "tables": [{"title": hole(e), "columns": {"v": "v"}}],
            }
        }
    ),
}


def chained(filters):
    source = "params.pw"
    for each in filters:
        source = f"({source}) {each}"
    return f"({source})"


def pieces(source):
    """Every run of six characters of the secret, and of what the expression and its base64 make of it."""
    texts = [SECRET]
    try:
        value = to_text(bare(source).evaluate({"params": {"pw": SECRET}}))
        texts += [value, json.dumps(value)[1:-1], base64.b64encode(value.encode()).decode()]
    except ExprError:
        pass
    runs = {text[n : n + 6] for text in texts for n in range(len(text) - 5)}
    return {each for each in runs if len({c for c in each if c.isalpha()}) >= 3} | {
        each for each in runs if each in SECRET
    }


def all_that_shows(scenario):
    """What a dry run, the progress lines, the summary and the run folder hold, or else the refusal."""
    lines = []
    with tempfile.TemporaryDirectory() as name, mock.patch("runner.cli.progress.tell", lines.append):
        path = Path(name, "s.yaml")
        path.write_text(json.dumps(scenario))
        try:
            (plan,) = make_plans([load(path)], Options({"pw": SECRET}))
            lines.append(repr(preview(plan)))
            with mock.patch("runner.engine.running.session.Observer", Lines):
                lines.append(everything_written(runner.run(path, {"pw": SECRET}, out=Path(name, "out"))))
        except BadInput as error:
            lines.append(str(error))
    return "\n".join(lines).replace(name, "")


def assert_nothing_shows(place, filters):
    source = chained(filters)
    scenario = PLACES[place](source)
    scenario["params"] = {"pw": {"secret": True}} | scenario.get("params", {})
    shown = all_that_shows(scenario)
    assert "bug to report" not in shown
    assert "could not be written" not in shown
    leaks = {piece: shown[max(shown.find(piece) - 80, 0) :][:160] for piece in pieces(source) if piece in shown}
    assert not leaks, next(iter(leaks.values()))


@pytest.mark.parametrize("place", PLACES)
def test_a_derived_secret_shows_in_no_place(place):
    assert_nothing_shows(place, ["| reverse"])


@settings(max_examples=int(os.environ.get("EXAMPLES", 25)))
@given(st.sampled_from(list(PLACES)), st.lists(st.sampled_from(FILTERS), max_size=3))
def test_no_chain_of_filters_shows_a_secret_in_any_place(place, filters):
    assert_nothing_shows(place, filters)


def test_the_search_for_leaks_finds_one():
    scenario = PLACES["record"](source := chained(["| base64"])) | {"params": {"pw": "not secret"}}
    assert any(piece in all_that_shows(scenario) for piece in pieces(source))


def test_a_long_secret_is_masked_before_a_message_or_a_log_is_cut(tmp_path):
    secret = "".join(f"k{n:04}x" for n in range(55))
    results = run(
        tmp_path,
        """
        params: {pw: {secret: true}}
        matrix: {way: [parse, tail, check]}
        steps:
          - {if: matrix.way == 'parse', shell: {command: "echo ${{ params.pw }}", parse: json}}
          - {if: matrix.way == 'tail', shell: "printf '%s %8000s' ${{ params.pw }} end >&2; exit 1"}
          - {id: a, shell: "echo ${{ params.pw }}"}
          - assert: a.stdout == 'x'
        """,
        pw=secret,
    )
    assert [cell.status for cell in results.cells] == ["error", "error", "failed"]
    written = everything_written(results)
    assert not [n for n in range(55) if f"k{n:04}x" in written]


def test_one_secret_hides_nothing_beside_it(tmp_path):
    results = run(
        tmp_path,
        """
        params: {pw: {secret: true}, n: 3}
        routines: {r: [record: {beside: args.n}]}
        steps:
          - {id: login, secret: true, run: echo abcdefgh}
          - {id: a, shell: {command: "echo '{\\"ms\\": 35, \\"pw\\": \\"'${{ params.pw }}'\\"}'", parse: json}}
          - call: {routine: r, with: {pw: "${{ params.pw }}", n: "${{ params.n }}"}}
          - record: {ms: a.value.ms, parsed: (a.stdout | parse('json')).ms, took: login.elapsed_s >= 0, n: params.n}
        """,
        pw="hunter22",
    )
    assert results.cells[0].values == {"beside": 3, "ms": 35, "parsed": 35, "took": True, "n": 3}


def test_a_number_that_a_program_echoes_from_a_secret_is_masked(tmp_path):
    scenario = """
        params: {pin: {secret: true, type: number}}
        steps:
          - {id: a, shell: {command: "echo '{\\"n\\": 7, \\"pin\\": '${{ params.pin }}'}'", parse: json}}
          - record: {pin: a.value.pin, next: a.value.pin + 1, n: a.value.n}
        """
    results = run(tmp_path, scenario, pin=90817263)
    assert results.cells[0].values == {"pin": "***", "next": "***", "n": 7}
    assert "9081726" not in everything_written(results)


def test_secret_matrix_values_keep_their_rows_apart(tmp_path):
    scenario = """
        params: {keys: {secret: true, type: list}}
        matrix: {key: "${{ params.keys }}", url: ["redis://:one@h", "redis://:two@h"]}
        steps: [record: {n: 1}]
        report: {assert: matrix.key | length == 8}
        """
    results = run(tmp_path, scenario, keys="aaaa1111,bbbb2222")
    assert results.passed
    assert [list(cell.matrix.values()) for cell in results.cells] == [
        [key, url] for key in ("secret-1", "secret-2") for url in ("redis://:***@h", "redis://:***@h (2)")
    ]
    written = everything_written(results)
    assert [each for each in ("aaaa", "bbbb", "_one", ":one") if each in written] == []


def test_credentials_that_nobody_marked_can_be_read_and_are_never_written(tmp_path, serve, monkeypatch):
    server = serve(b"HTTP/1.1 200 OK\r\nSet-Cookie: sid=c00kie99; Path=/\r\nContent-Length: 9\r\n\r\nt0ken-abc")
    for name, value in {"MY_TOKEN": "env-t0ken", "db_password": "pw1", "PLAIN": "visible"}.items():
        monkeypatch.setenv(name, value)
    results = run(
        tmp_path,
        """
        params: {url: {}, word: w0rd, bearer: b3arer}
        steps:
          - {id: login, request: {http: "${{ params.url }}"}}
          - request:
              http:
                url: "${{ params.url }}"
                headers: {Cookie: "${{ login.headers['set-cookie'] }}", Authorization: "Bearer ${{ login.value }}"}
          - shell: "true 'Authorization: Bearer ${{ params.bearer }}' 'Cookie: a=l1teral'"
          - shell: true redis://bob:${{ params.word }}@h
          - assert:
              - login.headers['set-cookie'].startswith('sid=c00')
              - login.headers | length > 1
              - env.MY_TOKEN | length > 3 and env.db_password | length == 3 and env.PLAIN != ''
          - record: {sid: "login.headers['set-cookie'][4:9]", url: params.url, packed: params.url | base64}
          - defer: {steps: [shell: "true ${{ env.MY_TOKEN }} ${{ params.url }}"]}
        """,
        url=server.url.replace("://", "://bob:p%40ss-w@"),
    )
    assert results.passed, results.reason
    assert server.seen[1].headers["cookie"].startswith("sid=c00kie99")
    written = everything_written(results).replace("startswith('sid=c00')", "")
    assert "visible" in written
    assert "://bob:***@127.0.0.1" in written
    assert results.cells[0].values["packed"] == "***"
    hidden = ("c00ki", "ss-w", "t0ken", "pw1", "w0rd", "b3arer", "l1teral")
    assert [each for each in hidden if each in written] == []


def test_cleanup_asks_for_a_url_with_a_password_and_reads_the_environment_anew(cli):
    scenario = """
        params: {url: {}}
        steps: [defer: {manual: true, steps: [shell: "echo ${{ params.url }} ${{ env.MY_TOKEN }} > done"]}]
        """
    cli.run(scenario, "--set=url=s3://a:b@c", env={"MY_TOKEN": "old-token"})
    assert "--set url=VALUE" in cli("cleanup", "out1", code=1).stdout
    said = cli("cleanup", "out1", "--set=url=s3://a:b@c", code=0, env={"MY_TOKEN": "new-token"})
    assert (cli.folder / "done").read_text() == "s3://a:b@c new-token\n"
    assert "a:b" not in said.stdout
    assert "-token" not in said.stdout


@pytest.mark.parametrize("word", ["pass", "100", "ok", "ops", "kill", "status", "value", "1"])
def test_a_secret_that_spells_a_word_or_number_of_the_runners_garbles_nothing(tmp_path, word):
    results = run(
        tmp_path,
        """
        params: {pw: {secret: true}}
        matrix: {n: [100, 1]}
        thresholds: {least: {value: 100, basis: a guess}}
        services: {s: {command: sleep 60}}
        steps:
          - start: s
          - kill: s
          - {id: ops, run: "true"}
          - record: {ops: 100, status: ops.exit_code}
          - assert: values.ops == 100
        report:
          tables: [{columns: {Ops: ops}}]
          assert: row.ops >= 100 and row.ops >= thresholds.least
        """,
        pw=word,
    )
    assert results.passed, results.reason
    assert [check.verdict for check in results.checks] == ["pass", "pass"]
    for cell, n in zip(results.cells, [100, 1], strict=True):
        assert (cell.matrix, cell.values) == ({"n": n}, {"ops": 100, "status": 0})
        assert (cell.checks[0].verdict, cell.steps["ops"]["status"], cell.faults[0].kind) == ("pass", "ok", "kill")
    assert runner.load_results(results.folder) == results
    assert "| 100 |" in (results.folder / "results.md").read_text()


def test_a_variable_that_only_looks_secret_is_shown_and_can_be_judged(tmp_path, monkeypatch):
    monkeypatch.setenv("NUM_KEYS", "5000")
    monkeypatch.setenv("KEYCLOAK_HOST", "localhost")
    scenario = """
        steps: [record: {n: env.NUM_KEYS | int, host: "'localhost'"}]
        report: {assert: row.n == 5000}
        """
    results = run(tmp_path, scenario)
    assert results.passed, results.reason
    assert results.cells[0].values == {"n": 5000, "host": "localhost"}


def test_literals_in_an_env_or_a_url_are_sent_and_never_written(tmp_path, serve):
    server = serve()
    scenario = """
        params: {url: {}}
        services:
          s:
            command: [sh, -c, "echo $DB_PASSWORD; exit 1"]
            env: {DB_PASSWORD: zq1-service}
            ready: {command: "false"}
        steps:
          - shell: {command: "echo $API_KEY", env: {API_KEY: zq2-of-a-step}}
          - defer: {steps: [shell: {command: "true", env: {DB_PASSWORD: zq3}}]}
          - request: {http: "${{ params.url }}/?password=zq4"}
          - id: two
            load:
              http: {url: ["${{ params.url }}/?token=zq5", "${{ params.url }}/?token=zq6"]}
              count: 4
              concurrency: 2
          - shell: true postgres://me@corp:zq7@h/db
          - start: s
        """
    results = run(tmp_path, scenario, url=server.url)
    assert {seen.target for seen in server.seen} == {"/?password=zq4", "/?token=zq5", "/?token=zq6"}
    assert results.cells[0].log_tail == "***"
    assert [each["ops"] for each in results.cells[0].steps["two"]["by_target"].values()] == [2, 2]
    written = everything_written(results)
    assert [written[max(written.find(f"zq{n}") - 80, 0) :][:99] for n in range(8) if f"zq{n}" in written] == []
