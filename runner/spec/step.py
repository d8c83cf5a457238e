"""One entry in a list of steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.spec.nodes import folder_of

MODIFIERS = ("id", "if", "timeout", "allow_dnf", "always", "background", "meter", "secret")


@dataclass(frozen=True)
class StepSpec:
    """`value` is what stands under the verb, not yet evaluated; `node` is the whole step, with its modifiers."""

    verb: str
    value: Any
    node: Mapping[str, Any]
    folder: Path

    @classmethod
    def of(cls, node: Mapping[str, Any], folder: Path) -> "StepSpec":
        verb = next(key for key in node if key not in MODIFIERS)
        return cls(str(verb), node[verb], node, folder_of(node, folder))

    @property
    def id(self) -> str | None:
        return str(self.node["id"]) if "id" in self.node else None
