"""No load passes against a system that is plainly broken, and each passes against one that is not.

Every case is a scenario file of its own, which the real command runs. To add a driver, a way to break the system or a
way to run the load, add a row to DRIVERS, SABOTAGES or one of the tables after them.
"""

import itertools
import json
import re
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from string import Template
from typing import NamedTuple

import pytest

from runner.load.drivers import table
from tests.load.drivers.grpc.servers import compiled
from tests.postgres import Postgres
from tests.sabotage.registers import registers
from tests.sabotage.systems import Absent, Events, Grpc, Http, Http2, Reaction, Store, WebSocket
from tests.support import ROOT

COUNT = """
  - {id: stored, shell: 'wc -l < "$stored"'}
  - assert: {name: Nothing is lost, that: stored.stdout | int >= writes.ok > 0}
"""
AUDIT = """
  - {id: found, audit: writes}
  - assert: {name: Nothing is lost, that: found.acked > 0 and found.lost == 0}
"""


@dataclass(frozen=True)
class Driver:
    system: type
    keys: str
    read_back: str = COUNT


GRPC = "grpc: {target: '127.0.0.1:$port', call: t.Test/Echo, protoset: ../t.protoset, engine: %s}, concurrency: 2"
UPLOAD = (
    "http: {url: 'http://127.0.0.1:$port/', method: PUT, query: {n: '$${{ op.seq }}'}, auth: {bearer: a-long-token}, "
    "multipart: {f: {file: '$clients', name: '$${{ op.uuid }}'}}, keep_alive: false, ok: 2xx}, concurrency: 2"
)
PUT = "http: {url: 'http://127.0.0.1:$port/', method: PUT, body: x}"
FEED = "http: {url: 'http://127.0.0.1:$port/', events: true}"
DRIVERS = {
    "http": Driver(Http, f"{PUT}, concurrency: 2"),
    "expect": Driver(Http, f"{PUT[:-1]}, ok: [200, 500, 503]}}, expect: status_code == 200, concurrency: 2"),
    "flow": Driver(Http, f"flow: {{steps: [{{sleep: 1ms}}, {{id: put, {PUT}}}]}}, concurrency: 2"),
    "mix": Driver(Http, f"mix: {{plain: {{{PUT}}}, flow: {{flow: {{steps: [{{{PUT}}}]}}}}}}, concurrency: 2"),
    "events": Driver(Events, f"{PUT[:-1]}, events: true}}, expect: value == '200', concurrency: 2"),
    "watch": Driver(Events, f"{FEED}, watch: true, expect: value == '200', concurrency: 2"),
    "http-upload": Driver(Http, UPLOAD),
    "http2": Driver(Http2, f"{PUT[:-1]}, version: 2}}, concurrency: 2"),
    "grpc-fast": Driver(Grpc, GRPC % "fast"),
    "grpc-grpcio": Driver(Grpc, GRPC % "grpcio"),
    "grpc-streamed": Driver(Grpc, GRPC.replace("Echo", "Many") % "grpcio"),
    "websocket": Driver(WebSocket, "websocket: {url: 'ws://127.0.0.1:$port/ws', send: x}, concurrency: 2"),
    "python-async": Driver(Http, "python: {call: '$clients:write', args: {port: $port}}, concurrency: 2"),
    "python-blocking": Driver(Http, "python: {call: '$clients:blocking_write', args: {port: $port}}, concurrency: 2"),
    "s3": Driver(Http, "s3: {endpoint: 'http://127.0.0.1:$port', bucket: test, verb: put, key: k}, concurrency: 2"),
    "stream": Driver(Http, "stream: {addr: '$clients:Log?port=$port', verb: append, size: 16B, window: 2}", AUDIT),
}


@dataclass(frozen=True)
class Sabotage:
    """`react` is the Store's, or None for no system. `verdict` must match the cell's status and what it says.

    Only a system that acknowledges everything is read back: with any other, the load alone must fail the cell.
    """

    react: Callable[[bool], Reaction] | None
    verdict: str
    keys: str = "duration: 1s"
    read_back: bool = False


