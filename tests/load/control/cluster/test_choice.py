import pytest

from runner.load.control.cluster.roster import Worker, spread
from runner.load.control.cluster.transport import refuse_loopback
from runner.results.failures import SetupFailure


def workers(*names, busy=()):
    return [Worker(f"tls://{name[0]}:{9000 + n}", name, True, name in busy) for n, name in enumerate(names)]


def chosen(available, count):
    return [worker.name for worker in spread(available, count)]


def test_every_host_gets_a_shard_before_any_gets_two():
    available = workers("a1", "a2", "a3", "b1", "b2", "c1")
    assert chosen(available, 3) == ["a1", "b1", "c1"]
    assert chosen(available, 5) == ["a1", "a2", "b1", "b2", "c1"]


def test_idle_workers_come_first():
    assert chosen(workers("a1", "a2", "b1", "c1", busy=["a1", "b1"]), 2) == ["a2", "c1"]


@pytest.mark.parametrize(
    "target",
    ["http://localhost/a,b", "127.0.0.1:80", "[::1]:80", "dns:///localhost:80", "store:1,127.0.0.1:2", "unix:/run/a"],
)
def test_a_target_on_the_runners_machine_is_refused_only_for_remote_workers(target):
    refuse_loopback([target], [Worker("tls://127.0.0.1:9000", "near")])
    with pytest.raises(SetupFailure, match="means that machine itself"):
        refuse_loopback(["store:80", target], workers("a1"))


def test_other_targets_pass():
    targets = ["http://store/?next=http://localhost/", "http://store/a,localhost", "a:1,b:2", "driver.py:Put", "[odd"]
    assert refuse_loopback(targets, workers("a1")) is None
