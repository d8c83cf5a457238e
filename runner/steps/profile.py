"""The modifier `profile` as it is written: whether it is on, with which profiler, and on what."""

from collections.abc import Mapping
from typing import Any

from runner.expr import ExprError, Scope, bare, render
from runner.process.profilers.base import DEFAULT_RATE, Profiler
from runner.process.profilers.perf import Perf
from runner.process.profilers.py_spy import PySpy
from runner.spec.names import Names
from runner.spec.nodes import key_of
from runner.spec.schema.checking import conform
from runner.spec.step import Step

PROFILERS: Mapping[str, type[Profiler]] = {each.name: each for each in (Perf, PySpy)}
_VERBS_WITH_A_COMMAND = ("run", "shell")


def check(step: Step, names: Names) -> None:
    keys = dict(step.modifiers.profile or {})
    if "if" in keys:
        names.condition(keys.pop("if"))
    if "target" in keys:
        names.service(keys.pop("target"))
    elif step.verb not in _VERBS_WITH_A_COMMAND:
        where = key_of(dict(step.written), "profile")
        names.problem(where, f"`{step.verb}` has no command of its own to profile: name a service as `target`")
    names.text(keys)
    names.conform(keys, "profile")


def is_wanted(step: Step, scope: Scope) -> bool:
    condition = (step.modifiers.profile or {}).get("if", True)
    try:
        return bare(condition).holds(scope)
    except ExprError as error:
        raise error.at(condition) from None


def profiler_of(step: Step, scope: Scope) -> Profiler | None:
    """None if `with` is empty."""
    written = step.modifiers.profile or {}
    try:
        keys: dict[str, Any] = {key: render(written[key], scope) for key in ("with", "rate", "dwarf") if key in written}
        conform(keys, "profile")
    except ExprError as error:
        raise error.at(written) from None
    name = keys.get("with", Perf.name)
    return PROFILERS[name](int(keys.get("rate", DEFAULT_RATE)), keys.get("dwarf", False)) if name else None