FAILED = r"^failed .*(operations failed|nothing was measured|aborted after|ended in a stall)"
SABOTAGES = {
    "healthy": Sabotage(lambda _: Reaction.STORE, "^passed", read_back=True),
    "never-answers": Sabotage(lambda _: Reaction.HANG, FAILED, "duration: 200ms, drain: 100ms"),
    "only-errors": Sabotage(lambda _: Reaction.REFUSE, FAILED, "duration: 200ms"),
    "dies": Sabotage(lambda in_window: Reaction.DIE if in_window else Reaction.STORE, FAILED),
    "drops": Sabotage(lambda _: Reaction.DROP, "^failed .*Nothing is lost", read_back=True),
    "never-started": Sabotage(None, r"(?i)refused|connect", "duration: 200ms"),
}
LOOPS = {"closed": "rate: 0", "open": "rate: 20"}
# Each stands in place of a loop and of the sabotage's own keys.
PACINGS = {
    "rate-stages": "stages: [{rate: {from: 0, to: 60}, duration: 800ms}, {rate: 0, duration: 200ms}]",
    "worker-stages": "stages: [{concurrency: {from: 1, to: 2}, duration: 800ms}, {concurrency: 0, duration: 200ms}]",
    "poisson": "rate: 30, duration: 1s, arrivals: poisson",
    "share": "rate: 30, duration: 1s, allow_errors: 10%",
    "abort": "rate: 30, duration: 2s, allow_errors: true, abort: {if: errors > 0.2 * ops, over: 1s}",
}
WARMUPS_S = {"cold": 0, "warm": 0.15}
PLACES = {"foreground": "background: false", "background": "background: true"}


class Case(NamedTuple):
    driver: str
    sabotage: str
    loop: str
    warmup: str
    place: str
    machines: int = 1

    @property
    def name(self):
        return "_".join(map(str, self))


QUICK = [
    Case("http", "never-answers", "closed", "warm", "foreground"),
    Case("http", "healthy", "closed", "warm", "background"),
    Case("grpc-fast", "dies", "open", "cold", "background"),
    Case("python-async", "never-started", "open", "warm", "foreground"),
    Case("python-blocking", "never-answers", "closed", "warm", "background"),
    Case("s3", "only-errors", "closed", "cold", "foreground"),
    Case("stream", "drops", "open", "warm", "background"),
]


def crossed(driver):
    """Each sabotage in each way to run a load. The places take turns, because every case starts a process."""
    cases, places = [], list(PLACES)
    for sabotage, (i, loop), (j, warmup) in itertools.product(SABOTAGES, enumerate(LOOPS), enumerate(WARMUPS_S)):
        if loop == "closed" or "watch: true" not in DRIVERS[driver].keys:  # a watch has no rate
            cases.append(Case(driver, sabotage, loop, warmup, places[(i + j) % len(places)]))
    return cases


def sampled(driver):
    """Each sabotage once, in the loops by turns."""
    turns = zip(SABOTAGES, itertools.cycle(LOOPS))
    return [Case(driver, sabotage, loop, "warm", "foreground") for sabotage, loop in turns]


def paced(pacing):
    return [Case("http", sabotage, pacing, "warm", "foreground") for sabotage in SABOTAGES]


def paced_on_a_cluster(sabotage):
    return [Case("http", sabotage, pacing, "warm", "foreground", machines=2) for pacing in PACINGS]


def slow(name, cases):
    return pytest.param(cases, id=name, marks=pytest.mark.slow)


SAMPLED = ("websocket", "grpc-streamed")
TABLE = [
    pytest.param(QUICK, id="quick"),
    *(slow(driver, sampled(driver) if driver in SAMPLED else crossed(driver)) for driver in DRIVERS),
    slow("cluster", [Case("http", sabotage, "closed", "warm", "background", machines=2) for sabotage in SABOTAGES]),
    *(slow(pacing, paced(pacing)) for pacing in PACINGS),
    slow("paced-cluster", [case for each in ("healthy", "only-errors") for case in paced_on_a_cluster(each)]),
]
CASES_PER_RUNNER = 8  # a case mostly waits, so several runners work side by side


