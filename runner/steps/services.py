"""`start`, `stop` and `restart`."""

import asyncio
from collections.abc import Sequence

from runner.expr.shapes import BOOLEAN, record
from runner.results.failures import Failure
from runner.services import readiness
from runner.services.instance import Instance
from runner.steps.base import Context
from runner.steps.targets import Targeted, surroundings


class _Lifecycle(Targeted):
    async def start(self, ctx: Context, instances: Sequence[Instance], *, fresh: bool) -> None:
        for instance in instances:
            await instance.stop()  # it may still be acting on a signal, or have left children
            if fresh:
                instance.empty()
        for instance in instances:
            if instance.was_ready:
                ctx.fault("start", instance.name, repair=True)
        ctx.services.starting(instances)
        await readiness.start(instances, surroundings(ctx), self.folder)

    async def stop(self, ctx: Context, instances: Sequence[Instance]) -> None:
        running = [instance for instance in instances if instance.running]
        await ctx.services.announce(running, "stop")
        for instance in running:
            ctx.fault(self.spec.verb, instance.name)
        forced = await asyncio.gather(*(instance.stop() for instance in instances))
        ctx.result["forced"] = any(forced)
        if names := [instance.name for instance, killed in zip(instances, forced, strict=True) if killed]:
            ctx.warn(f"{', '.join(names)} did not stop within `stop.grace`, and was killed")


class Start(_Lifecycle):
    async def run(self, ctx: Context) -> None:
        keys = self.settings(ctx)
        instances = self.instances(ctx, keys)
        down = [instance for instance in instances if not instance.running or instance.ending]
        if instances and not down:
            raise Failure("it is running already: use `restart`")
        ctx.proceed()
        await self.start(ctx, down, fresh=keys.get("fresh", False))


class Stop(_Lifecycle):
    shape = record(forced=BOOLEAN)

    async def run(self, ctx: Context) -> None:
        keys = self.settings(ctx)
        instances = self.instances(ctx, keys)
        if not any(instance.running for instance in instances) and not ctx.late:
            ctx.warn(f"stop {self.describe()}: it was not running")
        ctx.proceed()
        await self.stop(ctx, instances)
        for instance in instances if keys.get("fresh") else ():
            instance.empty()


class Restart(_Lifecycle):
    shape = record(forced=BOOLEAN)

    async def run(self, ctx: Context) -> None:
        keys = self.settings(ctx)
        if not (instances := self.instances(ctx, keys)):
            raise Failure("the target is empty")
        ctx.proceed()
        await self.stop(ctx, instances)
        await self.start(ctx, instances, fresh=keys.get("fresh", False))
