"""The limits on a load's `machines` and `processes`, for every cell, before any runs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from runner.expr import ExprError, Scope, bare, render
from runner.expr.errors import BeyondLimit
from runner.load.control.cluster.url import ClusterUrl, too_many_machines
from runner.spec.schema.checking import conform

KEYS = ("machines", "processes")


def check_load_limits(root: Mapping[str, Any], scopes: Iterable[Scope], cluster: ClusterUrl | None) -> None:
    """Raise BeyondLimit for a load that would run and be refused. What only the run can know is left to the run.

    `root` is a valid scenario, and `scopes` has one for each row of its matrix. `validate` has no `cluster`: a scenario
    may be meant for any.
    """
    routines = root.get("routines", {})
    phases = [root.get(phase, []) for phase in ("setup", "steps", "teardown")]
    if not any(_has_sizes(steps) for steps in (*phases, *routines.values())):
        return
    for scope in scopes:
        for steps in phases:
            for load, inner in _loads(steps, scope, routines):
                _check(load, inner, cluster)


def _has_sizes(steps: list[Any]) -> bool:
    for step in steps:
        block = step.get("for_each") or step.get("defer") or {}
        if any(key in step.get("load", ()) for key in KEYS) or _has_sizes(block.get("steps", [])):
            return True
    return False


def _loads(steps: list[Any], scope: Scope, routines: Mapping[str, Any]) -> Iterator[tuple[Mapping[str, Any], Scope]]:
    """The loads that are known to be reached, each with the names that are known there."""
    for step in steps:
        with suppress(ExprError):
            if "if" in step and not bare(step["if"]).holds(scope):
                continue
            if "load" in step:
                yield step["load"], scope
            elif "defer" in step:
                yield from _loads(step["defer"]["steps"], scope, routines)
            elif "call" in step:
                call = step["call"] if isinstance(step["call"], Mapping) else {"routine": step["call"]}
                args = render(call.get("with", {}), scope)
                yield from _loads(routines[call["routine"]], {**scope, "args": args}, routines)
            elif "for_each" in step and _has_sizes([step]):
                loop = step["for_each"]
                items = render(loop["in"], scope)
                for index, item in enumerate(items if isinstance(items, list) else ()):
                    yield from _loads(loop["steps"], {**scope, loop.get("as", "item"): item, "index": index}, routines)


def _check(load: Mapping[str, Any], scope: Scope, cluster: ClusterUrl | None) -> None:
    for key in KEYS:
        try:
            count = render(load.get(key), scope)
        except ExprError:
            continue
        if not isinstance(count, int | float):
            continue
        try:
            conform(count, "load", key)
        except ExprError as error:
            raise BeyondLimit(str(error)).at(load[key]).at(load) from None
        if key == "machines" and cluster and (problem := too_many_machines(int(count), cluster)):
            raise BeyondLimit(problem).at(load[key]).at(load)
