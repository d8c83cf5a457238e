"""The profilers that a run may use, found before it starts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from runner.engine.planning.plan import Plan
from runner.expr import ExprError, Scope, bare, render, render_text
from runner.process.profilers.base import Profiler
from runner.process.users import Account, other_user
from runner.results.failures import Failure
from runner.services.definition import parse_services
from runner.spec.nodes import listed
from runner.spec.step import Step
from runner.steps import profile
from runner.steps.control import ControlVerb
from runner.steps.verbs import verb_for


def profilers_of(plan: Plan) -> list[tuple[Profiler, Account | None]]:
    """Each with the user whose processes it samples, if that is not the runner's.

    A condition that only the run can tell counts as true. A `with` or a user that only the run can tell is left to it.
    """
    tree = plan.tree
    top = [*tree.setup, *tree.steps, *tree.teardown]
    on_the_way = {
        step for step in tree.reached(top) if any(each.modifiers.profile is not None for each in tree.reached([step]))
    }

    def used(steps: Sequence[Step], scope: Scope) -> Iterator[tuple[Profiler, Account | None]]:
        for step in filter(on_the_way.__contains__, steps):
            if not _may_hold(_runs, step, scope):
                continue
            if step.modifiers.profile is not None and _may_hold(profile.is_wanted, step, scope):
                with suppress(ExprError):
                    if profiler := profile.profiler_of(step, scope):
                        yield from ((profiler, user) for user in _sampled_users(step, scope, plan))
            for inner in _inner_scopes(step, scope):
                yield from used(tree.within(step), inner)

    scopes = [{**plan.scope, "matrix": row.values} for row in plan.rows] or [plan.scope]
    return list(dict.fromkeys(each for scope in scopes for each in used(top, scope)))


def _sampled_users(step: Step, scope: Scope, plan: Plan) -> Iterator[Account | None]:
    yield None
    written = (step.modifiers.profile or {}).get("target", step.modifiers.at)
    with suppress(ExprError, Failure):  # a user that cannot be become is named by itself
        names = [name for name in listed(render(written, scope)) if isinstance(name, str)]
        for service in parse_services(plan.root.get("services", {})).values():
            if any(service.name in (name, name.rpartition("-")[0]) for name in names):
                yield other_user(render_text(service.user, scope))


def _runs(step: Step, scope: Scope) -> bool:
    return step.modifiers.condition is None or bare(step.modifiers.condition).holds(scope)


def _may_hold(condition: Callable[[Step, Scope], bool], step: Step, scope: Scope) -> bool:
    try:
        return condition(step, scope)
    except ExprError:
        return True


def _inner_scopes(step: Step, scope: Scope) -> list[Scope]:
    verb = verb_for(step)
    with suppress(ExprError):
        if isinstance(verb, ControlVerb) and (known := list(verb.inner_scopes(scope))):
            return known
    return [scope]
