"""`sql` as a probe, its values and its keys, through the command."""

import importlib.util
import json
import re

import pytest

from runner.clients.sql import keys
from runner.results.failures import SetupFailure
from tests.postgres import PASSWORD, free_port
from tests.support import ROOT

pytestmark = pytest.mark.slow

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
READ = {
    "null::int": None,
    "9223372036854775807": 2**63 - 1,
    "12345678901234567890.00": 12345678901234567890,
    "1.25": 1.25,
    "0.1::real": 0.1,
    "'NaN'::float8": "NaN",
    "'-Infinity'::numeric": "-Infinity",
    "true": True,
    "'é'": "é",
    f"'{UUID}'::uuid": UUID,
    "'2024-01-02 03:04:05+01'::timestamptz": "2024-01-02T02:04:05+00:00",
    "'2024-01-02'::date": "2024-01-02",
    "'1 minute 0.5 seconds'::interval": 60.5,
    "'ab'::bytea": "\\x6162",
    """'{"a": [1, null]}'::jsonb""": {"a": [1, None]},
    "array['[1]'::json]": [[1]],
    "array[[1.5], [2]]": [[1.5], [2]],
    "row(1, 'a'::text)": [1, "a"],
    "row(7)::items": {"n": 7},
    "int4range(1, 3)": {"lower": 1, "upper": 3, "lower_inc": True, "upper_inc": False, "isempty": False},
    "B'10101'": "10101",
    "'10.0.0.0/8'::cidr": "10.0.0.0/8",
}
BOUND = [
    ("int", "42", "42"),
    ("int", 3.0, "3"),
    ("int", None, None),
    ("text", 7, "7"),
    ("numeric", 0.1, "0.1"),
    ("real", "0.1", "0.1"),
    ("bool", "false", "false"),
    ("uuid", UUID, UUID),
    ("jsonb", {"a": [1]}, '{"a": [1]}'),
    ("jsonb", '{"a":1}', '{"a": 1}'),
    ("bytea", "ab", "\\x6162"),
    ("bytea", "\\x00ff", "\\x00ff"),
    ("int[]", [["1"], [2]], "{{1},{2}}"),
    ("date", "2024-01-02", "2024-01-02"),
    ("timestamp", "2024-01-02T03:04:05+01:00", "2024-01-02 02:04:05"),
    ("timestamp", 86400, "1970-01-02 00:00:00"),
    ("interval", "1m30s", "00:01:30"),
]


def scrape(cli, sql, code=0):
    return cli.run(json.dumps({"steps": [{"id": "got", "scrape": {"sql": sql}}]}, indent=1), code=code).cell


def test_values_become_plain_data(cli, db):
    columns = ", ".join(f"{expression} as c{n}" for n, expression in enumerate(READ))
    (row,) = scrape(cli, {"url": db.url, "query": f"select {columns}"})["steps"]["got"]["value"]
    assert dict(zip(READ, row.values(), strict=True)) == READ


def test_args_take_their_parameters_types(cli, db):
    columns = ", ".join(f"${n}::{kind}::text as c{n}" for n, (kind, _, _) in enumerate(BOUND, 1))
    sql = {"url": db.url, "query": f"select {columns}", "args": [arg for _, arg, _ in BOUND]}
    (row,) = scrape(cli, sql)["steps"]["got"]["value"]
    assert list(row.values()) == [text for _, _, text in BOUND]


def test_a_probe_reads_the_first_server_that_will_do(cli, db, other):
    db.set_read_only("on")
    urls = [f"postgresql://test@127.0.0.1:{free_port()}/postgres", db.url, other.url]
    cli.run(f"""
        probes:
          any: {{sql: {{url: {urls}, query: select inet_server_port() as port}}}}
        steps:
          - wait: {{probe: any, until: "value == [{{'port': {db.port}}}]", within: 10s}}
            id: any
          - id: primary
            scrape:
              sql:
                url: {urls}
                primary: true
                transaction: [{{query: "insert into items values ($1)", args: [5]}}, query: table items]
          - id: socket
            scrape:
              sql: {{url: "postgresql://test@/postgres?host={other.folder}&port={other.port}", query: table items}}
          - assert: [any.met, "primary.value == [{{'n': 5}}]", socket.value == primary.value]
    """)


@pytest.mark.parametrize(
    ("query", "said"),
    [("table absent", 'relation "absent" does not exist (SQLSTATE 42P01)'), ("select 1 as n, 2 as n", "with AS")],
)
def test_what_cannot_be_read_ends_the_cell(cli, db, query, said):
    assert said in scrape(cli, {"url": db.url, "query": query}, code=1)["reason"]


@pytest.mark.parametrize(("password", "code"), [(PASSWORD, 0), ("wrong-and-long", 3), ("wr0ng", 3), ("12/wr0ng", 2)])
def test_a_urls_password_is_written_nowhere(cli, db, password, code):
    scenario = f"""
        params: {{url: "postgresql://guarded:{password}@{db.address}/postgres"}}
        steps:
          - load: {{sql: {{url: "${{{{ params.url }}}}", query: select 1}}, count: 2, concurrency: 1}}
          - scrape: {{sql: {{url: "postgresql://guarded:{password}@{db.address}/postgres", query: select 1}}}}
    """
    done = cli.run(scenario, code=code)
    written = [path.read_text(errors="replace") for path in done.folder.rglob("*") if path.is_file()]
    assert password not in "".join([done.stdout, done.stderr, *written])
    assert code != 3 or "password authentication failed" in done.cell["reason"]


def test_an_exported_password_is_used(cli, db):
    cli.run(f"""
        steps:
          - export: {{PGPASSWORD: {PASSWORD}}}
          - scrape: {{sql: {{url: "postgresql://guarded@{db.address}/postgres", query: select 1}}}}
    """)


def test_the_manuals_example_passes(cli, db):
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/sql.md").read_text(), re.DOTALL)
    cli.run(example.replace("duration: 5s", "count: 200"), f"--set=url={db.url}")


def test_mistakes_are_refused(cli):
    said = cli.refused("""
        params: {url: "postgresql://127.0.0.1:1/db"}
        steps:
          - scrape: {sql: {url: "mysql://127.0.0.1:1/db", query: select 1}}
          - scrape: {sql: {url: "postgresql:///db", query: select 1}}
          - scrape: {sql: {url: "postgresql://127.0.0.1:1,127.0.0.1:2/db", query: select 1}}
          - scrape: {sql: {url: "${{ params.url }}", transaction: [query: select $1], args: [1]}}
          - load: {sql: {url: "${{ params.url }}", query: "select ${{ op.seq }}"}, count: 1}
          - load: {sql: {url: "${{ params.url }}", transaction: [query: "select ${{ op.seq }}"]}, count: 1}
    """)
    for part in ("is for PostgreSQL", "needs a host", "as a list", "beside each", "`query` is read once", "can vary"):
        assert part in said


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(SetupFailure, match="`postgres` extra"):
        keys.require_extra()
