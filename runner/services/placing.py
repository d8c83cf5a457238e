"""Which place each instance of a cell gets."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from runner.expr import ExprError, Scope
from runner.results.failures import Failure
from runner.services.definition import ServiceDefinition
from runner.services.network.network import Network
from runner.services.places.away import Away
from runner.services.places.here import Here
from runner.services.places.hosts import Hosts
from runner.services.places.place import LOOPBACK, Place
from runner.services.places.ssh import Seat, seats
from runner.services.terms import NO_OWN_NETWORK, terms_of
from runner.services.whereabouts import described

APART_FROM_OWN_NETWORKS = (
    "a run that has a service with `network: own` leaves the machine's network, so it cannot reach other hosts. "
    "Partitions are between namespaces on one machine: leave out `ssh` or `network`"
)


def seat_of(definition: ServiceDefinition, index: int, scope: Scope) -> Seat:
    """`index` counts from 1."""
    found = seats(definition.ssh, scope, definition.folder(Path.cwd()))
    return found[(index - 1) % len(found)]


@dataclass
class Placing:
    """`scratch` is where the cell's instances have their folders on this machine."""

    scratch: Path
    network: Network | None
    hosts: Hosts
    on_lost: Callable[[Failure], None]
    on_place: Callable[[str, list[str]], None]

    def __post_init__(self) -> None:
        self._folder_away = uuid.uuid4().hex[:8]

    def place(self, name: str, index: int, definition: ServiceDefinition, scope: Scope) -> Place:
        seat = seat_of(definition, index, scope)
        home, folder, address = self.scratch / name, definition.folder(Path.cwd()), seat.address or LOOPBACK
        if seat.destination.to:
            if self.network:
                raise ExprError(APART_FROM_OWN_NETWORKS).at(definition.ssh)
            home = folder = self.hosts.get(seat.destination).root / self._folder_away / name
            address = seat.address or self.hosts.name_of(seat.destination)
        early = {"name": name, "index": index, "host": address, "dir": str(home)}
        terms = terms_of(definition, {**scope, "self": early}, folder)
        if terms.container and self.network:
            raise ExprError(NO_OWN_NETWORK).at(definition.image)
        image = terms.container.image if terms.container else ""
        self.on_place(definition.name, [described(seat.destination.to, image, terms.limits)])
        if seat.destination.to or terms.container:
            return Away(self.hosts.get(seat.destination), address, home, terms, self.on_lost)
        if definition.has_own_network:
            assert self.network
            return self.network.place(name, home, terms)
        return Here(home, terms, address)
