"""The generator process, as the other end of its socket sees it."""

import socket
import subprocess

import pytest

from runner.load import codec, protocol
from runner.load.plan import LoadPlan, Work
from runner.load.protocol import Assign, Failed, StopOrder


@pytest.mark.parametrize(
    "plan",
    [LoadPlan("http", Work(None, ()), version="other"), LoadPlan("http", Work(None, ()), cpus=(10**4,))],
    ids=["another version", "no such core"],
)
def test_an_order_that_crosses_the_last_report_does_not_break_the_connection(plan):
    ours, theirs = socket.socketpair()
    with theirs:
        generator = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 </dev/null', "-", *protocol.COMMAND], stdin=theirs)
    with generator, ours, ours.makefile("rb") as reports:
        ours.sendall(protocol.frame(Assign(plan, 0)))
        assert isinstance(codec.decode(reports.read()[8:]), Failed)
        for _ in range(2):
            ours.sendall(protocol.frame(StopOrder(0, 0)))
        assert generator.poll() is None
    assert generator.returncode == 0
