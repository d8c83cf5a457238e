"""The limits that depend on a cell's values, for every cell, before any runs. The rest is left to the run."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from runner.expr import ExprError, Scope, bare
from runner.spec.step import Step, StepTree
from runner.steps.control import ControlVerb
from runner.steps.verbs import verb_for


def check_limits(tree: StepTree, scopes: Iterable[Scope], cluster: str | None) -> None:
    """Raise BeyondLimit for a step that would run and be refused. `scopes` has one for each row of the matrix."""
    steps = [*tree.setup, *tree.steps, *tree.teardown]
    reached = set(tree.reached(steps))
    limited = {step for step in reached if verb_for(step).has_limits()}
    if not limited:
        return
    on_the_way = {step for step in reached if not limited.isdisjoint(tree.reached([step]))}

    def certain(steps: Sequence[Step], scope: Scope) -> Iterator[tuple[Step, Scope]]:
        """The limited steps that are known to run, each with the names that are known there."""
        for step in filter(on_the_way.__contains__, steps):
            with suppress(ExprError):
                condition = step.modifiers.condition
                if condition is not None and not bare(condition).holds(scope):
                    continue
                if step in limited:
                    yield step, scope
                elif isinstance(verb := verb_for(step), ControlVerb):
                    for inner in verb.inner_scopes(scope):
                        yield from certain(tree.within(step), inner)

    for scope in scopes:
        for step, known in certain(steps, scope):
            verb_for(step).check_limits(known, cluster)
