"""What every backend promises, against the real server."""

import asyncio
import contextlib
import json
import time
import uuid

import pytest
from nats.aio.client import Client

from runner.load.drivers.stream import Broken, NoSuchStream, StreamError, nats_backend
from tests.load.drivers.stream.stores import KINDS, Relay, Stores, everything, fetch, store_at
from tests.support import eventually


@pytest.fixture(scope="module", params=KINDS)
def server(request, tmp_path_factory):
    with contextlib.closing(Stores(tmp_path_factory.mktemp("store"))) as stores:
        yield getattr(stores, request.param)()


def on_a_stream(server, body):
    async def main():
        async with store_at(server.addr).opened() as backend:
            await body(backend, await backend.create(uuid.uuid4().hex, "standard"))

    asyncio.run(main())


def numbered(start, end):
    return [b"%d" % number for number in range(start, end)]


def test_overlapping_appends_arrive_once_and_in_order(server):
    async def body(backend, stream):
        before = server.records()
        await asyncio.gather(*(backend.append(stream, numbered(n, n + 3)) for n in range(0, 1500, 3)))
        assert server.records() - before == 1500
        assert await everything(backend, stream) == numbered(0, 1500)

    on_a_stream(server, body)


def test_a_read_starts_at_its_position_and_stops_at_its_limit(server):
    async def body(backend, stream):
        first, end = await backend.bounds(stream)
        assert first == end
        assert not await backend.read(stream, first, 5)
        began = time.time_ns()
        await backend.append(stream, numbered(0, 10))
        records = await backend.read(stream, 0, 100)
        assert await backend.bounds(stream) == (records[0][0], records[-1][0] + 1)
        assert all(began - 1e6 <= timestamp <= time.time_ns() for _, timestamp, _ in records)
        assert await backend.read(stream, records[4][0], 3) == records[4:7]
        assert await backend.read(stream, records[6][0] + 1, 100) == records[7:]
        assert not await backend.read(stream, records[-1][0] + 1, 5)

    on_a_stream(server, body)


def test_a_subscription_gives_the_backlog_and_then_what_comes(server):
    async def body(backend, stream):
        await backend.append(stream, numbered(0, 600))
        second = (await backend.read(stream, 0, 2))[1][0]
        received = []
        async with contextlib.aclosing(backend.subscribe(stream, second)) as deliveries:
            async for records in deliveries:
                received += [data for _, _, data in records]
                if len(received) == 599:
                    await backend.append(stream, numbered(600, 610))
                if len(received) >= 609:
                    break
        assert received == numbered(1, 610)

    on_a_stream(server, body)


def test_large_and_empty_records_come_back_whole(server):
    async def body(backend, stream):
        records = [bytes(range(256)) * 1024, b"", b"\r\n"] * 30
        await backend.append(stream, records)
        assert await everything(backend, stream) == records

    on_a_stream(server, body)


def test_a_deleted_stream_is_missing(server):
    async def body(backend, stream):
        before = server.streams()
        await backend.delete(stream)
        assert server.streams() == before - 1
        for call in (backend.bounds, backend.delete, lambda stream: backend.read(stream, 0, 1)):
            with pytest.raises(NoSuchStream):
                await call(stream)
        with pytest.raises(NoSuchStream):
            await anext(backend.subscribe(stream, 0))

    on_a_stream(server, body)


def test_nothing_is_acknowledged_while_the_server_is_paused(server):
    async def body(backend, stream):
        await backend.append(stream, [b"first"])
        with server.paused():
            append = asyncio.create_task(backend.append(stream, [b"second"]))
            assert not (await asyncio.wait([append], timeout=0.2))[0]
        await append
        assert await everything(backend, stream) == [b"first", b"second"]

    on_a_stream(server, body)


def test_an_append_that_was_given_up_does_not_take_the_next_ones_ack(server):
    async def body(backend, stream):
        await backend.append(stream, [b"first"])
        with server.paused(), pytest.raises(TimeoutError):
            await asyncio.wait_for(backend.append(stream, [b"given", b"up"]), 0.1)
        await backend.append(stream, [b"last"])
        assert await everything(backend, stream) == [b"first", b"given", b"up", b"last"]

    on_a_stream(server, body)


async def opening(addr, **keys):
    async with store_at(addr, **keys).opened() as backend:
        return await backend.create("fresh", "standard")


