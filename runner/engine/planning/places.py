"""Before the run: whether the hosts that its services name can be used. Those that setup names are tried later."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from runner.engine.planning.plan import Plan
from runner.expr import ExprError, Scope, render, render_text
from runner.process.reaper import Reaper
from runner.results.failures import Failure
from runner.services.addresses import fixed_addresses
from runner.services.definition import ServiceDefinition, parse_services
from runner.services.places.hosts import Hosts
from runner.services.places.ssh import Destination, seats


@dataclass(frozen=True)
class Need:
    """What a service asks of one machine."""

    service: str
    destination: Destination
    user: str
    ports: tuple[int, ...]


def needs(plan: Plan) -> list[Need]:
    services = parse_services(plan.root.get("services", {})).values()
    found: list[Need] = []
    for service in services:
        varies = "ssh" in service.keys
        for scope in ({**plan.scope, "matrix": row.values} for row in (plan.rows if varies else plan.rows[:1])):
            with suppress(ExprError):  # it reads what only the run knows
                found += _needs_of(service, scope, plan)
    return list(dict.fromkeys(found))


def _needs_of(service: ServiceDefinition, scope: Scope, plan: Plan) -> Iterator[Need]:
    user, count = "", None
    with suppress(ExprError):
        user = render_text(service.user, scope)
    with suppress(ExprError, TypeError, ValueError):
        count = int(render(service.replicas, scope)) if service.is_replicated else 1
    ports = tuple(address.port for address in fixed_addresses(service, scope).values())
    for seat in seats(service.ssh, scope, service.folder(plan.scenario.folder))[:count]:
        yield Need(service.name, seat.destination, user, ports)


def is_local(service: ServiceDefinition, plan: Plan) -> bool:
    """Whether an instance of it is known to run on this machine."""
    if "ssh" not in service.keys:
        return True
    return any(need.service == service.name and not need.destination.to for need in needs(plan))


async def lacking(plan: Plan, hosts: Hosts) -> list[str]:
    """It connects to all at once, and the run goes on with these connections."""
    found = await asyncio.gather(*(_lack(need, hosts) for need in needs(plan) if need.destination.to))
    return list(dict.fromkeys(filter(None, found)))


async def _lack(need: Need, hosts: Hosts) -> str | None:
    try:
        hosts.name_of(need.destination)
        await (host := hosts.get(need.destination)).connect()
    except Failure as failure:
        return str(failure)
    try:
        await host.request("try_user", user=need.user)
        if taken := await host.request("taken", ports=need.ports):
            return f"port {taken[0]} is in use on {host.name}: the service {need.service} needs it"
    except Failure as failure:
        return f"the service {need.service} cannot start: {failure}"
    return None


def tried(plan: Plan) -> list[str]:
    """`lacking`, for a dry run."""

    async def trial() -> list[str]:
        async with Reaper() as reaper, Hosts(reaper, plan.scenario.env) as hosts:
            return await lacking(plan, hosts)

    return asyncio.run(trial()) if any(need.destination.to for need in needs(plan)) else []
