"""`history` and `audit`, against stores that are sound and stores that are not."""

import asyncio
import json
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from runner.load.control.history import HistorySpool, RecordedHistory
from runner.steps.audit_history import audit_history
from tests.sabotage.registers import registers

pytestmark = pytest.mark.slow


@pytest.fixture
def store():
    with registers() as server:
        yield server


REGISTER = """
    steps:
      - id: ops
        load:
          mix:
            put: {http: "URL/write/${{ op.seq % 3 }}/${{ op.seq }}", history: {key: op.seq % 3, write: op.seq}}
            get: {http: "URL/read/${{ op.seq % 3 }}", parse: json, history: {key: op.seq % 3, read: value.held}}
          count: 400
          concurrency: 4
          allow_errors: true
      - {id: found, audit: {of: ops, model: register}}
      - assert: [found.valid, "ops.history.endswith('.jsonl')"]
"""
SET = """
    steps:
      - id: ops
        load: {http: "URL/write/s/${{ op.seq }}", history: {add: op.seq}, count: 100, allow_errors: true}
      - {id: there, scrape: {http: URL/members/s, parse: json}}
      - {id: found, audit: {of: ops, model: set, present: "${{ there.value }}"}}
      - assert: found.valid
"""


def run(cli, store, scenario, code=0):
    outcome = cli.run(scenario.replace("URL", store.url), code=code)
    path = outcome.folder / outcome.cell["steps"]["ops"]["history"]
    return outcome, outcome.cell["steps"]["found"], [json.loads(line) for line in path.read_text().splitlines()]


def outcomes(lines):
    return Counter((line["f"], line["type"]) for line in lines if line["type"] != "invoke")


@pytest.mark.parametrize("how", ["processes: 2", "machines: 2"])
def test_a_sound_store_is_valid_and_the_history_has_every_call_with_the_warmup(cli, store, how):
    scenario = REGISTER.replace(
        "count: 400", f"rate: 200\n          warmup: 0.5s\n          duration: 1.5s\n          {how}"
    )
    outcome, found, lines = run(cli, store, scenario)
    assert (found["ops"], found["unknown"], len(lines), store.calls) == (400, 0, 800, 400)
    assert sum(found["ok_by_f"].values()) == 400
    times, window = [line["time"] / 1e9 for line in lines], outcome.cell["steps"]["ops"]["window"]
    assert times == sorted(times)
    assert window["start_s"] - 0.6 < times[0] < window["end_s"] - 0.1 < times[-1] < found["started_s"]


def test_an_anomaly_is_explained_and_drawn(cli, store):
    store.fault = "reads stale"
    outcome, found, _ = run(cli, store, REGISTER.replace("concurrency: 4", "concurrency: 2"), code=1)
    anomaly = found["anomalies"][0]
    assert (found["valid"], anomaly["operations"][0]["f"]) == (False, "read")
    assert "began after" in anomaly["why"]
    assert "began after" in outcome.stdout
    assert f"read {anomaly['operations'][0]['value']}" in (outcome.folder / "plots/anomaly-1.svg").read_text()


@pytest.mark.parametrize("fault", ["errs, having written", "refuses"])
def test_an_error_that_reached_the_store_is_info_and_blames_nobody(cli, store, fault):
    store.fault = fault
    outcome, found, lines = run(cli, store, REGISTER)
    assert found["unknown"] == outcomes(lines)["write", "info"] == outcome.cell["steps"]["ops"]["errors"] > 0


def test_a_reply_that_cannot_be_read_is_a_failed_read_and_a_doubtful_cas(cli, store):
    store.fault = "garbles"
    cas = "{http: 'URL/cas/0/${{ op.seq % 2 }}/2', parse: json, "
    cas += "history: {key: 0, cas: [op.seq % 2, 2], applied: value.applied}}"
    scenario = REGISTER.replace("/${{ op.seq }}", "/${{ op.seq % 2 }}").replace("write: op.seq", "write: op.seq % 2")
    _, _, lines = run(cli, store, scenario.replace("            get:", f"            swap: {cas}\n            get:"))
    seen = outcomes(lines)
    assert all(seen[each] for each in [("read", "fail"), ("cas", "info"), ("cas", "fail"), ("cas", "ok")])
    assert not seen["read", "info"]


