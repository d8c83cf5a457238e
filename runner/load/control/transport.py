"""Where generators run. The coordinator knows them only through this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from runner.load.plan import LoadPlan
from runner.load.protocol import Order, Report
from runner.results.load import MachineFacts


@dataclass(frozen=True)
class Machine:
    """What a transport knows of a row of the result's `machines`."""

    generators: range
    facts: MachineFacts


class Transport(Protocol):
    """`launch`, then `send` and `receive`, then `close`; and all of that again for each trial of a search."""

    @property
    def lead_s(self) -> float:
        """How far ahead a start or stop must be set, for every generator to hear of it in time."""

    @property
    def machines(self) -> Sequence[Machine]:
        """Read after `launch`. Empty when the load runs only here."""

    async def launch(self, plan: LoadPlan) -> None:
        """Start `plan.generators` generators, `plan.processes` to a machine, and give each its Assign.

        Raises SetupFailure when they cannot be started. It need not wait for Ready.
        """

    def send(self, order: Order) -> None:
        """Tell every generator, without waiting or raising. `StartOrder.at` is put on each machine's own clock."""

    async def receive(self) -> tuple[int, Report]:
        """The next report and its generator, in each generator's order. Cancelling this loses nothing.

        A generator that goes away before Finished or Failed gives `Failed(Invalid(…))`. So does one whose report
        cannot be taken: a report is never passed over.
        """

    async def close(self) -> None:
        """End whatever still runs, promptly. It is called also after a `launch` that failed or was cancelled."""
