"""`partition` and `heal`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict

from runner.expr import to_text
from runner.expr.shapes import Shape
from runner.results.failures import Failure
from runner.services.instance import Instance
from runner.services.link import Shaping
from runner.services.network.network import Network
from runner.services.network.rules import Partition, PartitionSide
from runner.spec.names import Names
from runner.steps.base import Context, NoKeys
from runner.steps.targets import Targeted


class Healed(TypedDict):
    dropped: Annotated[int, "The packets that the partitions which it ended had dropped."]


class CutNetwork(Targeted[NoKeys]):
    schema = """
        doc: >
          Drop the packets between the target and every other instance that has its own network. Loads and probes still
          reach both sides. Partitions add up.
        forms:
          string array: {}
          object:
            required: [target]
            properties:
              target: {doc: "A service, an instance, or a list. Each needs `network: own`.", is: target}
              from: {doc: "The other side, in place of every other instance.", is: target}
              clients:
                doc: "In place of `from`: cut it off from loads, probes, commands and ordinary services."
                type: boolean
              direction: {doc: "Seen from the target.", enum: [both, in, out], default: both}
              loss: {doc: The share of the packets that is dropped., is: share, default: 100%}
    """

    def check(self, names: Names) -> Shape:
        names.service(self.keys.get("from", []))
        for key in ("target", "from"):
            for written, name in services_in(self.keys.get(key, []), names):
                if name not in names.own_networks:
                    names.problem(written, f"'{name}' has no network of its own: give it `network: own`")
        if "from" in self.keys and names.known(self.keys.get("clients")) is True:
            names.problem(self.keys["from"], "`clients: true` stands in place of `from`: write a partition for each")
        names.service(self.keys["target"])
        names.text({key: value for key, value in self.keys.items() if key not in ("target", "from")})
        return self.result_shape()

    async def run(self, ctx: Context[object]) -> None:
        keys = self.settings(ctx)
        targets = self._side(ctx, keys, "target")
        loss = float(to_text(keys.get("loss", "100%")).removesuffix("%")) / 100
        partition = Partition(targets, self._far_side(ctx, keys, targets), keys.get("direction", "both"), loss)
        network = ctx.services.network
        assert network

        async def end() -> None:
            await _end(ctx, network, partition)

        ctx.own(end)
        ctx.fault("partition", *targets)
        await network.impose(partition)

    def _side(self, ctx: Context[object], keys: Mapping[str, Any], key: str) -> tuple[str, ...]:
        instances = self.instances(ctx, {"target": keys[key]})
        if not instances:
            raise Failure("the target is empty" if key == "target" else "`from` is empty")
        for instance in instances:
            if not instance.definition.has_own_network:
                raise Failure(f"{instance.name} has no network of its own: give its service `network: own`")
        return tuple(instance.name for instance in instances)

    def _far_side(
        self, ctx: Context[object], keys: Mapping[str, Any], targets: Sequence[str]
    ) -> tuple[str, ...] | PartitionSide:
        """A partition with nothing on one side would let a failure test pass without a failure."""
        if keys.get("clients"):
            if "from" in keys:
                raise Failure("`clients: true` stands in place of `from`: write a partition for each")
            return PartitionSide.CLIENTS
        if "from" in keys:
            far_side = self._side(ctx, keys, "from")
            if len({*targets, *far_side}) == 1:
                raise Failure(f"{targets[0]} cannot be cut off from itself")
            return far_side
        services = [name for name, each in ctx.services.definitions.items() if each.has_own_network]
        if all(instance.name in targets for instance in ctx.services.find(services)):
            raise Failure(
                "no other instance has its own network, so this would cut nothing: "
                "name the other side with `from`, or write `clients: true`"
            )
        return PartitionSide.OTHERS


class Heal(Targeted[Healed]):
    schema = """
        doc: End the partitions that name it as `target` or in `from`, or a proxy's shape. So does the cell's end.
        forms:
          string array: {}
          object:
            required: [target]
            properties:
              target: {doc: "A service, an instance, or a list.", is: target}
    """

    causes_fault = False

    async def run(self, ctx: Context[Healed]) -> None:
        instances = self.instances(ctx, self.settings(ctx))
        if not instances:
            raise Failure("the target is empty")
        for instance in instances:
            if not instance.definition.has_own_network and not instance.definition.is_proxy:
                raise Failure(f"{instance.name} is no proxy, and has no network of its own")
        network, names = ctx.services.network, {instance.name for instance in instances}
        partitions = [each for each in network.partitions if names.intersection(each.named)] if network else []
        shaped = [instance for instance in instances if _is_shaped(instance)]
        if paused := [instance.name for instance in shaped if instance.paused]:
            raise Failure(f"{paused[0]} is paused")
        healed = [*(name for each in partitions for name in each.targets), *(each.name for each in shaped)]
        if healed:
            ctx.fault("heal", *dict.fromkeys(healed), repair=True)
        elif not ctx.late:
            ctx.warn(f"heal {self.describe_in(ctx.scope)}: no partition names it, and it is not shaped")
        ctx.result["dropped"] = 0
        for partition in partitions:
            assert network
            ctx.result["dropped"] += await _end(ctx, network, partition)
        for instance in shaped:
            assert instance.link
            await instance.link.shape(Shaping())


def _is_shaped(instance: Instance) -> bool:
    return instance.running and instance.link is not None and instance.link.shaping != Shaping()


async def _end(ctx: Context[object], network: Network, partition: Partition) -> int:
    """Gives the packets that it dropped, if it was still in force."""
    dropped = await network.lift(partition)
    if dropped == 0 and partition not in network.effective:
        ctx.warn(
            f"The partition of {partition} dropped nothing, so it tested nothing: "
            "hold it for longer, and see that the two sides talk to each other at `addr.X`."
        )
    return dropped or 0


def services_in(target: object, names: Names) -> list[tuple[object, str]]:
    """The services that a target names outright, each with the text that does."""
    found = []
    services = names.shapes["services"].keys or {}
    for written in target if isinstance(target, list) else [target]:
        if isinstance(name := names.known(written), str):
            service = name if name in services else name.rpartition("-")[0]
            if service in services:
                found.append((written, service))
    return found
