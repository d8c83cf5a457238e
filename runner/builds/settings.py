"""A scenario's `builds` and `corpus`, read once from YAML that the schema has accepted.

Values are as they were written: they may hold expressions, and text knows its position. None is an absent key.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runner.spec.nodes import key_of, position
from runner.spec.problems import Position


@dataclass(frozen=True)
class BuildSettings:
    """`shell_key` is where a message about `shell` itself points."""

    position: Position | None
    source: object
    refs: object
    select: object
    command: object
    shell: str | None
    shell_key: str | None
    env: object
    toolchain: object
    inputs: object
    timeout: object
    cache: object


@dataclass(frozen=True)
class RepoSettings:
    """One of a corpus's `repos`, in either of its forms. An expression in the short form may give the long one."""

    position: Position | None
    url: object
    repetitions: object = None
    optional: bool = False
    is_long_form: bool = False

    @property
    def entry(self) -> object:
        """The part of it that is evaluated."""
        if not self.is_long_form:
            return self.url
        if self.repetitions is None:
            return {"url": self.url}
        return {"url": self.url, "repetitions": self.repetitions}


@dataclass(frozen=True)
class CorpusSettings:
    position: Position | None
    repos: Mapping[str, RepoSettings]
    select: object
    refresh: object
    timeout: object
    cache: object


def parse_builds(node: Mapping[str, Any]) -> BuildSettings:
    return BuildSettings(
        position=position(node),
        source=node.get("source", "."),
        refs=node.get("refs", {}),
        select=node.get("select"),
        command=node.get("command"),
        shell=node.get("shell"),
        shell_key=key_of(dict(node), "shell") if "shell" in node else None,
        env=node.get("env"),
        toolchain=node.get("toolchain"),
        inputs=node.get("inputs", []),
        timeout=node.get("timeout"),
        cache=node.get("cache", ""),
    )


def parse_corpus(node: Mapping[str, Any]) -> CorpusSettings:
    return CorpusSettings(
        position=position(node),
        repos={str(name): _parse_repo(entry) for name, entry in node.get("repos", {}).items()},
        select=node.get("select"),
        refresh=node.get("refresh", False),
        timeout=node.get("timeout"),
        cache=node.get("cache", ""),
    )


def _parse_repo(entry: object) -> RepoSettings:
    if not isinstance(entry, Mapping):
        return RepoSettings(position(entry), entry)
    return RepoSettings(
        position(entry), entry["url"], entry.get("repetitions"), entry.get("optional", False), is_long_form=True
    )