@pytest.mark.parametrize("cases", TABLE)
def test_only_a_healthy_system_passes(cli, cases):
    compiled(cli.folder)
    runners = range(len(cases) // CASES_PER_RUNNER + 1)
    with ExitStack() as stack:
        for runner, case in zip(itertools.cycle(runners), cases):
            stored = cli.folder / f"{case.name}.stored"
            system = stack.enter_context(closing(start_system(case, stored)))
            cli.write(f"cases-{runner}/{case.name}.yaml", scenario(case, system.port, stored))
        processes = [cli.start("run", f"cases-{runner}", "--out", f"out-{runner}") for runner in runners]
        for process in processes:
            stack.callback(process.kill)
        outcomes = [cli.finish(process) for process in processes]

    verdicts = dict(map(verdict_in, cli.folder.glob("out-*/*/results.json")))
    assert set(verdicts) == {case.name for case in cases}, [outcome.stderr for outcome in outcomes]
    assert {case.name: verdicts[case.name] for case in cases if not is_right(case, verdicts[case.name])} == {}
    assert all(outcome.code in (1, 3) for outcome in outcomes)


def test_every_driver_is_in_the_table():
    in_the_table = {driver.keys.partition(":")[0] for driver in DRIVERS.values()}
    assert in_the_table | {"sql"} == set(table.DRIVERS.own)


# `sql` needs a real server, so a trigger on each insert does the sabotage.
TRIGGERS = {
    "healthy": "return new",
    "never-answers": "perform pg_sleep(5); return new",
    "only-errors": "raise 'refused'",
    "dies": "perform pg_terminate_backend(pg_backend_pid()); perform pg_sleep(5); return new",
    "drops": "return null",
}
SQL = """
steps:
  - id: writes
    load: {sql: {url: "$url", query: insert into $table values (1)}, concurrency: 1, $keys, $loop}
  - {id: stored, scrape: {sql: {url: "$url", query: select count(*) from $table}}}
  - assert: {name: Nothing is lost, that: "stored.value[0].count >= writes.ok"}
"""


@pytest.mark.slow
@pytest.mark.parametrize("loop", LOOPS)
def test_only_a_healthy_database_passes(cli, loop):
    with closing(Postgres()) as server:
        for sabotage, body in TRIGGERS.items():
            name = sabotage.replace("-", "_")
            server.ask(
                f"create table {name} (n int);"
                f"create function {name}() returns trigger language plpgsql as $$ begin {body}; end $$;"
                f"create trigger sabotage before insert on {name} for each row execute function {name}()"
            )
            keys = {"url": server.url, "table": name, "keys": SABOTAGES[sabotage].keys, "loop": LOOPS[loop]}
            outcome = cli.run(Template(SQL).substitute(keys), code=0 if sabotage == "healthy" else 1)
            assert re.search(SABOTAGES[sabotage].verdict, verdict_in(outcome.folder / "results.json")[1]), sabotage


# With `allow_errors`, the load itself passes. Each check on a part of its result must then notice by itself.
PARTS = {
    "by-name": "writes.by_name.write.errors == 0 and writes.by_name.write.latency_ms.p95 < 5000",
    "by-stage": "writes.by_stage.late.latency_ms.p95 < 5000",
    "measures": "writes.measures.written.count == writes.ops",
    "windows": "writes | windows('1s') | all(it.latency_ms.p9999 < 5000)",
    "between": "(writes | between(writes.window.start_s + 1, writes.window.end_s)).latency_ms.p05 < 5000",
}


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["concurrency: 2", "rate: 20"])
@pytest.mark.parametrize(
    ("reaction", "noticed_by"),
    [(Reaction.STORE, set()), (Reaction.HANG, set(PARTS)), (Reaction.REFUSE, {"by-name", "measures"})],
    ids=["healthy", "stalls", "refuses"],
)
def test_a_part_of_the_result_passes_only_for_a_system_that_stays_healthy(cli, loop, reaction, noticed_by):
    store = Store(cli.folder / "stored", lambda broken: reaction if broken else Reaction.STORE, 0.3)
    with closing(Http(store)) as system:
        call = {"call": f"{ROOT}/tests/sabotage/clients.py:timed_write", "args": {"port": system.port}}
        stages = f"[{{{loop}, duration: 1s}}, {{name: late, {loop}, duration: 1s}}]"
        keys = f"stages: {stages}, drain: 500ms, allow_errors: true, allow_saturated: true"
        outcome = cli.run(
            f"""
            steps:
              - {{id: writes, load: {{python: {json.dumps(call)}, {keys}}}}}
              - assert: {json.dumps([{"name": name, "that": that} for name, that in PARTS.items()])}
            """,
            code=1 if noticed_by else 0,
        )
    assert {check["name"] for check in outcome.cell["checks"] if check["verdict"] != "pass"} == noticed_by


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["concurrency: 2", "rate: 400, allow_saturated: true"])
@pytest.mark.parametrize(
    ("fault", "noticed_by"), [(None, set()), ("reads stale", {"register"}), ("drops writes", {"register", "set"})]
)
def test_a_history_is_valid_only_for_a_store_that_does_not_lie(cli, loop, fault, noticed_by):
    scenario = """
        steps:
          - id: ops
            load:
              flow:
                steps:
                  - {http: "URL/write/${{ op.worker }}/${{ op.seq }}", history: {key: op.worker, write: op.seq}}
                  - {http: "URL/read/${{ op.worker }}", parse: json, history: {key: op.worker, read: value.held}}
                  - {http: URL/members/none}
              <<: {count: 200, LOOP}
          - {id: adds, load: {http: "URL/write/s/${{ op.seq }}", history: {add: op.seq}, count: 50, LOOP}}
          - {id: there, scrape: {http: URL/members/s, parse: json}}
          - {id: register, audit: {of: ops, model: register}}
          - {id: set, audit: {of: adds, model: set, present: "${{ there.value }}"}}
          - assert: [{name: register, that: register.valid}, {name: set, that: set.valid}]
    """
    with registers(fault) as store:
        outcome = cli.run(scenario.replace("URL", store.url).replace("LOOP", loop), code=1 if fault else 0)
    assert {check["name"] for check in outcome.cell["checks"] if check["verdict"] == "fail"} == noticed_by


