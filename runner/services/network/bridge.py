"""The links and rules of a run's network. Every method blocks, and moves the calling thread between namespaces."""

import json
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path

from runner.process import namespaces
from runner.services.network import rules, tools

# Reserved for benchmarks by RFC 2544, so an address that gets out of the run leads nowhere on the internet.
SUBNET = IPv4Network("198.18.0.0/16")
GATEWAY = SUBNET[1]
_SHARED_TABLE = 100


@dataclass
class Node:
    """One instance's namespace. `shared` has the ports at which its 127.0.0.1 leads to the run's."""

    number: int
    descriptor: int | None = None
    shared: Set[int] = frozenset()

    @property
    def host(self) -> str:
        return str(GATEWAY + self.number)

    @property
    def link(self) -> str:
        return f"node{self.number}"


class Bridge:
    """It is in the namespace `hub`, which must never be the machine's."""

    def __init__(self, hub: int) -> None:
        self._hub = hub

    def build(self) -> None:
        namespaces.join(self._hub)
        namespaces.pass_on_network_rights()
        tools.ip(
            [
                "link set lo up",
                # Without an address of its own, a bridge takes that of a port, and changes it as ports are added.
                "link add bridge0 address 02:00:00:00:00:01 type bridge mcast_snooping 0",
                "link set bridge0 addrgenmode none",
                f"address add {GATEWAY}/{SUBNET.prefixlen} dev bridge0",
                "link set bridge0 up",
            ]
        )
        _set("ipv4/conf/bridge0/route_localnet", 1)
        tools.nft(rules.DROP_MARKED)

    def attach(self, node: Node) -> None:
        """It gets no default route, so that a connection to another machine fails at once."""
        descriptor = namespaces.new_network()
        namespaces.join(self._hub)
        pair = f"link add {node.link} type veth peer name eth0 netns /proc/self/fd/{descriptor}"
        tools.ip([pair, f"link set {node.link} addrgenmode none", f"link set {node.link} up"], [descriptor])
        namespaces.join(descriptor)
        tools.ip(
            [
                "link set lo up",
                "link set eth0 addrgenmode none",
                f"address add {node.host}/{SUBNET.prefixlen} dev eth0",
                "link set eth0 up",
                "route add 224.0.0.0/4 dev eth0",
                # For `share`, whose rules must come before the lookup of local addresses.
                f"route add 127.0.0.1 via {GATEWAY} src {node.host} table {_SHARED_TABLE}",
                "rule add preference 2 lookup local",
                "rule delete preference 0",
            ]
        )
        for name, value in (("route_localnet", 1), ("accept_local", 1), ("rp_filter", 0)):
            _set(f"ipv4/conf/eth0/{name}", value)
        _set("ipv4/conf/all/rp_filter", 0)
        namespaces.join(self._hub)
        # Last, because a port without a carrier would take the whole bridge down for up to a second.
        tools.ip([f"link set {node.link} master bridge0"])
        node.descriptor = descriptor

    def share(self, node: Node, ports: Set[int]) -> None:
        """Route these ports of the node's 127.0.0.1 to the run's, where the other services listen."""
        assert node.descriptor is not None
        changes = [("delete", port) for port in node.shared - ports] + [("add", port) for port in ports - node.shared]
        if changes:
            namespaces.join(node.descriptor)
            tools.ip(
                f"rule {verb} preference 1 to 127.0.0.1 dport {port} lookup {_SHARED_TABLE}" for verb, port in changes
            )
            node.shared = ports

    def impose(self, script: str) -> None:
        namespaces.join(self._hub)
        tools.nft(script)

    def lift(self, table: str) -> int:
        """Remove a partition's table, and give the number of packets that it dropped."""
        namespaces.join(self._hub)
        tools.nft(f"flush table bridge {table}\n")  # the counter stays, and now stands still
        listed = json.loads(tools.nft_list("counter", "bridge", table, "dropped"))
        tools.nft(f"delete table bridge {table}\n")
        return sum(int(entry["counter"]["packets"]) for entry in listed["nftables"] if "counter" in entry)


def _set(name: str, value: int) -> None:
    """A container may have /proc/sys read-only. Only `share` needs these, so the rest may still work."""
    with suppress(OSError):
        Path("/proc/sys/net", name).write_text(str(value))
