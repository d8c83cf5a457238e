"""The modifier `at`: a step's command runs where an instance lives."""

from runner.expr import ExprError, render
from runner.process.command import Command
from runner.process.process import Process
from runner.spec.step import Step
from runner.steps.base import Context


async def spawn(step: Step, command: Command, ctx: Context[object]) -> Process:
    """Start a step's command, at the instance that the step names, if any. That need not be running."""
    if (at := step.modifiers.at) is not None:
        try:
            instances = ctx.services.find(render(at, ctx.scope))
            if len(instances) != 1:
                raise ExprError(f"`at` takes one instance, and this is {len(instances)}: name one, or use `for_each`")
        except ExprError as error:
            raise error.at(at) from None
        await ctx.services.connect()
        return await instances[0].spawn(command, ctx.processes)
    return await ctx.processes.spawn(command)
