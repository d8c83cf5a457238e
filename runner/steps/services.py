"""`start`, `stop` and `restart`."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, TypedDict

from runner.results.failures import Failure
from runner.services import readiness, strangers
from runner.services.instance import Instance, signal_all
from runner.spec.extension import R
from runner.steps import misses
from runner.steps.base import Context
from runner.steps.targets import Targeted, marking, surroundings


class Started(TypedDict):
    elapsed_s: Annotated[float, "Seconds until all were ready."]


class Stopped(TypedDict):
    forced: Annotated[bool, "Whether an instance needed KILL."]


class _Lifecycle(Targeted[R]):
    async def start(self, ctx: Context[object], instances: Sequence[Instance], *, fresh: bool) -> float:
        """Gives the time that went on making networks, uploading and looking for strangers."""
        for instance in instances:
            await instance.stop()  # it may still be acting on a signal, or have left children
            if fresh:
                await instance.empty()
        began = ctx.now()
        await ctx.services.connect()
        await readiness.upload(instances, surroundings(ctx), self.folder)
        for warning in await strangers.look_for(instances, surroundings(ctx), self.folder):
            ctx.warn(warning)
        looked_s = ctx.now() - began
        if again := [instance.name for instance in instances if instance.was_ready]:
            ctx.fault("start", *again, repair=True)
        ctx.services.starting(instances)
        await readiness.start(instances, surroundings(ctx), self.folder)
        return looked_s

    async def stop(self, ctx: Context[Stopped], instances: Sequence[Instance]) -> None:
        reaches = await misses.reaches(instances)
        for instance, reach in reaches.items():
            misses.check_stop(ctx, instance, reach)
        running = [instance for instance in instances if instance.running]
        await ctx.services.announce(running, "stop")
        for instance in instances:
            await instance.settle()
        met = await signal_all(instances, None, marking(ctx, self.step.verb, [each.name for each in running]))
        for instance, found in met.items():
            if found:
                misses.check_stop(ctx, instance, reaches.setdefault(instance, found))
        killed = await asyncio.gather(*(instance.finish() for instance in instances))
        forced = [instance for instance, took_kill in zip(instances, killed, strict=True) if took_kill]
        ctx.result["forced"] = bool(forced)
        misses.check_gone(instances)
        for instance in forced:
            if instance in reaches:
                misses.check_forced(ctx, instance, reaches[instance])
        if forced:
            ctx.warn(f"{', '.join(each.name for each in forced)} did not stop within `stop.grace`, and was killed")


class StartService(_Lifecycle[Started]):
    schema = """
        doc: Start the instances that are not running, together, and wait until all are ready.
        is: lifecycle
    """
    causes_fault = False

    async def run(self, ctx: Context[Started]) -> None:
        keys = self.settings(ctx)
        instances = self.instances(ctx, keys)
        down = [instance for instance in instances if not instance.running or instance.ending]
        if instances and not down:
            raise Failure("it is running already: use `restart`")
        ctx.proceed()
        began = ctx.now()
        looked_s = await self.start(ctx, down, fresh=keys.get("fresh", False))
        # Scenarios record this as the time that a service takes to start.
        ctx.result["elapsed_s"] = round(ctx.now() - began - looked_s, 6)


class StopService(_Lifecycle[Stopped]):
    schema = """
        doc: Stop those that run.
        is: lifecycle
    """

    async def run(self, ctx: Context[Stopped]) -> None:
        keys = self.settings(ctx)
        instances = self.instances(ctx, keys)
        if not any(instance.running for instance in instances) and not ctx.late:
            ctx.warn(f"stop {self.describe()}: it was not running")
        ctx.proceed()
        await self.stop(ctx, instances)
        for instance in instances if keys.get("fresh") else ():
            await instance.empty()


class RestartService(_Lifecycle[Stopped]):
    schema = """
        doc: '`stop`, then `start`.'
        is: lifecycle
    """

    async def run(self, ctx: Context[Stopped]) -> None:
        keys = self.settings(ctx)
        if not (instances := self.instances(ctx, keys)):
            raise Failure("the target is empty")
        ctx.proceed()
        await self.stop(ctx, instances)
        await self.start(ctx, instances, fresh=keys.get("fresh", False))
