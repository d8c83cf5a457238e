"""A partition, and the nftables rules that make it.

Packets are dropped on the bridge, between their sender and their receiver, so neither is told. No rule knows of
connections, so old ones stop like new ones. ARP passes, or a cut in one direction would soon stop the other too.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Literal

Direction = Literal["both", "in", "out"]

_HOOKS = ("input", "forward", "output")  # to the clients, between instances, and from the clients
_LOTS = 10**9

# A partition only counts and marks a packet, so that a second one that covers the same packet counts it too.
DROP_MARKED = "add table bridge marked\n" + "".join(
    f"add chain bridge marked {hook} {{ type filter hook {hook} priority 1; }}\n"
    f"add rule bridge marked {hook} meta mark 1 drop\n"
    for hook in _HOOKS
)


class PartitionSide(Enum):
    """The far side of a partition, when that is not a list of instances."""

    OTHERS = "every other instance"
    CLIENTS = "the clients"


@dataclass(frozen=True, eq=False)
class Partition:
    """Instances are given by name. `loss` is the share of packets that is dropped, from 0 to 1."""

    targets: tuple[str, ...]
    far_side: tuple[str, ...] | PartitionSide = PartitionSide.OTHERS
    direction: Direction = "both"
    loss: float = 1.0

    @property
    def named(self) -> tuple[str, ...]:
        """The instances that it involves."""
        return self.targets if isinstance(self.far_side, PartitionSide) else (*self.targets, *self.far_side)

    def __str__(self) -> str:
        far_side = self.far_side.value if isinstance(self.far_side, PartitionSide) else ", ".join(self.far_side)
        return f"{', '.join(self.targets)} from {far_side}"


def script(table: str, partition: Partition, links: dict[str, str]) -> str:
    """The partition as a table with the counter `dropped`. `links` has the bridge's port for each instance named."""
    lines = [f"add table bridge {table}", f"add counter bridge {table} dropped", f"add chain bridge {table} cut"]
    chance = f"numgen random mod {_LOTS} < {round(partition.loss * _LOTS)}" if partition.loss < 1 else ""
    lines.append(f"add rule bridge {table} cut ether type ip {chance} counter name dropped meta mark set 1")
    for hook, match in _matches(partition, links):
        lines.append(f"add chain bridge {table} {hook} {{ type filter hook {hook} priority 0; }}")
        # `goto` does not come back, so a packet that matches both directions has one chance and one count.
        lines.append(f"add rule bridge {table} {hook} {match} goto cut")
    return "\n".join(lines) + "\n"


def _matches(partition: Partition, links: dict[str, str]) -> Iterator[tuple[str, str]]:
    def ports(names: Collection[str]) -> str:
        return "{ " + ", ".join(f'"{links[name]}"' for name in names) + " }"

    near = ports(partition.targets)
    if partition.far_side is PartitionSide.CLIENTS:
        outward, inward = ("input", f"iifname {near}"), ("output", f"oifname {near}")
    else:
        far = f"!= {near}" if isinstance(partition.far_side, PartitionSide) else ports(partition.far_side)
        outward, inward = ("forward", f"iifname {near} oifname {far}"), ("forward", f"iifname {far} oifname {near}")
    if partition.direction != "in":
        yield outward
    if partition.direction != "out":
        yield inward
