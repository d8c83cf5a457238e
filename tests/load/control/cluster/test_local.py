"""`--cluster local`, and what goes wrong before any cluster is reached."""

import signal

import psutil
import pytest

from runner.results.load import MachineRow
from tests.load.declared import differences
from tests.results.published import validate_load
from tests.support import alive, eventually

pytestmark = pytest.mark.slow


def test_the_default_cluster_makes_exactly_the_load_that_was_asked_for(cli, witness):
    run = cli.run(witness.scenario("2s", rate=101))
    hits = run.cell["steps"]["hits"]
    assert hits["ops"] == hits["ok"] == len({request.path for request in witness.requests()}) == 202
    assert len(witness.requests()) == 202
    assert [(row["name"], row["ops"]) for row in hits["machines"]] == [("local-1", 101), ("local-2", 101)]
    assert not differences(hits["machines"], list[MachineRow])
    assert "all on the runner's own machine" in run.stderr
    assert "local-2" in run.markdown


def test_a_bad_url_starts_nothing(cli):
    run = cli.run("steps:\n  - shell: touch started\n", "--cluster", "bench:8786", code=2)
    assert "tcp://HOST:PORT" in run.stderr
    assert not (cli.folder / "started").exists()


def test_a_scheduler_that_is_not_there(cli, witness, ports):
    address = f"tcp://127.0.0.1:{ports.take()}"
    run = cli.run(witness.scenario(), "--cluster", address, code=3)
    assert f"cannot connect to a Dask scheduler at {address}" in run.cell["reason"]
    assert "refused" in run.cell["reason"]


def test_too_many_local_workers(cli, witness):
    scenario = witness.scenario(machines="${{ n }}", more="      concurrency: 65\n")
    known_only_in_the_run = scenario.replace("steps:\n", "steps:\n  - let: {n: 60 + 5}\n")
    assert "at most 64 workers" in cli.run(known_only_in_the_run, code=3).stderr


def test_one_cluster_serves_loads_side_by_side_and_a_search(cli, witness):
    run = cli.run(f"""
        steps:
          - id: beside
            background: true
            load: {{http: "{witness.url}/beside", rate: 20, machines: 2}}
          - id: counted
            load: {{http: "{witness.url}/counted", count: 501, machines: 3, concurrency: 3}}
          - join: {{id: beside, stop: true}}
          - id: found
            load:
              http: {witness.url}/found
              machines: 2
              duration: 1s
              search: {{from: 50, to: 100, while: errors == 0}}
          - assert: found.max_rate >= 100 and counted.machines | length == 3
    """)
    paths, steps = [request.path for request in witness.requests()], run.cell["steps"]
    assert paths.count("/counted") == steps["counted"]["ops"] == 501
    assert paths.count("/beside") == steps["beside"]["ops"] > 0
    validate_load(steps["found"], without={"lag_ms", "first_message_ms", "message_gap_ms", "history"})


def test_ctrl_c_leaves_no_process(cli, witness):
    process = witness.under_load(cli)
    family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    process.send_signal(signal.SIGINT)
    run = cli.finish(process, "out", 130)
    assert run.cell["steps"]["hits"]["ops"] >= 303
    eventually(lambda: not any(map(alive, family)))
