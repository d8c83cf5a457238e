"""Everything that a generator needs, on this machine or another. It is pickled, and refers to no file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

VERSION = 2  # of the plan and of the messages in protocol.py


@dataclass(frozen=True)
class Lanes:
    """Work that comes in `count` independent parts, such as streams, each with `depth` operations in flight.

    A lane belongs to one generator, whole, and has a schedule of its own. The load's `rate` is dealt to the lanes in
    turn. With `rate` here instead, each lane has that rate: all in step, or with `spread` at a random phase each.
    `pushed` lanes issue nothing: the driver reports what arrives, through `Generator.delivered`.
    """

    count: int
    depth: int = 1
    rate: float | None = None
    spread: bool = False
    pushed: bool = False


@dataclass(frozen=True)
class MixEntry:
    """One kind of operation in a `mix`, or the only kind in a flow.

    `names` index the load's: an operation that was never sent counts under them. `requests` and `sleeps_s` are those of
    its longest pass.
    """

    weight: float
    names: tuple[int, ...]
    requests: int
    sleeps_s: float


@dataclass(frozen=True)
class Work:
    """What a driver's `prepare` makes of its YAML.

    `settings` is the driver's own, in the terms of codec.py: file contents and not paths, and requests as
    `template.bind` gives them. `targets` are the names in `by_target`, which `Op.target` indexes; a `host:port` or a
    URL each. Without `lanes`, the load's `concurrency` and schedule are divided among the generators.
    """

    settings: Any
    targets: tuple[str, ...]
    lanes: Lanes | None = None
    request_timeout_s: float = 10.0  # unless the load gives one
    names: tuple[str, ...] = ()  # the keys of `by_name`
    entries: tuple[MixEntry, ...] = ()
    has_history: bool = False
    timed: tuple[str, ...] = ()  # the names of `op.timed` and of `op.measure` that Python code spells out
    measured: tuple[str, ...] = ()
    in_parts: bool = False  # whether a reply comes as messages: see drivers/parts.py
    is_watch: bool = False  # it then gets a pushed lane for each worker

    @property
    def pushed(self) -> bool:
        return self.lanes is not None and self.lanes.pushed


@dataclass(frozen=True)
class Rate:
    """Operations per second over all generators, at the window's start and at its end."""

    start: float
    end: float


@dataclass(frozen=True)
class Stage:
    """A part of the window, `start_s` after it opens. It has a `rate` or a `concurrency`, each from start to end."""

    name: str
    start_s: float
    duration_s: float
    rate: Rate | None = None
    concurrency: tuple[int, int] | None = None

    @property
    def end_s(self) -> float:
        return round(self.start_s + self.duration_s, 9)


@dataclass(frozen=True)
class LoadPlan:
    """One run of generators. `rate`, `concurrency` and `count` are totals; no `rate` is the closed loop.

    With neither `duration_s` nor `count` it runs until it is stopped. A search runs one plan per trial, each with
    fresh generators and a `first_seq` beyond every `op.seq` used before.

    Under stages with rates, `rate` is from the first one's start to the last one's end. Under stages with workers,
    `concurrency` is the most that any has.
    """

    driver: str
    work: Work
    rate: Rate | None = None
    concurrency: int = 64
    warmup_s: float = 0.0
    duration_s: float | None = None
    count: int | None = None
    stages: tuple[Stage, ...] = ()  # they fill `duration_s`
    poisson: bool = False  # else arrivals are even
    request_timeout_s: float = 10.0
    drain_s: float = 15.0
    rows: Sequence[object] = ()
    seed: int = 0
    nonce: bytes = field(default_factory=lambda: os.urandom(16))  # makes `op.uuid` differ from load to load
    first_seq: int = 0
    generators: int = 1  # on all machines together
    processes: int = 1  # on each machine
    cpus: tuple[int, ...] = ()
    driver_reference: str = ""  # the generator's half of `driver`, as `module:Class`
    preload: tuple[str, ...] = ()  # from Planner.preload
    slow_client: bool = False  # from Planner.slow_client
    version: int = VERSION

    def lanes_of(self, generator: int) -> range:
        """The lanes that a generator runs. Without `work.lanes`, each generator is one lane."""
        return range(generator, self.lane_count, self.generators)

    @property
    def lane_count(self) -> int:
        return self.work.lanes.count if self.work.lanes else self.generators

    def workers_of(self, lane: int) -> range:
        """The values of `op.worker` in a lane."""
        if lanes := self.work.lanes:
            return range(0) if lanes.pushed else range(lane * lanes.depth, (lane + 1) * lanes.depth)
        return range(lane, self.concurrency, self.generators)

    def places_of(self, lane: int) -> tuple[range, int]:
        """Operations are dealt to the lanes in rounds. Gives a lane's places in each round, and a round's length.

        In the closed loop a lane goes as fast as it has workers, so it has a place for each. That keeps the lanes
        level in `op.seq`, and so in the rows of `data`.
        """
        if self.rate or self.work.lanes:
            return range(lane, lane + 1), self.lane_count
        return self.workers_of(lane), self.concurrency
