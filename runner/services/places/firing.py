"""Signals that reach instances in several places as one event."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from runner.process.reach import Reach
from runner.services.places import here
from runner.services.places.away import Away
from runner.services.places.host import Host
from runner.services.places.place import Place, Shot


@dataclass(frozen=True)
class Moment:
    """A time on the monotonic clock, give or take `uncertainty_s`."""

    at: float
    uncertainty_s: float


Mark = Callable[[Moment | None], None]  # puts the event on the timeline; None is now


async def fire(shots: Sequence[Shot], mark: Mark = lambda _: None) -> dict[Place, Reach | None]:
    """It takes one round trip to all hosts at once, and returns when a pause is in force.

    So an agent's instances cannot be looked at first. This gives what the signal met in each: None if it had exited.
    """
    by_host: dict[Host, list[tuple[Away, Shot]]] = {}
    for shot in shots:
        if isinstance(shot.place, Away):
            by_host.setdefault(shot.place.link, []).append((shot.place, shot))
    local = [shot for shot in shots if not isinstance(shot.place, Away)]
    volleys = here.volleys(local) if local else []
    requests = [
        link.answer("fire", shots=[(place.key, shot.number, shot.stops) for place, shot in own])
        for link, own in by_host.items()
    ]
    if not requests:
        mark(None)
    moments = [time.monotonic()] if local else []
    for volley in volleys:
        volley.send()
    met: dict[Place, Reach | None] = {}
    for own, answer in zip(by_host.values(), await asyncio.gather(*requests), strict=True):
        moments += [bound for moment in answer.result["fired"] for bound in answer.bounds(moment)]
        for (place, _), reach in zip(own, answer.result["reaches"], strict=True):
            met[place] = reach and Reach.from_record(reach)
    if requests:
        mark(Moment((min(moments) + max(moments)) / 2, (max(moments) - min(moments)) / 2))
    await here.until_paused(local)
    return met
