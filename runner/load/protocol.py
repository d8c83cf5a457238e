"""What the coordinator and a generator say to each other, wherever the generator runs.

    coordinator                 generator (`COMMAND`, with a stream socket as descriptor 3)
    Assign          ->
                    <-          Ready, once its driver has connected
    StartOrder      ->          when all are ready
                    <-          SecondTally, each second, from the warmup's start to the drain's end
    StopOrder       ->          at any time, or never; perhaps again with a shorter drain
                    <-          Finished, and the end of what it writes

Failed may come in place of any message, and is the last. A generator exits when its socket closes, and no sooner.
Only `StartOrder.at` is a reading of a clock. Every other time is in seconds from the window's start.
codec.py says what a message may hold.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from runner.load import codec
from runner.load.plan import LoadPlan
from runner.process.command import module_argv
from runner.results.failures import Failure

if TYPE_CHECKING:
    from runner.load.tally import Tally

COMMAND = module_argv("runner.load.generator.main")
DESCRIPTOR = 3

HistoryEvent = tuple[float, int, str, str, str, str]  # time, worker, type, f, and the key and the value as JSON


@dataclass(frozen=True)
class Assign:
    plan: LoadPlan
    generator: int  # from 0, below plan.generators


@dataclass(frozen=True)
class StartOrder:
    """`at` is `time.monotonic()` when the window opens. The warmup comes before it."""

    at: float
    wall_offset_s: float = 0.0  # `time.time()` on the generator's machine, minus the runner's


@dataclass(frozen=True)
class StopOrder:
    """Close the window at `at_s`, unless it closes sooner, and drain for at most `drain_s`."""

    at_s: float
    drain_s: float


@dataclass(frozen=True)
class Ready:
    pid: int


@dataclass(frozen=True)
class SecondTally:
    """What ended in the second that starts at `second`, which is negative in the warmup. None is left out.

    `waits` are from generator/lookout.py, if the load pauses by design.
    """

    second: int
    tally: "Tally"
    waits: tuple[tuple[float, float], ...] | None = None
    history: Sequence[HistoryEvent] = ()  # since the last report, which may reach into the next second


@dataclass(frozen=True)
class Finished:
    """`closed_s` is when this generator's window closed, and `drained_s` when its last operation ended."""

    closed_s: float
    drained_s: float
    max_rss_bytes: int = 0
    warnings: tuple[str, ...] = ()
    summary: object = None  # from Driver.summary


@dataclass(frozen=True)
class Failed:
    """The load cannot go on. A transport sends one with `Invalid` for a generator that it has lost."""

    failure: Failure


Order = StartOrder | StopOrder
Report = Ready | SecondTally | Finished | Failed


def frame(message: Assign | Order | Report) -> bytes:
    data = codec.encode(message)
    return len(data).to_bytes(8) + data


async def read_frame(reader: asyncio.StreamReader) -> bytes | None:
    """The next message, still encoded, or None when the other end has gone."""
    try:
        return await reader.readexactly(int.from_bytes(await reader.readexactly(8)))
    except (asyncio.IncompleteReadError, ConnectionError):
        return None


async def read(reader: asyncio.StreamReader) -> Any:
    data = await read_frame(reader)
    return None if data is None else codec.decode(data)
