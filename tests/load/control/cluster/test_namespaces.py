"""Loads over workers on other hosts. What the target saw is the judge."""

import re
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter

import pytest

from runner.load.control.cluster.certificate import Certificate
from tests.load.control.cluster.network import HostCli, end
from tests.support import ROOT, alive, eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def deployment(deploy):
    return deploy("tls")


@pytest.fixture
def site(deployment):
    deployment.restore()
    return deployment


@pytest.fixture
def cli(tmp_path, site):
    return HostCli(tmp_path, site.runner)


def test_the_server_counts_what_each_machine_reports(cli, site):
    run = cli.run(site.witness.scenario("3s", rate=333, processes=2), "--cluster", site.url)
    hits, requests = run.cell["steps"]["hits"], site.witness.requests()
    assert hits["ops"] == hits["ok"] == len(requests) == len({request.path for request in requests}) == 999
    assert {row["host"]: row["ops"] for row in hits["machines"]} == Counter(request.client for request in requests)
    assert [row["name"] for row in hits["machines"]] == ["one", "two"]
    assert [row["ok"] for row in run.rows(hits["timeline"])] == pytest.approx([333] * 3, abs=100)
    assert "without TLS" not in run.stderr and "share cores" not in run.stderr


def test_the_ladder_runs_over_two_workers(cli, site):
    addr = f"{site.server.address}:7780"
    site.server.start("star", sys.executable, ROOT / "scenarios/nova/standin/star.py", "--listen", addr)
    eventually(lambda: any(each.endswith(":7780") for each in site.server.listening()))
    flags = ("-addr", addr, "-machines", 2, "-duration", "1s", "-warmup", "200ms", "-records", 2000)
    steps = cli.run("nova/ladder", "--cluster", site.url, "--", *flags, "-p99-ms=9999", "-lag-ms=9999").cell["steps"]
    assert [(row["name"], row["ops"]) for row in steps["fixed"]["machines"]] == [("one", 200), ("two", 200)]
    assert steps["populate"]["records"] == 2000


def test_a_driver_and_its_data_travel_and_histograms_are_merged(cli, site):
    """One machine is slow. The mean of the two medians would be 150 ms, and that of the two p90s too."""
    cli.write("rows.csv", "word\ncafé\nthé\n")
    cli.write(
        "driver.py",
        f"""
        import asyncio, subprocess

        SLOW = b"{site.two.address}/" in subprocess.check_output(["ip", "address"])

        async def call(op):
            assert op.row["word"] in ("café", "thé")
            await asyncio.sleep(0.3 if SLOW else 0.001)
        """,
    )
    load = "{python: 'driver.py:call', data: rows.csv, duration: 3s, concurrency: 2, machines: 2}"
    hits = cli.run(f"steps:\n  - {{id: hits, load: {load}}}\n", "--cluster", site.url).cell["steps"]["hits"]
    fast, slow = hits["machines"]
    assert hits["ok"] == fast["ops"] + slow["ops"] and 5 <= slow["ops"] <= 11
    assert hits["latency_ms"]["p50"] < 100 and slow["latency_ms"]["p50"] > 290
    assert hits["latency_ms"]["max"] == max(row["latency_ms"]["max"] for row in (fast, slow))


def test_a_skewed_clock_is_measured_and_corrected_for(cli, site):
    """A time namespace moves the monotonic clock. It cannot move the wall clock, so Python's is moved instead."""
    moved = "import time\nreal = time.time\ntime.time = lambda: real() - 90\n"
    env = {"PYTHONPATH": str(cli.write("skew/sitecustomize.py", moved).parent)}
    site.kill_worker("two")
    site.start_worker("skewed", site.two, prefix=["unshare", "--time", "--monotonic", "5000", "--fork"], env=env)
    hits = cli.run(site.witness.scenario("4s"), "--cluster", site.url).cell["steps"]["hits"]
    for row, offset_ms in zip(hits["machines"], (0, -90_000), strict=True):
        assert 0 < row["clock_uncertainty_ms"] < 250
        assert row["clock_offset_ms"] == pytest.approx(offset_ms, abs=row["clock_uncertainty_ms"] + 20)
    true, skewed = (site.witness.requests(host.address) for host in (site.one, site.two))
    assert hits["ok"] == len(true) + len(skewed) == 404
    assert statistics.median(b.at - a.at for a, b in zip(true, skewed, strict=True)) == pytest.approx(0, abs=0.25)


def test_a_fault_is_seen_on_the_cells_timeline(cli, site):
    address = f"{site.runner.address}:8000"
    run = cli.run(
        f"""
        services:
          web:
            command: ${{{{ run.python }}}} -m http.server --bind {site.runner.address} 8000
            ready: {{tcp: "{address}"}}
        steps:
          - start: web
          - id: hits
            background: true
            load: {{http: "http://{address}/", rate: 40, machines: 2, concurrency: 4}}
          - sleep: 2s
          - pause: web
          - sleep: 2s
          - unpause: web
          - sleep: 3s
          - join: {{id: hits, stop: true}}
        """,
        "--cluster",
        site.url,
    )
    hits = run.cell["steps"]["hits"]
    (fault,) = hits["faults"]
    assert fault["in_window"] and fault["recovered"] and 1.8 < fault["outage_s"] < 3.5
    assert fault["at_s"] - hits["window"]["start_s"] == pytest.approx(2.4, abs=0.6)


