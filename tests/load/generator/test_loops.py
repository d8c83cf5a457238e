"""What is counted and timed. The bounds hold however slow the machine is, or allow it seconds."""

import asyncio
import json
import time

import psutil
import pytest

from tests.certificates import write_certificates
from tests.servers import OK, after, queueing
from tests.support import eventually


@pytest.mark.parametrize(("processes", "delays"), [(1, ()), (3, ()), (4, (0, 0, 0.7))])
def test_the_server_sees_exactly_the_schedule_in_one_window(rig, serve, processes, delays):
    server = serve()
    result = rig(http=server.url + "/${{ op.seq }}", rate=40, duration="1s", processes=processes, delays=delays)
    assert result["ok"] == len({seen.target for seen in server.seen}) == len(server.seen) == 40
    assert min(seen.at for seen in server.seen) >= rig.ctx.epoch + result["window"]["start_s"]
    assert result["duration_s"] == 1


def test_the_warmup_flows_and_does_not_count(rig, serve):
    server = serve()
    assert (rig(http=server.url, rate=100, warmup="300ms", duration="500ms")["ops"], len(server.seen)) == (50, 80)


def test_a_ramp_and_a_count(rig, serve):
    server = serve()
    assert rig(http=server.url, rate={"from": 0, "to": 200}, duration="1s")["ops"] == len(server.seen) == 100
    assert rig(http=server.url, count=77, processes=2)["ops"] == len(server.seen) - 100 == 77


def test_a_stall_is_in_the_latency_of_all_that_fell_due_in_it(rig, serve):
    async def answer(seen, writer):
        await asyncio.sleep(2 if seen.number == 100 else 0)
        return OK

    result = rig(http=serve(answer).url, rate=100, duration="10s", concurrency=1)
    assert result["ops"] == 1000
    assert 1900 <= result["latency_ms"]["p99"] < 2900
    assert 990 <= result["latency_ms"]["p90"] < 1990
    assert result["service_time_ms"]["p90"] < 500
    assert result["longest_gap_s"] >= 2


def test_an_offered_rate_is_not_shown_as_achieved(rig, serve):
    result = rig(http=serve(queueing(0.01)).url, rate=1000, duration="2s", drain="200ms", concurrency=8)
    assert result["ops"] == 2000
    assert 0 < result["ops_per_s"] <= 100
    assert result["error_kinds"]["unsent"] > 1500
    assert result["generator"]["concurrency_limited"]
    assert rig.ctx.failures


def test_calls_in_flight_are_drained(rig, serve):
    result = rig(http=serve(after(0.5)).url, rate=20, duration="1s")
    assert (result["ok"], result["errors"]) == (20, 0)
    assert result["ended_in_window"]["ok"] == result["ops_per_s"] <= 10


def test_the_drain_is_bounded(rig, serve):
    result = rig(http=serve(None).url, rate=10, duration="500ms", drain="200ms")
    assert (result["error_kinds"], result["latency_ms"]["p99"]) == ({"abandoned": 5}, None)


def test_timeouts_are_in_the_percentiles(rig, serve):
    async def answer(seen, writer):
        return OK if int(seen.target[1:]) % 20 else None

    result = rig(http=serve(answer).url + "/${{ op.seq }}", rate=200, duration="1s", request_timeout="2s")
    assert result["error_kinds"] == {"timeout": 10}
    assert result["ok_latency_ms"]["p99"] < 2000 <= result["latency_ms"]["p99"]


def test_a_closed_loop_does_not_spin_on_a_server_that_is_down(rig, serve):
    server, down_s = serve(), []

    async def outage(ctx):
        await asyncio.sleep(0.2)
        start = time.monotonic()
        ctx.fault("kill", "server")
        await asyncio.to_thread(server.stop)
        await asyncio.sleep(0.5)
        await asyncio.to_thread(server.start)
        before = len(server.seen)
        await asyncio.to_thread(eventually, lambda: len(server.seen) > before + 20)
        down_s.append(time.monotonic() - start)
        ctx.stopping.set()

    result = rig(http=server.url, concurrency=2, during=outage)
    (fault,) = result["faults"]
    assert 0 < result["errors"] == fault["errors"] <= 2 * (down_s[0] / 0.009 + 2)
    assert 0.45 <= fault["outage_s"] <= result["longest_gap_s"]
    assert fault["recovered"]


