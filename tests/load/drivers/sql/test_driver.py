"""The `sql` driver, against real servers."""

import asyncio
import json
import os
import signal
import socket
from collections import Counter

import pytest

from runner.expr import ExprError
from runner.results.failures import Failure, SetupFailure
from tests.postgres import free_port
from tests.support import eventually

INSERT = {"query": "insert into items values ($1)", "args": ["${{ op.seq }}"]}
ADD = {"add": "op.seq"}


def outcomes(rig):
    """How each value of the history ended."""
    lines = (rig.folder / rig.ctx.result["history"]).read_text().splitlines()
    return {each["value"]: each["type"] for each in map(json.loads, lines) if each["type"] != "invoke"}


async def until(server, query):
    await asyncio.to_thread(eventually, lambda: server.ask(query) == "t")


def test_each_operation_is_one_statement(rig, db):
    result = rig(sql={"url": db.url, **INSERT}, count=200, concurrency=4, processes=2)
    assert (result["ok"], result["records"], list(result["by_target"])) == (200, 200, [db.name])
    assert db.ask("select count(*), count(distinct n) from items") == "200|200"


def test_args_are_never_pasted_in(rig, db):
    db.ask("create table notes (text text)")
    text = "'); drop table items; -- $1 %s"
    rig(sql={"url": db.url, "query": "insert into notes values ($1)", "args": [text]}, count=1, concurrency=1)
    assert (db.ask("table notes"), db.ask("select count(*) from items")) == (text, "0")


def test_a_servers_error_is_counted_by_its_code_and_is_no_certain_failure(rig, db):
    db.ask("alter table items add check (n % 2 = 0)")
    result = rig(sql={"url": db.url, **INSERT}, history=ADD, count=10, concurrency=1, allow_errors=True)
    assert result["error_kinds"] == {"sql_23514": 5}
    assert "violates check constraint" in result["error_examples"]["sql_23514"]
    assert Counter(outcomes(rig).values()) == {"ok": 5, "info": 5}


def test_a_transaction_is_all_or_nothing(rig, db):
    transaction = [
        {"query": "set transaction isolation level serializable"},
        INSERT,
        {"query": "select 1 / ($1 % 2) as one, current_setting('transaction_isolation')", "args": INSERT["args"]},
        INSERT,
    ]
    expect = "value == [{'one': 1, 'current_setting': 'serializable'}]"
    result = rig(sql={"url": db.url, "transaction": transaction}, expect=expect, count=4, concurrency=1)
    assert (result["ok"], result["error_kinds"], result["records"]) == (2, {"sql_22012": 2}, 6)
    assert db.ask("select array_agg(n order by n) from items") == "{1,1,3,3}"


def test_a_commit_that_is_refused_is_an_error(rig, db):
    db.ask("alter table items add unique (n) deferrable initially deferred")
    result = rig(sql={"url": db.url, "transaction": [INSERT, INSERT]}, count=2, concurrency=1)
    assert result["error_kinds"] == {"sql_23505": 2}


def test_a_flow_reads_rows_on_its_users_own_connection(rig, db):
    def step(query, *args, **more):
        return {"sql": {"url": db.url, "query": query, "args": list(args)}, **more}

    flow = {
        "open": [step("select set_config('my.worker', $1, false)", "${{ op.worker }}")],
        "steps": [
            step("insert into items values ($1) returning n + 1 as next", "${{ op.seq }}", id="made"),
            {"sleep": {"from": "0ms", "to": "2ms"}},
            step(
                "select $1::int - 1 as n, current_setting('my.worker')::int as worker",
                "${{ made.value[0].next }}",
                expect=["value[0].n == op.seq", "value[0].worker == op.worker"],
            ),
        ],
    }
    result = rig(flow=flow, count=60, concurrency=4)
    assert (result["ok"], result["by_name"]["made"]["ok"]) == (60, 60)


def test_the_entries_of_a_mix_share_connections(rig, db):
    mix = {name: {"sql": {"url": db.url, **INSERT}} for name in "abc"}
    assert rig(mix=mix, count=90, concurrency=10)["ok"] == 90  # the server takes 20


def test_more_workers_than_the_server_takes_are_refused(rig, db):
    with pytest.raises(SetupFailure, match="Lower `concurrency` from 30"):
        rig(sql={"url": db.url, **INSERT}, count=30, concurrency=30)


def test_a_statement_whose_connection_is_lost_is_not_sent_again(rig, db, other):
    for server in (db, other):
        server.ask("create sequence calls")
    query = "select nextval('calls'), pg_terminate_backend(pg_backend_pid()), pg_sleep(5)"
    result = rig(sql={"url": [db.url, other.url], "query": query}, history=ADD, count=6, concurrency=1)
    assert result["error_kinds"] == {"connection_reset": 6}
    assert sum(int(server.ask("select nextval('calls') - 1")) for server in (db, other)) == 6
    assert set(outcomes(rig).values()) == {"info"}


def test_nor_is_one_whose_table_has_changed(rig, db):
    steps = [
        {"if": "op.seq == 1", "sql": {"url": db.url, "query": "alter table items add more int"}},
        {"sql": {"url": db.url, "query": "select * from items"}},
    ]
    result = rig(flow={"steps": steps}, count=3, concurrency=1)
    assert (result["ok"], result["error_kinds"]) == (2, {"sql_0A000": 1})