def start_system(case, stored):
    react = SABOTAGES[case.sabotage].react
    return DRIVERS[case.driver].system(Store(stored, react, WARMUPS_S[case.warmup])) if react else Absent()


def scenario(case, port, stored):
    driver, sabotage = DRIVERS[case.driver], SABOTAGES[case.sabotage]
    if case.loop in PACINGS:
        own = driver.keys.removesuffix(", concurrency: 2") if case.loop == "worker-stages" else driver.keys
        keys = [own, PACINGS[case.loop], "drain: 500ms"]
    else:
        keys = [driver.keys, sabotage.keys, LOOPS[case.loop]]
    keys.append(f"warmup: {WARMUPS_S[case.warmup]}s")
    if case.machines > 1:
        keys.append(f"machines: {case.machines}")
    text = f"steps:\n  - id: writes\n    {PLACES[case.place]}\n    load: {{{', '.join(keys)}}}\n"
    if sabotage.read_back:
        if case.place == "background":
            text += "  - join: writes\n"
        text += driver.read_back
    return Template(text).substitute(port=port, stored=stored, clients=ROOT / "tests/sabotage/clients.py")


def verdict_in(path):
    """A scenario's name, and in one text its status and why."""
    results = json.loads(path.read_text())
    (cell,) = results["cells"]
    failed = [check["name"] for check in cell["checks"] if check["verdict"] == "fail"]
    return path.parent.name, " ".join([results["status"], cell["reason"] or "", *failed])


def is_right(case, verdict):
    passed = verdict.startswith("passed")
    return passed == (case.sabotage == "healthy") and re.search(SABOTAGES[case.sabotage].verdict, verdict)