def test_a_reply_that_was_in_flight_at_a_fault_is_no_recovery(rig, serve):
    async def answer(seen, writer):
        while seen.number == 5 and not rig.ctx.faults:
            await asyncio.sleep(0.01)
        return OK if seen.number <= 5 else None

    server = serve(answer)

    async def kill(ctx):
        await asyncio.to_thread(eventually, lambda: len(server.seen) == 6)
        ctx.fault("kill", "db", "web")
        await asyncio.to_thread(eventually, lambda: len(server.seen) == 7)
        ctx.stopping.set()

    result = rig(http=server.url, concurrency=1, drain="0s", during=kill)
    assert result["ok"] == 6
    assert [(row["targets"], row["recovered"]) for row in result["faults"]] == [(["db", "web"], False)]


def test_requests_are_made_from_data_and_text_stays_text(rig, serve, tmp_path):
    (tmp_path / "rows.csv").write_text('name;n\r\n"Zoë ""&"" co";1\r\n\r\nb;2\r\n', encoding="utf-8-sig")
    server = serve()
    request = {
        "url": server.url + "/u?name=${{ op.row.name }}",
        "headers": {"X-N": "${{ op.row.n }}"},
        "json": {"name": "${{ op.row.name }}", "n": "${{ op.row.n * 2 }}"},
    }
    rig(http=request, data="rows.csv", count=3, concurrency=1)
    assert [json.loads(seen.body) for seen in server.seen[1:]] == [
        {"name": "b", "n": 4},
        {"name": 'Zoë "&" co', "n": 2},
    ]
    first = server.seen[0]
    assert (first.method, first.target, first.headers["x-n"]) == ("POST", "/u?name=Zo%C3%AB%20%22%26%22%20co", "1")


def test_tls_with_a_private_authority_in_a_load_and_a_probe(cli, serve):
    url = serve(ssl=write_certificates(cli.folder)).url
    cli.run(f"""
        steps:
          - {{id: a, load: {{http: &https {{url: "{url}", tls: {{ca: ca.pem}}}}, count: 5}}}}
          - {{id: b, request: {{http: *https}}}}
          - assert: a.ok == 5 and b.value == 'ok'
    """)
    assert "certificate" in cli.run(f"steps:\n- load: {{http: '{url}', count: 1}}", code=3).results["reason"]


def test_a_threshold_does_not_pass_on_no_success(cli, serve):
    url = serve(b"HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n").url
    scenario = (
        f"steps:\n- {{id: a, load: {{http: '{url}', count: 9, allow_errors: true}}}}\n- assert: a.latency_ms.p99 < 100"
    )
    outcome = cli.run(scenario, code=1)
    assert outcome.cell["checks"][0]["verdict"] == "no_data"
    assert "100%" in outcome.markdown


def test_a_lost_generator_makes_the_cell_invalid(cli, serve):
    server = serve()
    cli.write("s.yaml", f"steps: [load: {{http: '{server.url}', rate: 50, duration: 10m, processes: 2}}]")
    process = cli.start("run", "s.yaml", "--out", "out")
    eventually(lambda: server.seen)
    children = psutil.Process(process.pid).children(recursive=True)
    next(child for child in children if "runner.load.generator.main" in child.cmdline() and not child.children()).kill()
    assert cli.finish(process, "out", code=1).cell["status"] == "invalid"


@pytest.mark.slow
def test_a_search_finds_a_known_capacity(rig, serve):
    search = {"from": 25, "to": 1000, "while": "latency_ms.p90 < 250 and errors == 0", "settle": "0s"}
    result = rig(http=serve(queueing(0.01)).url, search=search, duration="1s")
    # In a trial of 1 s, the queue reaches the bound at 127/s.
    assert 90 <= result["max_rate"] <= 128
    assert [(trial["rate"], trial["held"]) for trial in result["trials"][-1:]] == [(result["max_rate"], True)]
    assert result["trials"][-1]["confirming"]


def test_a_search_says_when_it_reached_its_bound_or_found_nothing(rig, serve):
    search = {"from": 10, "to": 15, "while": "errors == 0", "settle": "0s"}
    result = rig(http=serve().url, search=search, duration="200ms")
    assert (result["max_rate"], result["limited_by"]) == (15, "to")
    assert rig(http=serve().url, search=search | {"while": "ok == 0"}, duration="200ms")["max_rate"] is None
    assert "lowest rate" in rig.ctx.failures[0]