def test_a_read_with_no_data_is_an_error_and_a_history_of_such_reads_shows_nothing(cli, store):
    outcome, found, _ = run(cli, store, REGISTER.replace("value.held", "value.hold"), code=1)
    assert list(outcome.cell["steps"]["ops"]["error_kinds"]) == ["history"]
    assert (found["valid"], outcome.cell["checks"][0]["verdict"]) == (None, "no_data")
    assert "shows nothing" in outcome.markdown


def test_an_expect_never_changes_the_history(cli, store):
    scenario = REGISTER.replace(
        "history: {key: op.seq % 3, write", "expect: status_code == 1, history: {key: op.seq % 3, write"
    )
    _, _, lines = run(cli, store, scenario)
    assert set(outcomes(lines)) == {("write", "ok"), ("read", "ok")}


def test_a_redirected_write_is_in_doubt(cli, store):
    store.fault = "redirects"
    outcome, found, _ = run(cli, store, REGISTER)
    assert found["unknown"] == outcome.cell["steps"]["ops"]["by_status"]["307"]


def test_a_key_that_is_not_found_gets_a_warning_and_is_caught_once_that_is_an_answer(cli, store):
    store.fault = "finds nothing"
    assert "hides a key that was lost" in run(cli, store, REGISTER)[0].stdout
    store.versions.clear()
    scenario = REGISTER.replace('"URL/read/${{ op.seq % 3 }}"', '{url: "URL/read/${{ op.seq % 3 }}", ok: [2xx, 404]}')
    scenario = scenario.replace("read: value.held", "read: none if status_code == 404 else value.held")
    assert run(cli, store, scenario, code=1)[1]["valid"] is False


def test_only_what_was_never_sent_fails(cli):
    outcome = cli.run("""
        services:
          web:
            ports: [http]
            command: ${{ run.python }} -m http.server --bind 127.0.0.1 ${{ self.ports.http }}
            ready: {tcp: "${{ self.addr.http }}"}
        steps:
          - start: web
          - pause: web
          - id: ops
            background: true
            load:
              http: http://${{ services.web.addr.http }}/
              history: {add: op.seq}
              concurrency: 1
              rate: 10
              request_timeout: 0.3s
              allow_errors: true
          - sleep: 1s
          - kill: web
          - sleep: 1s
          - join: {id: ops, stop: true}
    """)
    lines = [json.loads(line) for line in (outcome.folder / outcome.cell["steps"]["ops"]["history"]).open()]
    kinds, seen = outcome.cell["steps"]["ops"]["error_kinds"], outcomes(lines)
    assert seen["add", "fail"] == kinds["connection_refused"] > 0
    assert seen["add", "info"] >= kinds["timeout"] > 0
    assert len({line["process"] for line in lines}) == seen["add", "info"] + 1


@pytest.mark.parametrize(
    ("fault", "counts"),
    [
        (None, (100, 0, 0)),
        ("drops writes", (100, 10, 0)),
        ("errs, having written", (90, 0, 10)),
        ("refuses", (90, 0, 0)),
    ],
)
def test_a_set(cli, store, fault, counts):
    store.fault = fault
    _, found, _ = run(cli, store, SET, code=fault == "drops writes")
    assert (found["acked"], found["lost"], found["unacked_present"]) == counts


def test_loads_of_setup_and_of_the_cell_are_audited_on_one_clock(cli, store):
    scenario = """
        setup:
          - sleep: 1.5s
          - {id: first, load: {http: URL/write/k/1, history: {write: 1}, count: 1}}
        steps:
          - {id: ops, load: {http: URL/read/k, parse: json, history: {read: value.held}, count: 3}}
          - {id: found, audit: {of: [ops, first], model: register}}
          - assert: found.valid
    """
    assert run(cli, store, scenario)[1]["ops"] == 4


