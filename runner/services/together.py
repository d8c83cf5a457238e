"""Signalling and stopping several instances as one event."""

import asyncio
import signal
from collections.abc import Callable, Sequence

from runner.process.keeper import process_table
from runner.process.volley import Volley
from runner.services.instance import Instance


def send(instances: Sequence[Instance], number: int, mark: Callable[[], None]) -> None:
    """`mark` puts the event on the timeline, once all that takes time has been done."""
    table = process_table()
    volley = Volley([aim for instance in instances for aim in instance.prepare(number, table)])
    mark()
    volley.send()


async def stop(instances: Sequence[Instance], mark: Callable[[], None]) -> list[Instance]:
    """Stop each with its own signal and grace, and give those that took a KILL."""
    for instance in instances:
        await instance.settle()
    table = process_table()
    aims = [aim for instance in instances for aim in instance.prepare_to_stop(table)]
    # A paused process cannot act on the first signal.
    wake = [aim for each in instances if each.process for aim in each.process.aims(signal.SIGCONT)]
    volleys = Volley(aims), Volley(wake)
    mark()
    for volley in volleys:
        volley.send()
    forced = await asyncio.gather(*(instance.finish() for instance in instances))
    return [instance for instance, killed in zip(instances, forced, strict=True) if killed]
