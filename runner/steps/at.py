"""The modifier `at`: a step's command runs where an instance lives."""

from contextlib import suppress

from runner.expr import ExprError, render
from runner.process.command import Command
from runner.process.reaper import SpawnError
from runner.process.started import Started
from runner.services.instance import Instance
from runner.spec.step import Step
from runner.steps.base import Context


def instance_of(step: Step, ctx: Context[object]) -> Instance | None:
    """The one that the step names, if any. It need not be running."""
    if (at := step.modifiers.at) is None:
        return None
    try:
        instances = ctx.services.find(render(at, ctx.scope))
        if len(instances) != 1:
            raise ExprError(f"`at` takes one instance, and this is {len(instances)}: name one, or use `for_each`")
    except ExprError as error:
        raise error.at(at) from None
    return instances[0]


async def spawn(step: Step, instance: Instance | None, command: Command, ctx: Context[object]) -> Started:
    if not instance:
        return await ctx.processes.spawn(command)
    await ctx.services.connect()
    with suppress(ExprError, SpawnError):  # a later step may make what is to be uploaded, and `start` insists on it
        await instance.upload(ctx.scope, ctx.env, step.folder)
    return await instance.spawn(command, ctx.processes)
