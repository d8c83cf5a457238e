"""A service as the scenario defines it, read once from YAML that the schema has accepted."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.spec.nodes import folder_of, listed, position
from runner.spec.problems import Position

_LAUNCH_KEYS = ("command", "shell", "env", "cwd", "cpus")
_NOT_FOR_A_PROXY = ("env", "cwd", "ports", "user", "network", "ssh", "upload", "image", "container", "limits")


@dataclass(frozen=True)
class ServiceDefinition:
    """Values are as they were written: they may hold expressions, and text knows its position. None is an absent key.

    `launch` has the keys that `process.launch` reads, and `ready` those of a probe. `keys` has each key's own
    text, which is where a message about that key points.
    """

    name: str
    position: Position | None
    keys: Mapping[str, str]
    launch: Mapping[str, object]
    proxy: str | None
    port_names: tuple[str, ...]
    fixed_ports: Mapping[str, object]
    replicas: int | float | str | None
    ready: Mapping[str, object] | None
    stop: Mapping[str, object] | str
    may_exit: bool | str
    user: str | int
    has_own_network: bool
    ssh: object
    upload: object
    image: str
    container: Mapping[str, object] | str
    limits: Mapping[str, object] | str

    @property
    def is_proxy(self) -> bool:
        return self.proxy is not None

    @property
    def is_replicated(self) -> bool:
        """Whether expressions read it as a list, which they do even with one replica."""
        return self.replicas is not None

    @property
    def summary(self) -> object:
        """What it runs, or where it leads."""
        return self.launch.get("command", self.launch.get("shell", self.proxy or self.image))

    @property
    def misplaced_keys(self) -> list[str]:
        """Those that the schema allows, but that mean nothing to a proxy."""
        return [self.keys[key] for key in _NOT_FOR_A_PROXY if self.is_proxy and key in self.keys]

    def folder(self, default: Path) -> Path:
        """The folder that its paths are relative to."""
        return folder_of(self, default)


def parse_services(section: Mapping[str, Mapping[str, Any]]) -> dict[str, ServiceDefinition]:
    """The definitions in a scenario's `services`, by name."""
    return {str(name): _parse(name, node) for name, node in section.items()}


def _parse(name: str, node: Mapping[str, Any]) -> ServiceDefinition:
    ports = "proxy" if "proxy" in node else node.get("ports")
    fixed = ports if isinstance(ports, Mapping) else None
    return ServiceDefinition(
        name=name,
        position=position(node),
        keys={str(key): key for key in node},
        launch={key: node[key] for key in _LAUNCH_KEYS if key in node},
        proxy=node.get("proxy"),
        port_names=tuple(map(str, listed(ports) if fixed is None else fixed)),
        fixed_ports=fixed or {},
        replicas=node.get("replicas"),
        ready=node.get("ready"),
        stop=node.get("stop", {}),
        may_exit=node.get("may_exit", False),
        user=node.get("user", ""),
        has_own_network=node.get("network") == "own",
        ssh=node.get("ssh", ""),
        upload=node.get("upload", ""),
        image=node.get("image", ""),
        container=node.get("container", {}),
        limits=node.get("limits", {}),
    )
