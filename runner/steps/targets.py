"""What the verbs that act on services share."""

from collections.abc import Mapping, Sequence
from typing import Any

from runner.expr import ExprError, render, to_text
from runner.expr.shapes import Shape
from runner.probes.source import Surroundings
from runner.results.failures import Failure
from runner.services.instance import Instance
from runner.services.places.firing import Mark, Moment
from runner.spec.extension import R
from runner.spec.names import Names
from runner.spec.schema.checking import conform
from runner.steps.base import Context, Verb


def surroundings(ctx: Context[object]) -> Surroundings:
    return Surroundings(ctx.scope, ctx.env, ctx.processes, ctx.services)


def marking(ctx: Context[object], kind: str, targets: Sequence[str], *, repair: bool = False) -> Mark:
    """What puts a signal on the timeline, at the moment at which it was sent where its targets are."""

    def mark(moment: Moment | None) -> None:
        if targets and moment:
            ctx.fault(kind, *targets, repair=repair, at_s=moment.at - ctx.epoch, uncertainty_s=moment.uncertainty_s)
        elif targets:
            ctx.fault(kind, *targets, repair=repair)

    return mark


class Targeted(Verb[R]):
    """A verb whose value is a target, or a mapping with `target`."""

    needs_the_run = True  # and by the time of `runner cleanup`, a process id may be another program's
    causes_fault = True

    @property
    def keys(self) -> Mapping[str, Any]:
        return self.arguments if isinstance(self.arguments, Mapping) else {"target": self.arguments}

    def check(self, names: Names) -> Shape:
        names.service(self.keys.get("target", []))
        names.text({key: value for key, value in self.keys.items() if key != "target"})
        return self.result_shape()

    def describe(self) -> str:
        target = self.keys.get("target", [])
        others = [f"{key} {to_text(value)}" for key, value in self.keys.items() if key != "target"]
        return ", ".join([*map(to_text, target if isinstance(target, list) else [target]), *others])

    def settings(self, ctx: Context[object]) -> dict[str, Any]:
        """The long form, evaluated."""
        keys: dict[str, Any] = render(self.keys, ctx.scope)
        try:
            conform(keys, "step", self.step.verb)
        except ExprError as error:
            raise error.at(self.step.written) from None
        return keys

    def instances(self, ctx: Context[object], keys: Mapping[str, Any]) -> list[Instance]:
        try:
            return ctx.services.find(keys["target"])
        except ExprError as error:
            raise error.at(self.step.written) from None

    async def living(self, ctx: Context[object], keys: Mapping[str, Any]) -> list[Instance]:
        """A fault that hit nothing would let a failure test pass without a failure."""
        instances = self.instances(ctx, keys)
        if not instances:
            raise Failure("the target is empty")
        for instance in instances:
            await instance.settle()
            if not instance.running:
                raise Failure(f"{instance.name} is not running")
        return instances
