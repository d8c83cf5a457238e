"""The schema that this process holds scenarios to: the published one, and the keys of the plugins that are in use."""

import functools
import json
import re
from collections.abc import Iterator

from jsonschema import Draft202012Validator

from runner.spec.bundled import bundled
from runner.spec.extension import Extension, ExtensionKind, R
from runner.spec.schema import shorthand
from runner.spec.schema.shorthand import Schema

_OTHER_HOMES = {
    ExtensionKind.PROBE: ("ready", "scrape", "wait", "named_probe"),  # they take a probe's keys beside their own
    ExtensionKind.DRIVER: ("mix_entry",),
}


@functools.cache
def scenario_schema() -> Schema:
    return dict(json.loads((bundled("schemas") / "scenario.schema.json").read_bytes()))


def homes(kind: ExtensionKind) -> list[Schema]:
    """The mappings in which an extension of that kind is a key."""
    names = [kind.definition, *_OTHER_HOMES.get(kind, ())]
    return [scenario_schema()["$defs"][name] for name in names]


def is_taken(kind: ExtensionKind, name: str) -> bool:
    return any(name in home["properties"] for home in homes(kind))


def admit(name: str, plugin: type[Extension[R]]) -> None:
    """Add a plugin's key to the schema. If its own schema is faulty this raises, and changes nothing."""
    known = scenario_schema()["$defs"]
    short = shorthand.read(plugin.definitions)
    own = {label: shorthand.expand(part, short) for label, part in short.items()}
    key = shorthand.member(shorthand.read(plugin.schema), short)
    for label in own:
        if known.get(label, own[label]) != own[label]:
            raise ValueError(f"the name of its definition '{label}' is taken")
    for part in (key, *own.values()):
        Draft202012Validator.check_schema(part)
        for label in _references(part):
            if label not in known and label not in own:
                raise ValueError(f"its schema refers to '{label}', which is not defined")
    known.update(own)
    for home in homes(plugin.kind):
        home["properties"][name] = key
        for rule in home.get("allOf", ()):
            rule["then"]["oneOf"].append({"required": [name]})


def _references(schema: Schema) -> Iterator[str]:
    yield from re.findall(r'"\$ref": "(?:#/\$defs/)?(.*?)"', json.dumps(schema))
