"""`shape`."""

import asyncio
from functools import partial
from typing import Any

from runner.expr import ExprError, seconds, size
from runner.expr.shapes import Shape
from runner.results.failures import Failure
from runner.services.instance import Instance
from runner.services.link import Shaping
from runner.spec.names import UNKNOWN, Names
from runner.steps.base import Context, NoKeys
from runner.steps.targets import Targeted


def _bytes_per_s(value: Any) -> float:
    if (amount := size(value.strip().removesuffix("/s") if isinstance(value, str) else value)) <= 0:
        raise ExprError("`bandwidth` must be above zero; to let nothing through, write `cut: silent`")
    return amount


class ShapeLink(Targeted[NoKeys]):
    schema = """
        doc: Set the faults of a proxy's link, in place of any earlier ones. The target alone heals it.
        forms:
          string array: {}
          object:
            required: [target]
            properties:
              target: {doc: "A service, an instance, or a list.", is: target}
              delay: {doc: "Added in each direction, so a round trip takes twice this longer.", is: duration}
              jitter: {doc: The delay varies evenly by up to this much either way. Bytes stay in order., is: duration}
              bandwidth:
                doc: "Bytes per second in each direction, shared by the link's connections: `1MB` or `1MB/s`."
                type: [string, number]
              cut:
                doc: "`reset` breaks every connection, old and new. `silent` holds all bytes until the link is healed."
                enum: [reset, silent]
    """

    def check(self, names: Names) -> Shape:
        if "bandwidth" in self.keys and (value := names.known(self.keys["bandwidth"])) is not UNKNOWN:
            with names.reporting(self.keys["bandwidth"]):
                _bytes_per_s(value)
        target = names.known(self.keys["target"])
        shape = (names.shapes["services"].keys or {}).get(target) if isinstance(target, str) else None
        if shape and (keys := (shape.item or shape).keys) and "proxy" not in (keys["addr"].keys or {}):
            names.problem(self.keys["target"], f"'{target}' is no proxy: put a service with `proxy` in front of it")
        return super().check(names)

    async def run(self, ctx: Context[object]) -> None:
        keys = self.settings(ctx)
        shaping = Shaping(
            delay_s=seconds(keys.get("delay", "0s")),
            jitter_s=seconds(keys.get("jitter", "0s")),
            bytes_per_s=_bytes_per_s(keys["bandwidth"]) if "bandwidth" in keys else None,
            cut=keys.get("cut"),
        )
        healed = shaping == Shaping()
        instances, links = await self.living(ctx, keys), []
        for instance in instances:
            if not instance.link or instance.paused:
                raise Failure(f"{instance.name} is {'paused' if instance.link else 'no proxy'}")
            links.append(instance.link)
        kind = "heal" if healed else "cut" if shaping.cut else "shape"
        ctx.fault(kind, *(instance.name for instance in instances), repair=healed)
        connections = await asyncio.gather(*(link.shape(shaping) for link in links))
        for instance, count in zip(instances, connections, strict=True):
            if not count and not healed:
                ctx.own(partial(_warn_if_unused, ctx, instance))


async def _warn_if_unused(ctx: Context[object], instance: Instance) -> None:
    if instance.link and instance.running and not instance.paused and not await instance.link.connections():
        ctx.warn(f"Nothing ever connected to {instance.name}, so shaping it tested nothing: use its `addr.proxy`.")