def test_a_file_from_elsewhere(cli):
    lines = [(0, "invoke", None), ("nemesis", "info", None), (0, "ok", 7), (0, "invoke", None), (0, "ok", 8)]
    text = "\r\n".join(json.dumps({"process": p, "type": t, "f": "read", "value": v}) for p, t, v in lines)
    (cli.folder / "h.jsonl").write_bytes(b"\xef\xbb\xbf" + text.encode())
    scenario = "steps: [{id: found, audit: {file: h.jsonl, model: register, initial: unknown}}]\n"
    outcome = cli.run(scenario)
    assert outcome.cell["steps"]["found"]["valid"] is False
    assert "no check reads its `valid`" in outcome.stdout
    assert (outcome.folder / "plots/anomaly-1.svg").exists()
    cli.write("h.jsonl", text + "\n{")
    assert "h.jsonl:6" in cli.run(scenario, code=1).cell["reason"]
    (cli.folder / "h.jsonl").write_text(text, encoding="utf-16")
    assert "h.jsonl is not UTF-8" in cli.run(scenario, code=1).cell["reason"]


def test_uncertain_clocks_widen_each_operation_and_a_lost_generator_is_known(tmp_path):
    history = RecordedHistory(tmp_path / "h.jsonl", time.monotonic())
    spool = HistorySpool(history)
    spool.add(0, 0, [(0.5, 0, "invoke", "write", "0", "1"), (0.875, 0, "ok", "write", "0", "1")])
    spool.add(1, 0, [(0.75, 1, "invoke", "read", "0", "null"), (0.9375, 1, "ok", "read", "0", "1")])
    spool.add(0, 1, [(1.0, 0, "invoke", "write", "0", "2"), (1.5, 0, "ok", "write", "0", "2")])
    spool.write(10, [0.25, 0], complete=False)
    lines = [json.loads(line) for line in history.path.open()]
    assert [line["time"] / 1e9 for line in lines] == [10.25, 10.75, 10.75, 10.9375, 11.125, 11.75]
    assert len({line["process"] for line in lines}) == 3
    assert not history.complete


@pytest.mark.parametrize(
    ("history", "audit", "message"),
    [
        ("history: {write: value}", "model: register", "unknown name 'value'"),
        ("history: {cas: [1, 2]}", "model: register", "go together"),
        ("history: {write: 1, read: value}", "model: register", "write"),
        ("history: {write: 1}", "model: set", "needs `present`"),
        ("history: {write: 1}", "model: register, present: []", "takes no `present`"),
        ("seed: 1", "model: register", "is not a load with a `history`"),
    ],
)
def test_mistakes(cli, history, audit, message):
    load = f"{{id: ops, load: {{http: 'http://127.0.0.1/', count: 1, {history}}}}}"
    assert message in cli.refused(f"steps: [{load}, {{audit: {{of: ops, {audit}}}}}]")


@pytest.mark.parametrize("complete", [True, False])
@pytest.mark.parametrize(
    ("keys", "calls"),
    [({"model": "register"}, ["write", "read"]), ({"model": "set", "present": [1]}, ["add"])],
    ids=["register", "set"],
)
def test_a_history_that_lacks_a_generators_part_is_no_data(tmp_path, keys, calls, complete):
    lines = [{"process": 0, "type": kind, "f": f, "value": 1} for f in calls for kind in ("invoke", "ok")]
    history = RecordedHistory(tmp_path / "h.jsonl", 0.0, complete)
    history.path.write_text("\n".join(map(json.dumps, lines)))
    ctx = SimpleNamespace(epoch=0.0, kept={"ops": history}.get, warn=pytest.fail)
    found = asyncio.run(audit_history({"of": "ops", **keys}, tmp_path, ctx))
    assert found["valid"] is (True if complete else None)