def test_a_statement_that_times_out_is_cancelled_and_its_outcome_unknown(rig, db):
    sql = {"url": db.url, "query": "select pg_sleep($1)", "args": ["${{ 600 if op.seq == 0 else 0 }}"]}
    result = rig(sql=sql, history=ADD, count=3, concurrency=1, request_timeout="1s")
    assert (result["error_kinds"], outcomes(rig)) == ({"timeout": 1}, {0: "info", 1: "ok", 2: "ok"})
    eventually(lambda: db.ask("select count(*) from pg_stat_activity where wait_event = 'PgSleep'") == "0", 20)


def test_only_what_never_reached_a_server_is_a_certain_failure(rig, db):
    async def restart(ctx):
        await until(db, "select count(*) > 20 from items")
        await asyncio.to_thread(db.stop)
        await asyncio.to_thread(eventually, lambda: ctx.shown and (ctx.shown[-1].errors or 0) > 10)
        await asyncio.to_thread(db.start)
        await until(db, f"select count(*) > {db.ask('select count(*) + 20 from items')} from items")
        ctx.stopping.set()

    result = rig(sql={"url": db.url, **INSERT}, history=ADD, concurrency=2, allow_errors=True, during=restart)
    present, ended = set(map(int, db.ask("table items").split())), outcomes(rig)
    counts = Counter(ended.values())
    assert counts["fail"] >= result["error_kinds"]["connection_refused"] > 0
    assert counts["info"] <= 2
    assert {n for n in ended if ended[n] == "ok"} <= present <= {n for n in ended if ended[n] != "fail"}


def test_a_timeout_while_connecting_is_a_certain_failure(rig, db):
    async def stop_accepting(ctx):
        backend = await asyncio.to_thread(eventually, lambda: db.ask("select max(n) from items"))
        db.process.send_signal(signal.SIGSTOP)
        try:
            os.kill(int(backend), signal.SIGTERM)
            await asyncio.to_thread(eventually, lambda: ctx.shown and (ctx.shown[-1].errors or 0) >= 3)
            ctx.stopping.set()
            await asyncio.wait([rig.task])
        finally:
            db.process.send_signal(signal.SIGCONT)

    sql = {"url": db.url, "query": "insert into items values (pg_backend_pid())"}
    result = rig(sql=sql, history=ADD, concurrency=1, request_timeout="1s", allow_errors=True, during=stop_accepting)
    assert Counter(outcomes(rig).values())["fail"] == result["error_kinds"]["timeout"] >= 2


def test_servers_take_turns_and_those_that_are_down_or_silent_are_skipped(rig, db, other):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        down = [f"postgresql://test@127.0.0.1:{port}/postgres" for port in (free_port(), silent.getsockname()[1])]
        result = rig(sql={"url": [*down, db.url, other.url], **INSERT}, count=40, concurrency=2)
    assert (result["ok"], [server.ask("select count(*) from items") for server in (db, other)]) == (40, ["20", "20"])
    assert sum("was down when the load began" in warning for warning in result["warnings"]) == 2


def test_primary_follows_the_server_that_takes_writes(rig, db, other):
    async def switch(ctx):
        await until(db, "select count(*) > 20 from items")
        await asyncio.to_thread(db.set_read_only, "on")
        await asyncio.to_thread(eventually, lambda: ctx.shown and (ctx.shown[-1].errors or 0) > 10)
        await asyncio.to_thread(other.set_read_only, "off")
        await until(other, "select count(*) > 20 from items")
        ctx.stopping.set()

    other.set_read_only("on")
    sql = {"url": [other.url, db.url], "primary": True, **INSERT}
    result = rig(sql=sql, concurrency=2, allow_errors=True, during=switch)
    assert result["error_kinds"].keys() == {"sql_25006", "read_only"}
    assert result["error_kinds"]["sql_25006"] <= 2
    assert not any("was down" in warning for warning in result["warnings"])


def test_a_load_without_a_fit_server_does_not_start(rig, db):
    db.set_read_only("on")
    urls = [db.url, f"postgresql://test@127.0.0.1:{free_port()}/postgres"]
    with pytest.raises(SetupFailure, match="it is read-only; 127.0.0.1"):
        rig(sql={"url": urls, "primary": True, **INSERT}, count=1, concurrency=1)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"query": "begin"}, "left a transaction open"),
        ({"transaction": [INSERT, {"query": "rollback"}]}, "take out its COMMIT or ROLLBACK"),
        ({"query": "-- nothing"}, "has no statement"),
        ({"query": INSERT["query"]}, "takes 1 `args`, and has 0"),
        (INSERT | {"args": [1.5]}, r"\$1 is of the type int4, which 1.5 is not"),
        (INSERT | {"args": [2**40]}, "out of int32 range"),
        (INSERT | {"args": "${{ op.uuid }}"}, "`args` must be a list"),
    ],
)
def test_a_scenarios_mistake_ends_the_load(rig, db, keys, said):
    with pytest.raises(Failure, match=said):
        rig(sql={"url": db.url, **keys}, count=2, concurrency=1, allow_errors=True)
    assert db.ask("select count(*) from items") == "0"


def test_a_reply_cannot_become_part_of_a_statement(rig, db):
    steps = [
        {"id": "first", "sql": {"url": db.url, "query": "select 1 as n"}},
        {"sql": {"url": db.url, "transaction": [{"query": "select ${{ first.value[0].n }}"}]}},
    ]
    with pytest.raises(ExprError, match="only their `args` can vary"):
        rig(flow={"steps": steps}, count=1, concurrency=1)
