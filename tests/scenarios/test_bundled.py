"""The bundled scenarios at their own settings, on real servers."""

import pytest

from runner.load.control.local import LocalTransport
from tests.support import ROOT, need, need_own_networks


def test_quickstart(cli):
    traffic = cli.run("quickstart").cell["steps"]["traffic"]
    assert traffic["ops"] == 4500
    assert [(fault["target"], fault["recovered"]) for fault in traffic["faults"]] == [("web-1", True)]


@pytest.mark.slow
def test_selftest(cli):
    assert cli.run("selftest").cell["values"]["ceiling_per_s"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["leader-kill", "rolling-restart", "pause", "bad-link"])
def test_etcd(cli, name):
    need("etcd")
    cell = cli.run(f"etcd/{name}").cell
    assert cell["faults"]
    assert name not in ("leader-kill", "pause") or cell["values"]["outage_s"] > 0.5


@pytest.mark.slow
def test_etcd_watch_passes_only_if_the_watchers_hear_of_every_write(cli):
    need("etcd")
    values = cli.run("etcd/watch").cell["values"]
    assert (values["events"] > 0, values["gap_s"] > 0.5) == (True, True)
    # These hear of key-2, of key-20 to key-29 and of key-200 to key-299: promptly, and with no error.
    partial = cli.run("etcd/watch", "--set=prefix=key-2", code=1).cell
    failed = [check["name"] for check in partial["checks"] if check["verdict"] == "fail"]
    assert "Each steady watcher got as many events as there were writes" in failed


@pytest.mark.slow
def test_nginx(cli):
    need("nginx")
    outcome = cli.run("nginx/ab", "--reps", 3, "--set=duration=500ms")
    assert [cell["matrix"]["config"] for cell in outcome.cells] == ["no-log", "access-log", "gzip-9"] * 3
    log, level = outcome.results["comparisons"]
    assert level["ratio"] > log["ratio"]
    assert outcome.cells[2]["values"]["reply_bytes"] < outcome.cells[0]["values"]["reply_bytes"]


@pytest.mark.slow
def test_bench_finds_the_gaps_between_loads_in_the_servers_logs(cli):
    need("nginx")
    need("redis-server")
    outcome = cli.run("bench/starts", "--reps", 1, "--set=loads=2", "--set=gap_ms=60000")
    assert len(outcome.cells) == 7
    # Generators wait that long for a common start. Two requests of one load are much closer.
    assert all(cell["values"]["gap_ms"] >= LocalTransport.lead_s * 1000 for cell in outcome.cells)


@pytest.mark.slow
def test_redis_loses_entries_without_its_append_only_file(cli):
    need("redis-server")
    lost = {cell["matrix"]["persistence"]: cell["values"]["lost"] for cell in cli.run("redis/durability").cells}
    assert lost["none"] > lost["always"] == 0


@pytest.mark.slow
def test_nats_leader_kill(cli):
    need("nats-server")
    values = cli.run("nats/leader-kill").cell["values"]
    assert (values["lost"], values["outage_s"] > 1) == (0, True)


@pytest.mark.slow
def test_a_cut_off_etcd_leader_serves_stale_reads_only_when_they_are_serializable(cli):
    need("etcd")
    need_own_networks()
    valid = {cell["matrix"]["reads"]: cell["values"]["linearizable"] for cell in cli.run("etcd/partition").cells}
    assert valid == {"linearizable": True, "serializable": False}
    assert len((ROOT / "scenarios/etcd/partition.yaml").read_text().splitlines()) < 50


@pytest.mark.slow
def test_a_cut_off_redis_primary_loses_the_writes_that_waited_for_no_replica(cli):
    need("redis-server", "redis-cli")
    need_own_networks()
    lost = {cell["matrix"]["ack"]: cell["values"]["lost"] for cell in cli.run("redis/sentinel").cells}
    assert lost["primary"] > lost["replica"] == 0


@pytest.mark.slow
def test_etcd_stays_linearizable_in_a_storm_unless_its_reads_are_serializable(cli):
    need("etcd")
    need_own_networks()
    safe, unsafe = cli.run("etcd/chaos", "--set=rounds=3", "--seed=33").cells  # this seed chooses each fault once
    assert (safe["values"]["linearizable"], unsafe["values"]["linearizable"]) == (True, False)
    for cell in (safe, unsafe):
        assert [each["fault"] for each in cell["steps"]["storm"]["rounds"]] == ["partition", "kill", "pause"]


@pytest.mark.slow
def test_bench_times_faults_over_an_sshd_of_its_own(cli):
    need("ssh", "sshd")
    # No fault is that quick, so this also shows that the threshold is enforced.
    outcome = cli.run("bench/faults", "--reps=1", "--set=pauses=3", "--set=added_ms=-60000", code=1)
    assert [cell["matrix"]["link"] for cell in outcome.cells] == ["near", "far"]
    far = outcome.cells[1]["values"]
    assert min(far["round_trip_ms"], far["pause_ms"], far["unpause_ms"], 2 * far["uncertainty_ms"]) >= 40
    assert "6 failed" in outcome.stdout


def test_bench_names_the_package_of_a_missing_sshd(cli):
    assert "openssh-server" in cli.run("bench/faults", code=3, env={"PATH": str(cli.folder)}).stdout