def lose(cli, site, harm):
    """The cell that `harm` made INVALID within 10 s."""
    process = site.witness.under_load(cli, "--cluster", site.url, more="  - {shell: touch noticed, always: true}\n")
    harm()
    harmed = time.time()
    run = cli.finish(process, "out", 1)
    assert run.cell["status"] == "invalid"
    assert (cli.folder / "noticed").stat().st_mtime - harmed < 10
    hits = run.cell["steps"]["hits"]
    assert 200 <= hits["ops"] <= len(site.witness.requests())
    assert sum(row["ok"] for row in run.rows(hits["timeline"])) == hits["ok"]
    return run.cell, harmed


def test_a_killed_worker(cli, site):
    generators = []

    def kill():
        generators.extend(site.generators("two"))
        site.kill_worker("two")

    cell, _ = lose(cli, site, kill)
    assert f"the machine two ({site.two.address}) was lost" in cell["reason"]
    assert [row["lost"] for row in cell["steps"]["hits"]["machines"]] == [False, True]
    assert generators and not any(alive(generator.pid) for generator in generators)


def test_a_killed_generator(cli, site):
    cell, _ = lose(cli, site, lambda: site.generators("one")[0].kill())
    assert "a generator on one" in cell["reason"] and "signal 9" in cell["reason"]


def test_a_silent_link_to_a_worker_that_still_reaches_the_target(cli, site):
    cell, cut = lose(cli, site, lambda: [host.isolate("on") for host in (site.scheduler, site.two)])
    assert f"two ({site.two.address}) was lost: nothing has come from it" in cell["reason"]
    assert site.witness.last_request_at(site.two.address) - cut < 5


def test_a_silent_link_between_the_runner_and_the_scheduler(cli, site):
    cell, cut = lose(cli, site, lambda: [host.isolate("on") for host in (site.scheduler, site.runner)])
    assert f"nothing has come from the scheduler at {site.address}" in cell["reason"]
    assert site.witness.last_request_at() - cut < 5


def test_a_killed_scheduler(cli, site):
    cell, killed = lose(cli, site, lambda: end(site.scheduler_process))
    assert f"the scheduler at {site.address}" in cell["reason"]
    assert site.witness.last_request_at() - killed < 5


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)], ids=["ctrl-c", "death"])
def test_the_runners_end_stops_the_load_within_five_seconds(cli, site, number, code):
    process = site.witness.under_load(cli, "--cluster", site.url)
    process.send_signal(number)
    signalled = time.time()
    run = cli.finish(process, "out", code)
    assert site.witness.last_request_at() - signalled < 5
    eventually(lambda: not site.generators("one") and not site.generators("two"))
    if number == signal.SIGINT:
        assert run.cell["steps"]["hits"]["ops"] == len(site.witness.requests())


def test_too_few_workers(cli, site):
    run = cli.run(site.witness.scenario(machines=3), "--cluster", f"{site.url}&wait=1s", code=3)
    assert "`machines` is 3" in run.stderr and "has 2 usable workers" in run.stderr
    assert not site.witness.requests()


def test_another_version_of_the_runner(cli, site):
    cli.write("old/runner-0.0.1.dist-info/METADATA", "Metadata-Version: 2.1\nName: runner\nVersion: 0.0.1\n")
    site.start_worker("old", site.two, env={"PYTHONPATH": str(cli.folder / "old")})
    run = cli.run(site.witness.scenario(machines=3), "--cluster", site.url, code=3)
    assert "has runner 0.0.1" in run.stderr and site.two.address in run.stderr
    assert not site.witness.requests()


def test_a_loopback_target(cli, site):
    run = cli.run(site.witness.scenario(url="http://127.0.0.1:8080"), "--cluster", site.url, code=3)
    assert "means that machine itself and not the runner's" in run.stderr


def test_a_target_that_the_workers_cannot_connect_to(cli, site):
    run = cli.run(site.witness.scenario(url=f"http://{site.server.address}:9"), "--cluster", site.url, code=3)
    assert re.search(r"on (one|two) \(10\..*refused", run.cell["reason"])


def test_the_certificate_of_another_cluster(cli, site):
    Certificate.make().write(cli.folder)
    url = f"{site.address}?ca={site.folder}/tls.crt&cert=tls.crt&key=tls.key"
    run = cli.run(site.witness.scenario(), "--cluster", url, code=3)
    assert "accept the certificate" in run.stderr


def test_a_cluster_without_tls_works_with_a_warning(deploy, tmp_path):
    site = deploy("tcp")
    site.restore()
    run = HostCli(tmp_path, site.runner).run(site.witness.scenario("1s"), "--cluster", site.url)
    assert run.cell["steps"]["hits"]["ok"] == 101
    assert "without TLS" in run.stderr and "without TLS" in run.markdown


def test_the_runners_own_scheduler_refuses_a_client_without_the_runs_certificate(site, tmp_path):
    """As for Kubernetes, it listens beyond loopback. So does a worker with the arguments that a pod gets."""
    script = ROOT / "tests/load/control/cluster/own_cluster.py"
    process = site.runner.start(
        "own", sys.executable, script, site.runner.address, tmp_path, env={"TMPDIR": str(tmp_path)}
    )
    try:
        eventually((tmp_path / "ready").exists)
        exposed = [address for address in site.runner.listening() if not address.startswith("127.0.0.1:")]
        assert len(exposed) == 2
        (other := tmp_path / "other").mkdir()
        Certificate.make().write(other)
        for address in exposed:
            knock = [*site.server.enter, sys.executable, script.with_name("knock.py"), address, tmp_path, other]
            answers = subprocess.check_output(knock, text=True).split()
            assert answers == ["no-tls:refused", "no-certificate:refused", "another:refused", "the-runs:answered"]
    finally:
        end(process)
