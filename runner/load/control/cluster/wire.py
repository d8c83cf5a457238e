"""What passes between the runner and its Dask workers, around the generators' own protocol.

All of it goes through the scheduler, and none of it is a Dask task: a task that is pinned to a lost worker waits for
ever unless the scheduler was configured for that, and cancelling a task does not stop it.

    runner to worker    `Client.run`, for the few things that are said once: launch, orders, end
    worker to runner    events on one topic: the generators' frames, and a sign of life when there are none
    the runner's pulse  a number in the scheduler's metadata; a worker that sees it stand still ends its generators
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

# One topic for all runs, because a scheduler keeps the last events of every topic for as long as it lives.
TOPIC = "runner"

PULSE_S = 0.25
POLL_S = 0.5
LEASE_S = 4.0  # with POLL_S, this keeps the end of the load within 5 s of the runner's
ALIVE_S = 1.25  # longer than a generator's interval, so that a running load needs no signs of life
SILENCE_S = 6.0


class Kind(IntEnum):
    ALIVE = 0
    FRAME = 1  # a generator's report, still encoded
    ENDED = 2  # a generator's process is gone: how, and then the end of its log
    QUIT = 3  # the shard has ended its generators: why


class Event(NamedTuple):
    """`serial` counts a shard's events from 0. Dask drops events while a client reconnects, and that must show."""

    session: str
    shard: int
    serial: int
    kind: int
    generator: int
    data: bytes


@dataclass(frozen=True)
class Launch:
    """One machine's part of one plan. `plan` is encoded, and only the generators open it."""

    run: str
    session: str
    shard: int
    generators: range
    plan: bytes = field(repr=False)  # it may hold secrets, and Dask logs the arguments of a call that fails
    offset_s: float
    wall_offset_s: float
