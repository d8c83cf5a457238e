"""`probe: NAME` stands for the keys of that entry of `probes`. They are put in its place as the scenario is read."""

from collections.abc import Collection, Iterator, Mapping

from runner.expr.errors import suggest
from runner.expr.paths import Path
from runner.spec.nodes import Map, position
from runner.spec.problems import Problem
from runner.spec.schema.forms import keys_allowed_at


class _BadUse(Exception):
    def __init__(self, name: str, message: str) -> None:
        self.problem = Problem(position(name), message)


def expand(root: Map, faulty: Collection[int]) -> list[Problem]:
    """Changes `root`. A use that fails keeps its `probe` key. `faulty` has the `id()` of what the schema refused."""
    probes = root.get("probes", {})
    if id(probes) in faulty or any(id(probe) in faulty for probe in probes.values()):
        return []
    problems, expansions = [], []
    for path, use in _mappings_with_probe(root, ()):
        allowed = keys_allowed_at(path)
        if "probe" not in allowed:  # it is the user's own key, as in a request's body
            continue
        try:
            layers = _layers(use, probes)
            _require_allowed(use["probe"], layers, allowed, where=str(path[-1]))
            expansions.append((use, _merged(layers)))
        except _BadUse as error:
            problems.append(error.problem)
    for use, merged in expansions:  # only now, since a YAML alias puts one mapping in several places
        use.clear()
        use.update(merged)
        use.places = merged.places
    return problems


def _mappings_with_probe(node: object, path: Path) -> Iterator[tuple[Path, Map]]:
    if isinstance(node, Map) and isinstance(node.get("probe"), str):
        yield path, node
    if isinstance(node, dict | list):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(item, dict | list):
                yield from _mappings_with_probe(item, (*path, key))


def _layers(use: Map, probes: Mapping[str, Map]) -> list[Map]:
    """The use, the probe that it names, the probe that this one names, and so on."""
    layers, names = [use], []
    while "probe" in layers[-1]:
        name = layers[-1]["probe"]
        if name not in probes:
            hint = suggest(name, probes) if probes else ": the scenario has no `probes`"
            raise _BadUse(name, f"there is no probe '{name}'{hint}")
        if name in names:
            raise _BadUse(name, f"the probe '{name}' is built on itself, directly or through others")
        names.append(name)
        layers.append(probes[name])
    return layers


def _require_allowed(name: str, layers: list[Map], allowed: Collection[str], where: str) -> None:
    for layer in layers[1:]:
        for key in layer:
            if key not in allowed:
                raise _BadUse(name, f"the probe '{name}' has `{key}`, which `{where}` does not take")


def _merged(layers: list[Map]) -> Map:
    merged = Map(layers[0].position)
    for layer in layers:
        for key, value in layer.items():
            if key != "probe" and key not in merged:
                merged[key], merged.places[key] = value, layer.places[key]
    return merged
