"""Whether the machine has what a scenario `requires`."""

import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.engine.planning import places
from runner.engine.planning.imports import import_error
from runner.engine.planning.plan import Plan
from runner.expr import ExprError, bare, render, render_text, to_text
from runner.process.cgroups.cgroup import try_limits
from runner.process.ports import is_free
from runner.process.users import other_user
from runner.results.failures import Failure
from runner.services.addresses import fixed_addresses
from runner.services.definition import parse_services
from runner.spec.nodes import folder_of, listed
from runner.spec.problems import BadInput, Position, Problem
from runner.spec.schema.checking import conform

# What is wrong when the thing is lacking, and when it is there though it should be `absent`.
_WORDS = {
    "commands": ("the command {} is not on PATH", "the command {} is on PATH"),
    "files": ("there is no file {}", "the file {} exists"),
    "env": ("the variable {} is not set", "the variable {} is set"),
    "ports": ("port {} is in use", "port {} is free"),
}


@dataclass(frozen=True)
class Requirement:
    name: str
    absent: bool
    warn: bool
    hint: str | None


@dataclass(frozen=True)
class Unmet:
    text: str
    warn: bool


def unmet(plan: Plan) -> list[Unmet]:
    found = []
    for kind, nodes in plan.root.get("requires", {}).items():
        for node in nodes:
            folder = folder_of(node, plan.scenario.folder)
            try:
                for each in _requirements(node, plan):
                    if text := _complaint(kind, each, folder, plan.scenario.env):
                        found.append(Unmet(text if each.hint is None else f"{text}: {each.hint}", each.warn))
            except ExprError as error:
                raise _bad(error.at(node), plan) from None
    found += [*_taken_ports(plan), *_unusable_users(plan), *_unenforceable_limits(plan)]
    return [*found, *_for_own_networks(plan), *_for_profiles(plan)]


def _for_profiles(plan: Plan) -> Iterator[Unmet]:
    if all(step.modifiers.profile is None for step in plan.tree.every_step()):
        return
    from runner.engine.planning.profilers import profilers_of
    from runner.process.profilers.trial import lacking

    for text in dict.fromkeys(lacking(profiler, plan.scenario.env, user) for profiler, user in profilers_of(plan)):
        if text:
            yield Unmet(f"`profile` needs {text}", warn=False)


def _unusable_users(plan: Plan) -> Iterator[Unmet]:
    for service in parse_services(plan.root.get("services", {})).values():
        try:
            if places.is_bare(service, plan):
                other_user(render_text(service.user, plan.scope))
        except ExprError:
            continue  # it reads what only the run knows
        except Failure as failure:
            yield Unmet(f"the service {service.name} cannot start: {failure}", warn=False)


def _unenforceable_limits(plan: Plan) -> Iterator[Unmet]:
    if not any("limits" in service.keys for service in parse_services(plan.root.get("services", {})).values()):
        return
    for limits, service in {
        need.terms.limits: need.service for need in places.needs(plan) if not need.takes_agent
    }.items():
        try:
            try_limits(limits)
        except Failure as failure:
            yield Unmet(f"the service {service} cannot start: {failure}", warn=False)


def _for_own_networks(plan: Plan) -> Iterator[Unmet]:
    if not plan.has_own_networks:
        return
    from runner.load.control.cluster import url
    from runner.services.network import trial

    for text in trial.lacking():
        yield Unmet(f"`network: own` needs {text}", warn=False)
    if plan.options.cluster and not isinstance(url.parse(plan.options.cluster), url.Local):
        yield Unmet("other machines cannot reach a service with `network: own`: leave out --cluster", warn=False)


def _taken_ports(plan: Plan) -> Iterator[Unmet]:
    """A service's fixed ports are required without being listed."""
    for service in parse_services(plan.root.get("services", {})).values():
        try:
            addresses = fixed_addresses(service, plan.scope).values()
        except ExprError as error:
            raise _bad(error, plan) from None
        for address in addresses:
            if not service.has_own_network and places.is_local(service, plan) and not is_free(address.port):
                yield Unmet(f"port {address.port} is in use: the service {service.name} needs it", warn=False)


def _bad(error: ExprError, plan: Plan) -> BadInput:
    where = error.where if isinstance(error.where, Position) else Position(plan.scenario.document.path)
    return BadInput([Problem(where, str(error))])


def _requirements(node: object, plan: Plan) -> Iterator[Requirement]:
    """One for each name in an entry, or none if its `if` does not hold."""
    long = dict(node) if isinstance(node, Mapping) else {"name": node}
    if bare(long.pop("if", True)).holds(plan.scope):
        entry = render(long, plan.scope)
        for name in listed(entry["name"]):
            conform(entry | {"name": name}, "requirement")
            hint = to_text(entry["hint"]) if "hint" in entry else None
            yield Requirement(to_text(name), entry.get("absent", False), entry.get("warn", False), hint)


def _complaint(kind: str, requirement: Requirement, folder: Path, env: Mapping[str, str]) -> str | None:
    """None if the requirement is met."""
    if kind == "python":
        return _module_complaint(requirement, folder, env)
    if _present(kind, requirement.name, folder, env) != requirement.absent:
        return None
    is_lacking, is_there = _WORDS[kind]
    name = os.path.abspath(folder / requirement.name) if kind == "files" else requirement.name
    return (is_there if requirement.absent else is_lacking).format(name)


def _module_complaint(requirement: Requirement, folder: Path, env: Mapping[str, str]) -> str | None:
    subject = f"the Python module {requirement.name}"
    try:
        error = import_error(requirement.name, folder, env)
    except Failure as failure:
        return f"{subject} could not be checked ({failure})"
    if requirement.absent:
        return None if error else f"{subject} can be imported"
    return f"{subject} cannot be imported ({error})" if error else None


def _present(kind: str, name: str, folder: Path, env: Mapping[str, str]) -> bool:
    if kind == "commands":
        return shutil.which(str(folder / name) if os.sep in name else name, path=env.get("PATH")) is not None
    if kind == "files":
        return os.path.exists(folder / os.path.expanduser(name))
    if kind == "env":
        return bool(env.get(name))
    if not (name.isdecimal() and 0 < int(name) < 2**16):
        raise ExprError(f"'{name}' is not a port: write a number from 1 to 65535")
    return is_free(int(name))
