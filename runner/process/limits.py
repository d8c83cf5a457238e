"""The most that a command and its descendants may use together."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """`cpu` is in cores and `memory` in bytes, swap included. None is no limit."""

    cpu: float | None = None
    memory: int | None = None

    def __bool__(self) -> bool:
        return self.cpu is not None or self.memory is not None

    def given(self) -> dict[str, float]:
        """By the name of the cgroup controller that enforces each."""
        return {name: most for name, most in (("cpu", self.cpu), ("memory", self.memory)) if most is not None}
