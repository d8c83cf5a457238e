"""Generators that are forked from the run's server: what they share, and what is left of them."""

import json
import os

import psutil
import pytest

import runner
from tests import buckets
from tests.process.test_fork_server import LINUX
from tests.support import alive, eventually

CLIENT = """
import json, os, random
calls, drawn = [], random.random()
async def op(op):
    calls.append(1)
    with open(f"/proc/{os.getppid()}/stat") as keeper:
        server = int(keeper.read().rpartition(") ")[2].split()[1])
    with open("seen", "a") as seen:
        print(json.dumps([os.getpid(), server, len(calls), drawn, len(os.sched_getaffinity(0))]), file=seen)
"""


def seen(folder):
    return [json.loads(line) for line in (folder / "seen").read_text().splitlines()]


def test_the_loads_of_a_run_share_a_server_and_nothing_else(cli, tmp_path):
    cli.write("client.py", CLIENT)
    cores = os.sched_getaffinity(0)
    scenario = f"""
        repetitions: 2
        steps:
          - load: {{python: "client.py:op", count: 1, concurrency: 1, cpus: {min(cores)}}}
          - load: {{python: "client.py:op", count: 2, concurrency: 2, processes: 2}}
        """
    before = set(psutil.Process().children(recursive=True))
    assert runner.run(cli.write("s.yaml", scenario), out=tmp_path / "out").passed
    pids, servers, calls, drawn, allowed = zip(*seen(tmp_path), strict=True)
    assert len(set(pids)) == len(set(drawn)) == 6
    assert set(calls) == {1} and allowed == (1, len(cores), len(cores)) * 2
    assert len(set(servers)) == 1 and not alive(servers[0])
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize("loading", [False, True], ids=["between loads", "in a load"])
def test_nothing_outlives_a_runner_that_is_killed(cli, tmp_path, loading):
    cli.write("client.py", CLIENT)
    cli.write(
        "s.yaml",
        f"""
        steps:
          - load: {{python: "client.py:op", count: 1}}
          - {{if: "{loading}", background: true, load: {{python: "client.py:op", rate: 1, duration: 10m}}}}
          - run: touch idle
          - sleep: 10m
        """,
    )
    with cli.start("run", "s.yaml", "--out", "out") as process:
        try:
            eventually((tmp_path / "idle").exists)
            eventually(lambda: len(seen(tmp_path)) > 1 or not loading)
            family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        finally:
            process.kill()
    generator, server, *_ = seen(tmp_path)[-1]
    assert server in family and (generator in family) == loading
    eventually(lambda: not any(map(alive, family)))


@pytest.mark.skipif(LINUX < (5, 14), reason="older kernels cannot copy pages ahead")
@pytest.mark.parametrize("driver, copies", [("http", True), ("s3", False)])
def test_only_a_slow_clients_generator_starts_without_copying_the_servers_pages(cli, driver, copies):
    with buckets.moto() as s3:
        arguments = {
            "http": s3.endpoint,
            "s3": {"endpoint": s3.endpoint, "bucket": s3.new_bucket(), "verb": "list"},
        }
        load = {driver: arguments[driver], "rate": 1, "duration": "10m"}
        cli.write("s.yaml", json.dumps({"steps": [{"load": load}]}))
        with cli.start("run", "s.yaml", "--out", "out") as process:
            try:
                eventually(lambda: any(request.method == "GET" for request in s3.requests))
                family = psutil.Process(process.pid).children(recursive=True)
                generator = max(family, key=lambda each: len(each.parents()))
                heap = [area for area in generator.memory_maps() if area.path in ("[heap]", "[anon]")]
            finally:
                process.kill()
    shared = sum(area.shared_dirty for area in heap)
    owned = sum(area.private_dirty for area in heap)
    assert (shared < owned / 10) == copies
