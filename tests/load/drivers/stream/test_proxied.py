"""A store that names its other servers must not lead a client round a proxy, and so round the proxy's faults."""

import asyncio
from dataclasses import replace

import grpc
import pytest

from runner.load.drivers.stream.grpc_backend import Route
from tests.load.drivers.stream.stores import Relay, store_at
from tests.support import eventually


def test_behind_proxies_a_redirect_leads_only_to_a_seed():
    def redirected(route, owner):
        metadata = grpc.aio.Metadata(("stream-owner", owner))
        error = grpc.aio.AioRpcError(grpc.StatusCode.FAILED_PRECONDITION, grpc.aio.Metadata(), metadata)
        return route.explain(error, route.target).detail

    route = Route(["a:1", "b:1", "c:1"], 0, seeds_only=True)
    assert "a:1 redirects to far:1, round the proxy" in redirected(route, "far:1")
    assert route.target == "b:1"
    redirected(route, "a:1")
    assert route.target == "a:1"

    route = Route(["a:1"], 0, seeds_only=False)
    redirected(route, "far:1")
    assert route.target == "far:1"


@pytest.mark.slow
def test_a_proxy_for_each_server_reaches_every_owner(stores):
    stars = stores.stars(2)

    async def main():
        async with Relay(stars[0]) as first, Relay(stars[1]) as second:
            store = replace(store_at(f"{first.addr},{second.addr}"), proxied=True)
            async with store.opened() as backend:
                for number in range(2):
                    await backend.append(await backend.create(f"s-{number}", "standard"), [b"x"])

    asyncio.run(main())
    assert [star.records() for star in stars] == [1, 1]


@pytest.mark.slow
def test_a_load_knows_that_its_seed_is_a_proxy(cli, stores):
    stars = stores.stars(2)
    scenario = f"""
        services:
          link: {{proxy: "{stars[0].addr}"}}
        steps:
          - start: link
          - load:
              stream: {{addr: "${{{{ services.link.addr.proxy }}}}", verb: append, streams: 2}}
              count: 10
              request_timeout: 2s
    """
    assert "round the proxy" in cli.run(scenario, code=3).results["reason"]


@pytest.mark.slow
def test_a_cut_link_to_a_nats_cluster_stays_cut(cli, stores):
    servers = stores.nats_pair()
    eventually(lambda: all(server.state()["meta_cluster"].get("leader") for server in servers))
    run = cli.run(f"""
        services:
          link: {{proxy: "127.0.0.1:{servers[0].ports[0]}"}}
        steps:
          - start: link
          - id: writes
            background: true
            load:
              stream: {{addr: "nats://${{{{ services.link.addr.proxy }}}}", verb: append, size: 64B, keep: true}}
              rate: 50
              allow_errors: true
              allow_saturated: true
          - wait: {{http: "http://127.0.0.1:{servers[0].ports[1]}/varz", parse: json, until: value.in_msgs > 40}}
          - shape: {{target: link, cut: reset}}
          - sleep: 2s
          - id: clients
            request: {{http: "http://127.0.0.1:{servers[0].ports[1]}/connz", parse: json}}
          - id: peers_clients
            request: {{http: "http://127.0.0.1:{servers[1].ports[1]}/connz", parse: json}}
          - join: {{id: writes, stop: true}}
          - record: {{connections: clients.value.total + peers_clients.value.total}}
    """)
    assert run.cell["values"] == {"connections": 0}
    assert not run.cell["steps"]["writes"]["faults"][0]["recovered"]
