"""What the link to Dask says: why a scheduler cannot be reached, and nothing of Dask's own."""

import asyncio
import socket
import subprocess
import sys

import pytest

from runner.load.control.cluster import link
from runner.load.control.cluster.pool import Door
from runner.results.failures import SetupFailure

LOG_EVERYWHERE = """
import asyncio, logging
from runner.load.control.cluster.link import _import_dask

asyncio.run(_import_dask())
for name in list(logging.root.manager.loggerDict):
    if name.startswith(("distributed", "tornado")):
        logging.getLogger(name).critical("lost")
        print(name)
"""


def test_no_logger_of_dask_writes_to_the_terminal():
    done = subprocess.run([sys.executable, "-c", LOG_EVERYWHERE], capture_output=True, text=True, check=True)
    assert {"distributed.client", "tornado.application"} <= set(done.stdout.split())
    assert done.stderr == ""


def complaints(server, times):
    async def complaint():
        with pytest.raises(SetupFailure) as failure:
            async with link.connect(Door(f"tcp://127.0.0.1:{server.getsockname()[1]}")):
                pass
        return str(failure.value)

    async def together():
        return await asyncio.gather(*(complaint() for _ in range(times)))

    return asyncio.run(together())


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(link, "CONNECT_S", 0.3)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        yield server


def test_a_refusal_is_named_wherever_the_deadline_cuts_dasks_retries(server):
    # The retries are spaced at random: about one connection in three runs out of time inside an attempt.
    assert [text for text in complaints(server, 40) if "Connection refused" not in text] == []


def test_a_port_that_accepts_and_stays_silent_is_not_said_to_refuse(server):
    server.listen()
    (text,) = complaints(server, 1)
    assert "no answer in time" in text or "Timed out" in text


def test_a_scheduler_of_another_version_is_named_with_both_versions():
    import distributed
    from distributed.core import Server

    async def complaint():
        # It says what it is, and understands nothing else that a Client asks.
        handlers = {"versions": lambda: {"packages": {"distributed": "2021.1.0"}}, "identity": lambda: 1 / 0}
        async with Server(handlers) as scheduler:
            await scheduler.listen("tcp://127.0.0.1:0")
            with pytest.raises(SetupFailure) as failure:
                async with link.connect(Door(scheduler.address)):
                    pass
        return str(failure.value)

    assert f"(distributed) 2021.1.0 and the runner has {distributed.__version__}" in asyncio.run(complaint())
