"""Which runs may share a series: those of one scenario, layer, machine, set of params and places of services."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from runner.judging.rows import label
from runner.results.archive import ArchivedRun
from runner.results.comparisons import Labels
from runner.results.records import Results, service_placed

ANY_COMMIT = "(commit)"
_HASH = re.compile(r"(?<![^\W_])[0-9a-f]{7,64}(?![^\W_])")


@dataclass
class Group:
    """`host` is None for many hosts of one kind. `runs` are in the order in which they began."""

    scenario: str
    layer: str | None
    host: str | None
    hardware: str
    params: dict[str, object]
    places: dict[str, object] = field(default_factory=dict)  # by service
    runs: list[ArchivedRun] = field(default_factory=list)

    @property
    def machine(self) -> str:
        own = ", ".join(filter(None, ["any host" if self.host is None else self.host, self.hardware]))
        return own + "".join(f" ({service}: {place})" for service, place in sorted(self.places.items()))


def groups_of(runs: Sequence[ArchivedRun], *, any_host: bool = False) -> list[Group]:
    groups: dict[str, Group] = {}
    for run in runs:
        results = run.results
        commits = list(builds_of(results).values())
        params = {name: _without(commits, value) for name, value in results.params.items()}
        host = None if any_host else str(results.conditions.get("Host", ""))
        places = {
            service: _without(commits, text)
            for name, text in results.conditions.items()
            if (service := service_placed(name))
        }
        group = Group(results.scenario, results.layer or None, host, _hardware(results), params, places)
        groups.setdefault(json.dumps(vars(group), sort_keys=True), group).runs.append(run)
    return list(groups.values())


def _hardware(results: Results) -> str:
    """Without the kernel's release, and with whole GiB, since an update changes both on one machine."""
    system, cpu, memory = (str(results.conditions.get(name, "")) for name in ("System", "CPU", "Memory"))
    system = re.sub(r" .* ", " ", system)
    memory = re.sub(r"^\d{1,9}\.\d+", lambda found: str(round(float(found[0]))), memory)
    return ", ".join(filter(None, [cpu, memory, system]))


def builds_of(results: Results) -> dict[str, str]:
    """Each build's commit, by the build's name."""
    return {
        name.removeprefix("Build "): found[0]
        for name, text in results.conditions.items()
        if name.startswith("Build ") and (found := _HASH.match(str(text)))
    }


def _without(commits: Sequence[str], value: object) -> object:
    """A param or a label that names a build's commit moves with the commit, and is still the same one."""

    def replaced(found: re.Match[str]) -> str:
        named = any(commit.startswith(found[0]) or found[0].startswith(commit) for commit in commits)
        return ANY_COMMIT if named else found[0]

    if isinstance(value, list):
        return [_without(commits, item) for item in value]
    if isinstance(value, dict):
        return {key: _without(commits, item) for key, item in value.items()}
    return _HASH.sub(replaced, value) if isinstance(value, str) else value


def lasting_labels(results: Results, matrix: Labels) -> Labels:
    """A row's labels as other runs have them. Several builds that are named by their hashes stay different rows."""
    builds = builds_of(results)
    commits = list(builds.values())
    hashed = [name for name in builds if _without(commits, name) != name]
    if len(hashed) != 1:
        return matrix
    return {axis: _without(commits, value) if value == hashed[0] else value for axis, value in matrix.items()}


def commit_of(results: Results, matrix: Labels) -> str | None:
    """That of the row's build, or of the only build, or else what the scenario gave as the condition `commit`."""
    builds = builds_of(results)
    named = [name for name in map(label, matrix.values()) if name in builds] or list(builds)
    if len(named) == 1:
        dirty = ", dirty: " in str(results.conditions[f"Build {named[0]}"])
        return builds[named[0]] + ("+dirty" if dirty else "")
    return next((str(text) for name, text in results.conditions.items() if name.lower() == "commit" and text), None)