@pytest.mark.parametrize("scheme", ["grpc", "redis", "nats"])
def test_a_store_that_is_not_there_is_named_at_once(stores, scheme):
    port = stores.ports.take()
    with pytest.raises(StreamError, match=f"(?i){port}|refused") as caught:
        asyncio.run(opening(f"{scheme}://127.0.0.1:{port}"))
    assert caught.value.kind != "timeout"


def test_nats_without_jetstream_says_so(stores):
    with pytest.raises(StreamError, match="-js"):
        asyncio.run(opening(stores.nats(jetstream=False).addr))


@pytest.mark.parametrize(
    ("kind", "options", "login"),
    [
        ("redis", ["--requirepass", "s3@cr,t%"], "default:s3%40cr%2Ct%25"),
        ("nats", ["--user", "m@e", "--pass", "s3@cr,t%"], "m%40e:s3%40cr%2Ct%25"),
        ("nats", ["--auth", "s3@cret"], "s3%40cret"),
    ],
)
def test_a_password_goes_in_the_address_percent_encoded(stores, kind, options, login):
    addr = getattr(stores, kind)(*options).addr
    with pytest.raises(StreamError, match="(?i)auth"):
        asyncio.run(opening(addr))
    with pytest.raises(StreamError) as caught:
        asyncio.run(opening(addr.replace("//", "//default:hunter2@")))
    assert "hunter2" not in str(caught.value)
    assert asyncio.run(opening(addr.replace("//", f"//{login}@"))) == "fresh"


@pytest.mark.parametrize("kind", ["redis", "nats"])
def test_large_records_are_pulled_a_few_at_a_time(stores, kind):
    """Each server cuts off a client for which 12 MB are waiting."""
    if kind == "redis":
        server = stores.redis("--client-output-buffer-limit", "normal 12mb 0 0")
    else:
        (stores.folder / "nats.conf").write_text("max_pending: 12MB")
        server = stores.nats("--config", "nats.conf")
    records = [bytes([number]) * 1_000_000 for number in range(40)]

    async def main():
        async with store_at(server.addr).opened() as backend:
            await backend.create("s", "standard")
            for record in records:
                await backend.append("s", [record])
        async with Relay(server, pause_s=0.001) as link, store_at(f"{kind}://{link.addr}").opened() as backend:
            assert [data for _, _, data in await backend.read("s", 0, 39)] == records[:39]
            received = []
            async with contextlib.aclosing(backend.subscribe("s", 0)) as deliveries:
                while len(received) < len(records):
                    received += [data for _, _, data in await anext(deliveries)]
            assert received == records

    asyncio.run(main())


def test_a_record_larger_than_a_pull_of_nats_is_still_read(stores, monkeypatch):
    monkeypatch.setattr(nats_backend, "PULL_BYTES", 1000)
    records = [bytes(size) for size in (10, 900, 5000, 10, 70_000)]

    async def body(backend, stream):
        await backend.append(stream, records)
        assert [data for _, _, data in await backend.read(stream, 0, 100)] == records

    on_a_stream(stores.nats(), body)


def test_nats_takes_no_address_that_the_server_advertises(stores):
    server, _ = stores.nats_pair(jetstream=False)
    eventually(lambda: len(json.loads(fetch(server.ports[1], "/varz")).get("connect_urls", [])) == 2)

    async def discovered(client):
        await client.connect(server.addr)
        count = len(client.discovered_servers)
        await client.close()
        return count

    assert asyncio.run(discovered(Client())) == 1
    assert asyncio.run(discovered(store_at(server.addr).backend()._client)) == 0


def test_redis_does_not_delete_a_key_that_is_no_stream(stores):
    server = stores.redis()
    server.client.set("precious", "1")

    async def body(backend, _):
        with pytest.raises(Broken, match="not_a_stream"):
            await backend.delete("precious")

    on_a_stream(server, body)
    assert server.client.get("precious") == b"1"


def test_a_refusal_by_redis_fails_only_its_own_append(stores):
    server = stores.redis()

    async def body(backend, stream):
        server.client.config_set("maxmemory", 1)
        with pytest.raises(StreamError, match="out_of_memory"):
            await backend.append(stream, [b"a", b"b"])
        server.client.config_set("maxmemory", 0)
        await backend.append(stream, [b"c"])
        assert await everything(backend, stream) == [b"c"]

    on_a_stream(server, body)


def test_a_record_over_the_limit_of_nats_is_permanent(stores):
    async def body(backend, stream):
        with pytest.raises(Broken, match="max_payload"):
            await backend.append(stream, [bytes(2 << 20)])

    on_a_stream(stores.nats(), body)
