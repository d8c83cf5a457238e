import json
import re
import socket
from collections import Counter
from itertools import pairwise

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from runner.cli.metrics import without_passes
from runner.cli.metrics_server import SCRAPER_HEADER
from runner.load.control.counts import BOUNDS_S, Latencies
from runner.load.histogram import Histogram
from tests.servers import OK
from tests.support import eventually, need_own_networks

BROKEN = b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"
ODD = 'a"b\\c\nd'


def scrape(url, headers=None):
    text = httpx.get(url, headers=headers, trust_env=False, timeout=60).text
    assert "hunter2" not in text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    found = {(each.name, frozenset(each.labels.items())): each.value for each in samples}
    assert len(found) == len(samples)
    return found


def total(samples, name, **labels):
    found = [value for (each, its), value in samples.items() if each == f"runner_{name}" and labels.items() <= its]
    return sum(found) if found else None


def watch(cli, *arguments, code):
    """Every scrape of a run, as by a Prometheus, down to the one that it waits for."""
    with (cli.folder / "stderr").open("w") as stderr:
        process = cli.start("run", *arguments, "--out", "out", "--json", "--metrics", "127.0.0.1:0", stderr=stderr)
    try:
        said = eventually((cli.folder / "stderr").read_text)
        found = re.search(r"http://\S+/metrics", said)
        assert found, said
        url = found[0]
        scrapes = [scrape(url, {SCRAPER_HEADER: "10"})]

        def is_waiting():
            scrapes.append(scrape(url))
            return "Waiting up to" in (cli.folder / "stderr").read_text()

        eventually(is_waiting)
        scrapes.append(scrape(url, {SCRAPER_HEADER: "10"}))
        return scrapes, json.loads(cli.finish(process, code=code).stdout)
    finally:
        process.kill()


def test_buckets_count_what_is_at_most_their_bound():
    times, histogram = [0, 0.001, 0.00101, 0.3, 0.3, 45], Histogram()
    assert Latencies.of(histogram) == Latencies()
    histogram.record(np.array(times))
    assert Latencies.of(histogram).up_to == tuple(sum(each <= bound for each in times) for bound in BOUNDS_S)


def test_the_passes_of_a_loop_share_a_name():
    assert without_passes("loop.0.put") == without_passes("loop.12.put") == "loop.put"
    assert without_passes("for_each-1.0.load-2") == without_passes("for_each-1.1.load-3")
    assert without_passes("load-2") != without_passes("load-3")


@pytest.mark.slow
def test_an_address_that_cannot_be_served_is_refused_before_the_run(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        in_use = f"127.0.0.1:{taken.getsockname()[1]}"
        for address, why in {in_use: "in use", "9464": "HOST:PORT", "127.0.0.1:65536": "HOST:PORT"}.items():
            done = cli.run("steps: [{run: touch ran}]\n", "--metrics", address, code=2)
            assert why in done.stderr
    assert [path.name for path in cli.folder.iterdir()] == ["scenario.yaml"]


@pytest.mark.slow
def test_a_run_that_no_prometheus_scraped_does_not_wait(cli):
    assert "Waiting" not in cli.run("steps: [{run: 'true'}]\n", "--metrics", "127.0.0.1:0").stderr


@pytest.mark.slow
def test_the_figures_rise_while_scenarios_run_and_end_as_their_results(cli, serve):
    async def one_in_five(seen, writer):
        return OK if seen.number % 5 else BROKEN

    url = serve(one_in_five).url
    one = f"""
        params: {{token: {{default: hunter2-token, secret: true}}}}
        matrix: {{text: [{json.dumps(ODD)}, "${{{{ params.token }}}}"]}}
        repetitions: 2
        steps:
          - {{id: reads, load: {{http: "{url}", count: 20, warmup: 50ms, concurrency: 2, allow_errors: true}}}}
          - {{run: "true", fault: {{kind: unplug, target: "${{{{ params.token }}}}"}}}}
          - assert: reads.ok > 0
          - record: {{n: "${{{{ reads.ops }}}}"}}
        report: {{assert: ["1 < 2"]}}
    """
    cli.write("both/one.yaml", one)
    cli.write("both/kinds.py", "def call(op):\n    raise type('hunter2-kind', (Exception,), {})()\n")
    two = f"""
        params: {{token: {{default: hunter2-kind, secret: true}}}}
        steps:
          - id: long
            load: {{http: "{url}", rate: 50, duration: 2s, processes: 2, allow_errors: true, allow_saturated: true}}
          - {{id: hidden, secret: true, load: {{http: "{url}", count: 5, allow_errors: true}}}}
          - {{id: own, load: {{python: "kinds.py:call", count: 3, allow_errors: true}}}}
          - assert: long.errors == 0
    """
    cli.write("both/two.yaml", two)
    scrapes, printed = watch(cli, "both", code=1)
    for before, now in pairwise(scrapes):
        assert all(now[key] >= value for key, value in before.items() if key[0] != "runner_running")
    assert any(0 < (total(each, "load_operations_total", load="long") or 0) < 100 for each in scrapes)
    assert any(total(each, "running", scenario="two") for each in scrapes)
    last = scrapes[-1]
    for run in printed["runs"]:
        of = {"scenario": run["scenario"]}
        loads = [step for cell in run["cells"] for step in cell["steps"].values() if "ops" in step]
        assert total(last, "load_operations_total", **of) == sum(load["ops"] for load in loads) > 0
        assert total(last, "load_payload_bytes_total", **of) == sum(load["bytes"] for load in loads)
        for kind, count in sum((Counter(load["error_kinds"]) for load in loads), Counter()).items():
            assert total(last, "load_errors_total", kind=kind, **of) == count
        ok = total(last, "load_latency_seconds_bucket", outcome="ok", le="+Inf", **of)
        assert ok == sum(load["ok"] for load in loads)
        spent_ms = sum(load["ok"] * load["ok_latency_ms"]["mean"] for load in loads if load["ok"])
        assert total(last, "load_latency_seconds_sum", outcome="ok", **of) == pytest.approx(spent_ms / 1000, rel=1e-3)
        assert total(last, "cells_total", **of) == total(last, "cells_planned", **of) == len(run["cells"])
    odd = [cell["steps"]["reads"]["ops"] for cell in printed["runs"][0]["cells"] if cell["matrix"]["text"] == ODD]
    assert total(last, "load_operations_total", row=f"text={ODD}") == sum(odd)
    assert total(last, "load_errors_total", load="own") == 3
    assert total(last, "load_operations_total", load="hidden") is None
    assert total(last, "faults_total", scenario="one", kind="unplug") == 4
    assert total(last, "cells_total", status="failed") == total(last, "checks_total", verdict="fail") == 1
    assert total(last, "checks_total", verdict="pass") == 4 + 2
    assert total(last, "running") == 0


@pytest.mark.slow
def test_a_run_in_its_own_network_is_served_on_the_machines(cli):
    need_own_networks()
    scenario = """
        services:
          web:
            network: own
            ports: [main]
            command: ${{ run.python }} -m http.server ${{ self.ports.main }} --bind ${{ self.host }}
            ready: {http: "http://${{ self.addr.main }}/"}
        steps:
          - start: web
          - {id: reads, load: {http: "http://${{ services.web.addr.main }}/", count: 10, concurrency: 1}}
          - kill: web
          - restart: web
    """
    scrapes, _ = watch(cli, cli.write("own.yaml", scenario), code=0)
    assert total(scrapes[-1], "load_operations_total", load="reads") == 10
    assert total(scrapes[-1], "faults_total", kind="kill") == total(scrapes[-1], "repairs_total") == 1
