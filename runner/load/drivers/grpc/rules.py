"""What both engines do alike, so that they give the same counts."""

import asyncio
from collections.abc import Sequence
from time import monotonic

from runner.clients.channels import CONNECT_TIMEOUT_S
from runner.load.drivers.base import Generator
from runner.load.drivers.targets import Targets
from runner.results.failures import SetupFailure

STRAGGLER_S = 1.0  # how long the start waits for other targets once one is connected
_DEADLINE_SLACK_S = 0.002  # gRPC's timers count in milliseconds, and so may fire just before the generator's


def kind_and_detail(status: str, detail: str, sent: float, timeout_s: float) -> tuple[str, str]:
    """The server knows the deadline too, and ends a late call in its own way. Who was first must not matter."""
    if monotonic() - sent >= timeout_s - _DEADLINE_SLACK_S and status != "UNAVAILABLE":
        return "timeout", f"no answer within {timeout_s:g} s"
    return status, detail


class TargetRoster(Targets):
    """Targets whose connections mend themselves, so no operation is spent on trying one that is down."""

    def __init__(self, names: Sequence[str], generator: Generator) -> None:
        super().__init__(len(names), generator.index, probe=lambda target: None)
        self._names, self._generator = names, generator
        self._reasons: dict[int, str | None] = {}  # None is connected
        self._changed = asyncio.Event()

    def connected(self, target: int) -> None:
        self.up(target)
        self._note(target, None)

    def unreachable(self, target: int, reason: str) -> None:
        self.down(target)
        self._note(target, reason)

    def reason(self, target: int) -> str | None:
        """Why the last attempt to connect failed, if it did."""
        return self._reasons.get(target)

    async def first_attempts(self) -> None:
        """Raises SetupFailure if none of them succeeds."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + CONNECT_TIMEOUT_S
        while len(self._reasons) < len(self._names) and loop.time() < deadline:
            if None in self._reasons.values():
                deadline = min(deadline, loop.time() + STRAGGLER_S)
            self._changed.clear()
            timer = loop.call_at(deadline, self._changed.set)
            await self._changed.wait()
            timer.cancel()
        reasons = [(name, self._reasons.get(target, "no answer")) for target, name in enumerate(self._names)]
        failed = [f"{name}: {reason}" for name, reason in reasons if reason]
        if len(failed) == len(reasons):
            raise SetupFailure(f"cannot connect to {'; '.join(dict.fromkeys(failed))}")
        for failure in failed:
            self._generator.warn(f"A target was down when the load began, and skipped until it came up. {failure}")

    def _note(self, target: int, reason: str | None) -> None:
        self._reasons[target] = reason
        self._changed.set()
