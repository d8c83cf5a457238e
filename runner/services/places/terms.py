"""How an instance is to run, on whichever machine: its `user`, `limits` and container."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from runner.process.limits import Limits


@dataclass(frozen=True)
class ContainerTerms:
    """An empty `engine` is the one that the machine has. A mount is `source:target`, perhaps with `:options`."""

    image: str
    engine: str = ""
    mounts: Sequence[str] = ()
    options: Sequence[str] = ()


@dataclass(frozen=True)
class Terms:
    user: str = ""
    limits: Limits = field(default_factory=Limits)
    container: ContainerTerms | None = None

    def record(self) -> dict[str, Any]:
        """As JSON data, in which it travels to an agent."""
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Terms:
        container = record["container"] and ContainerTerms(**record["container"])
        return cls(record["user"], Limits(**record["limits"]), container)
