"""Clients other than the load's, against a name whose first address drops packets."""

import asyncio
from types import SimpleNamespace

import uvloop

from runner.probes.tcp import TcpSource
from runner.services.relay import End, Relay
from tests.servers import OK, behind_a_silent_address


def test_a_tcp_probe_passes_over_it(serve, tmp_path):
    with behind_a_silent_address(serve().port) as address:
        reading = TcpSource("tcp", {"tcp": address}, tmp_path).read(SimpleNamespace(scope={}))
        assert uvloop.run(asyncio.wait_for(reading, 20)).value is True


def test_a_proxy_passes_over_it(serve):
    server = serve()

    async def ask():
        relay = Relay(("localhost", server.port))
        async with await asyncio.get_running_loop().create_server(lambda: End(relay), "127.0.0.1", 0) as proxy:
            reader, writer = await asyncio.open_connection(*proxy.sockets[0].getsockname())
            writer.write(b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n")
            reply = await reader.readexactly(len(OK))
            writer.close()
            relay.shape({"cut": "reset"})
            return reply

    with behind_a_silent_address(server.port):
        assert uvloop.run(asyncio.wait_for(ask(), 20)) == OK
