"""Where an instance listens: on a free port of its place, or where its service's `ports` say."""

import re
from dataclasses import dataclass

from runner.expr import ExprError, Scope, render_text
from runner.services.definition import ServiceDefinition
from runner.services.places.place import LOOPBACK


@dataclass(frozen=True)
class Address:
    port: int
    host: str = LOOPBACK
    is_fixed: bool = False

    def __str__(self) -> str:
        is_bare_ipv6 = ":" in self.host and not self.host.startswith("[")
        return f"[{self.host}]:{self.port}" if is_bare_ipv6 else f"{self.host}:{self.port}"


def fixed_addresses(service: ServiceDefinition, scope: Scope, host: str = LOOPBACK) -> dict[str, Address]:
    """By name, those that the service does not leave to the runner."""
    found = {}
    for name, written in service.fixed_ports.items():
        if text := render_text(written, scope):
            match = re.fullmatch(r"(?:([^\s/]*):)?([0-9]{1,5})", text)
            if not match or not 0 < int(match[2]) < 2**16:
                raise ExprError(f"'{text}' is not a port: write a number from 1 to 65535, or host:port").at(name)
            if match[1] and service.has_own_network:
                raise ExprError(f"with `network: own` the host is `self.host`: write only the port of '{text}'").at(
                    name
                )
            found[str(name)] = Address(int(match[2]), match[1] or host, is_fixed=True)
    return found
