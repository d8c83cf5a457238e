"""The gRPC backend's seeds, redirects and retries, and the stand-in that it is tried on."""

import asyncio
from types import SimpleNamespace

import pytest

from runner.load.drivers.stream import Broken, NoSuchStream, StreamError
from runner.load.drivers.stream.grpc_backend import _records
from tests.load.drivers.stream.stores import STAR, Relay, everything, store_at
from tests.support import ROOT


def run(addr, body, budget_s=60):
    async def main():
        async with store_at(addr, budget_s).opened() as backend:
            await body(backend)

    asyncio.run(main())


def test_the_stand_in_has_the_published_protocol():
    assert STAR.with_name("stream.proto").read_text() == (ROOT / "schemas/stream.proto").read_text()


def test_one_live_seed_leads_to_every_owner_and_express_reaches_the_peers(stores):
    stars = stores.stars(3)

    async def body(backend):
        for number in range(3):
            await backend.append(await backend.create(f"plain-{number}", "standard"), [bytes(1000)] * 5)
        assert [star.records() for star in stars] == [5, 5, 5]
        assert stars[0].metric("star_redirects_total") == 2
        assert not any(star.metric("star_fanout_received_bytes_total") for star in stars)
        await backend.append(await backend.create("quick", "express"), [bytes(1000)])
        assert sorted(star.metric("star_fanout_received_bytes_total") // 1000 for star in stars) == [0, 1, 1]
        with pytest.raises(Broken, match="standard or express"):
            await backend.create("odd", "glacial")

    run(f"127.0.0.1:{stores.ports.take()},{stars[0].addr}", body)


def test_retries_end_with_the_budget_and_a_lost_stream_is_permanent(stores):
    star = stores.star()

    async def body(backend):
        stream = await backend.create("s", "standard")
        star.kill()
        with pytest.raises(StreamError, match="UNAVAILABLE") as caught:
            await backend.append(stream, [b"x"])
        assert not isinstance(caught.value, Broken)
        star.start().ready()
        await store_at(star.addr).patiently(lambda: backend.create("other", "standard"))
        with pytest.raises(NoSuchStream):
            await store_at(star.addr).patiently(lambda: backend.append(stream, [b"x"]))

    run(star.addr, body, budget_s=0.5)


def test_a_full_backlog_stalls_and_full_memory_drops_the_oldest(stores):
    star = stores.star("--backlog-mib", 0.1, "--memory-mib", 1, "--linger-ms", 20)

    async def body(backend):
        stream = await backend.create("s", "standard")
        await backend.append(stream, [bytes(65536)])
        assert star.metric("nova_chain_backlog_stall_total") == 0
        await asyncio.gather(*(backend.append(stream, [bytes(65536)]) for _ in range(39)))
        assert star.metric("nova_chain_backlog_stall_total") > 0
        assert await backend.bounds(stream) == (star.metric("star_trimmed_records_total"), 40)
        assert 0 < len(await everything(backend, stream)) < 16

    run(star.addr, body)


def with_acks_lost(star, then):
    """The star applies 20 appends whose acks never arrive, and `then` happens before the link is cut."""
    records = [b"%d" % number for number in range(21)]

    async def main():
        async with Relay(star) as relay, store_at(relay.addr, 60).opened() as backend:
            await backend.append(await backend.create("s", "standard"), records[:1])
            relay.deaf = True
            appends = asyncio.gather(*(backend.append("s", [record]) for record in records[1:]))
            while star.records() < 21:
                await asyncio.sleep(0.02)
            assert not appends.done()
            then()
            relay.cut()
            await appends
            assert star.metric("star_retried_appends_total") == 20
            assert await everything(backend, "s") == records

    asyncio.run(main())


def test_a_retry_never_duplicates_a_record(stores):
    with_acks_lost(stores.star(), then=lambda: None)


def test_a_position_that_goes_back_breaks_the_stream():
    reply = SimpleNamespace(records=[SimpleNamespace(position=4, timestamp_ns=0, data=b"")])
    assert _records(reply, least=4) == [(4, 0, b"")]
    with pytest.raises(Broken, match="bad_position"):
        _records(reply, least=5)


def test_a_silent_link_is_left_for_the_next_seed(stores):
    star = stores.star()

    async def main():
        async with Relay(star) as relay, store_at(f"{relay.addr},{star.addr}", 1).opened() as backend:
            await backend.append(await backend.create("s", "standard"), [b"one"])
            relay.deaf = True
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(backend.append("s", [b"two"]), 1)
            await asyncio.wait_for(backend.append("s", [b"three"]), 30)
            assert await everything(backend, "s") == [b"one", b"two", b"three"]

    asyncio.run(main())


@pytest.mark.slow
def test_with_a_bucket_a_kill_loses_nothing_and_a_retry_is_still_recognised(stores):
    star = stores.star("--s3", stores.moto().addr)

    def restart():
        star.kill()
        star.start().ready()

    with_acks_lost(star, then=restart)


@pytest.mark.slow
def test_with_a_bucket_the_ack_waits_for_it_and_only_old_records_are_read_from_it(stores):
    bucket = stores.moto()
    star = stores.star("--s3", bucket.addr, "--memory-mib", 1)

    async def body(backend):
        stream = await backend.create("s", "standard")
        with bucket.paused():
            append = asyncio.create_task(backend.append(stream, [b"a" * 700_000]))
            assert not (await asyncio.wait([append], timeout=0.5))[0]
        await append
        await backend.append(stream, [b"b" * 700_000])
        for position, letter, gets in ((1, b"b", 0), (0, b"a", 1)):
            assert (await backend.read(stream, position, 1))[0][2] == letter * 700_000
            assert star.metric("star_bucket_requests_total", operation="get") == gets

    run(star.addr, body)
