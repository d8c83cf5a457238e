"""Before the run: whether its services' hosts and images can be used. Those that setup names are tried later."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from runner.engine.planning.plan import Plan
from runner.expr import ExprError, Scope, render, render_text
from runner.process.limits import Limits
from runner.process.reaper import Reaper
from runner.results.failures import Failure
from runner.services.addresses import fixed_addresses
from runner.services.definition import ServiceDefinition, parse_services
from runner.services.places.hosts import Hosts
from runner.services.places.ssh import Destination, seats
from runner.services.places.terms import ContainerTerms, Terms
from runner.services.terms import engine_of, image_of, limits_of
from runner.services.whereabouts import described


@dataclass(frozen=True)
class Need:
    """What a service asks of one machine."""

    service: str
    destination: Destination
    terms: Terms
    ports: tuple[int, ...]

    @property
    def takes_agent(self) -> bool:
        return bool(self.destination.to or self.terms.container)


def needs(plan: Plan) -> list[Need]:
    services = parse_services(plan.root.get("services", {})).values()
    found: list[Need] = []
    for service in services:
        varies = service.keys.keys() & {"ssh", "image", "limits"}
        for scope in ({**plan.scope, "matrix": row.values} for row in (plan.rows if varies else plan.rows[:1])):
            with suppress(ExprError):  # it reads what only the run knows
                found += _needs_of(service, scope, plan)
    return list(dict.fromkeys(found))


def _needs_of(service: ServiceDefinition, scope: Scope, plan: Plan) -> Iterator[Need]:
    image, user, limits, count = image_of(service, scope), "", Limits(), None
    container = ContainerTerms(image, engine_of(service, scope)) if image else None
    with suppress(ExprError):
        user = render_text(service.user, scope)
    with suppress(ExprError):
        limits = limits_of(service, scope)
    with suppress(ExprError, TypeError, ValueError):
        count = int(render(service.replicas, scope)) if service.is_replicated else 1
    ports = tuple(address.port for address in fixed_addresses(service, scope).values())
    for seat in seats(service.ssh, scope, service.folder(plan.scenario.folder))[:count]:
        yield Need(service.name, seat.destination, Terms(user, limits, container), ports)


def foreseen(plan: Plan) -> dict[str, set[str]]:
    """Each service's places, as far as they are known now, so that a run that ends early is still of its kind."""
    found: dict[str, set[str]] = {}
    for service in parse_services(plan.root.get("services", {})).values():
        for row in plan.rows if service.keys.keys() & {"ssh", "image", "limits"} else ():
            scope = {**plan.scope, "matrix": row.values}
            with suppress(ExprError, TypeError, ValueError):
                count = int(render(service.replicas, scope)) if service.is_replicated else 1
                image, limits = image_of(service, scope), limits_of(service, scope)
                taken = seats(service.ssh, scope, service.folder(plan.scenario.folder))[:count]
                found.setdefault(service.name, set()).update(
                    described(seat.destination.to, image, limits) for seat in taken
                )
    return found


def is_local(service: ServiceDefinition, plan: Plan) -> bool:
    """Whether an instance of it is known to run on this machine."""
    if "ssh" not in service.keys:
        return True
    return any(need.service == service.name and not need.destination.to for need in needs(plan))


def is_bare(service: ServiceDefinition, plan: Plan) -> bool:
    """Whether an instance of it is known to run on this machine, and in no container."""
    if not service.keys.keys() & {"ssh", "image"}:
        return True
    return any(need.service == service.name and not need.takes_agent for need in needs(plan))


async def lacking(plan: Plan, hosts: Hosts) -> list[str]:
    """It connects to all at once, and the run goes on with these connections."""
    may_make_images = "builds" in plan.root or any(
        step.contents.writes_files for step in plan.tree.reached(plan.tree.setup)
    )
    wanted = [need for need in needs(plan) if need.takes_agent]
    found = await asyncio.gather(*(_lack(need, hosts, with_image=not may_make_images) for need in wanted))
    return list(dict.fromkeys(filter(None, found)))


async def _lack(need: Need, hosts: Hosts, *, with_image: bool) -> str | None:
    try:
        if need.destination.to:
            hosts.name_of(need.destination)
        await (host := hosts.get(need.destination)).connect()
    except Failure as failure:
        return str(failure)
    try:
        await host.request("try", terms=need.terms.record(), with_image=with_image)
        if host.name and (taken := await host.request("taken", ports=need.ports)):
            return f"port {taken[0]} is in use on {host.name}: the service {need.service} needs it"
    except Failure as failure:
        return f"the service {need.service} cannot start: {failure}"
    return None


def tried(plan: Plan) -> list[str]:
    """`lacking`, for a dry run."""

    async def trial() -> list[str]:
        async with Reaper() as reaper, Hosts(reaper, plan.scenario.env) as hosts:
            return await lacking(plan, hosts)

    return asyncio.run(trial()) if any(need.takes_agent for need in needs(plan)) else []
