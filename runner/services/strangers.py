"""Before a start: whether something else would be taken for the service, such as an old server on its port."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from runner.expr import ExprError
from runner.expr.deadline import OutOfTime, check_time, current_deadline
from runner.probes.probe import Probe, Reader
from runner.probes.source import Surroundings
from runner.results.failures import Failure
from runner.services.instance import Instance
from runner.spec.nodes import folder_of

FIRST_LOOK_S = 2.0
LATER_LOOK_S = 0.25  # the look lengthens the outage of a restart


async def look_for(instances: Sequence[Instance], around: Surroundings, folder: Path) -> list[str]:
    """A warning for each instance that seems to be up already. A proxy needs none: it fails without its port."""
    commands = [instance for instance in instances if not instance.definition.is_proxy]
    held = await asyncio.gather(*(_seems_ready(instance, around, folder) for instance in commands))
    warnings = []
    for instance, ready in zip(commands, held, strict=True):
        if ready:
            warnings.append(
                f"The `ready` of {instance.name} held before it was started, so something else may be measured in "
                "its place: look for an old server on its address, or a file left from an earlier start."
            )
        elif taken := await instance.place.served(list(instance.ports.values())):
            warnings.append(
                f"Something listened on port {taken[0]} before {instance.name} was started, "
                "and may be measured in its place."
            )
    return warnings


async def _seems_ready(instance: Instance, around: Surroundings, folder: Path) -> bool:
    node = instance.definition.ready
    if not node or instance.probe_blocks:
        return False
    instance.log_start = instance.log_size()  # the lines of an earlier start do not count
    probe = Probe(node, folder_of(node, folder))
    # A probe may well need what only the start brings, such as `self.pid`. Its real mistakes show after the start.
    with suppress(ExprError, Failure, OSError):
        async with Reader(probe, replace(around, starting=instance), instance) as reader:
            limit = LATER_LOOK_S if instance.was_ready else FIRST_LOOK_S
            try:
                with current_deadline().within(limit).in_use():
                    return await asyncio.wait_for(reader.met(), limit)
            except (TimeoutError, OutOfTime):
                check_time()  # it may be the step's own time that ran out
                instance.probe_blocks = True
    return False
