"""Write schemas/scenario.schema.json (`make schema`).

Each verb, driver and probe brings its own key. The rest is in schemas/parts/, where each file maps the names of
definitions to schemas, and `scenario` is the root. All are written in the shorthand of runner/spec/schema/shorthand.py.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.load.drivers.table import DRIVERS
from runner.probes.sources import SOURCES
from runner.spec.extension import ExtensionKind
from runner.spec.registry import Registry
from runner.spec.schema import shorthand
from runner.spec.schema.shorthand import Schema
from runner.spec.step import MODIFIERS
from runner.steps.verbs import VERBS

SCHEMAS = Path(__file__).resolve().parent.parent / "schemas"
TARGET = SCHEMAS / "scenario.schema.json"


def merge(into: Schema, part: Schema) -> None:
    """Several parts may add keys to one definition. Several classes may inherit the same `definitions`."""
    for key, value in part.items():
        if isinstance(value, dict):
            merge(into.setdefault(key, {}), value)
        elif isinstance(value, list):
            into[key] = [*into.get(key, []), *(item for item in value if item not in into.get(key, []))]
        else:
            into[key] = value


def parts_of(registry: Registry[Any]) -> Iterator[Schema]:
    for name in registry.own:
        extension = registry[name]
        for place in getattr(extension, "places", [registry.kind.definition]):
            home: Schema = {"properties": {name: shorthand.read(extension.schema)}}
            if registry.kind is not ExtensionKind.PROBE:  # a `wait` needs no probe
                home["one_of"] = [name]
            yield {place: home}
        yield shorthand.read(extension.definitions)


def undescribed(schema: object) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from (name for name, part in schema.get("properties", {}).items() if "description" not in part)
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from undescribed(part)


def build() -> str:
    definitions: Schema = {}
    for registry in (VERBS, DRIVERS, SOURCES):
        for part in parts_of(registry):
            merge(definitions, part)
    for path in sorted((SCHEMAS / "parts").glob("*.yaml"), key=lambda path: (path.stem != "core", path.stem)):
        merge(definitions, shorthand.read(path.read_text(encoding="utf-8")))
    expanded = {name: shorthand.expand(definitions[name], definitions) for name in sorted(definitions)}
    for form in expanded["step"]["allOf"][0]["then"]["oneOf"]:
        if form["required"][0] in MODIFIERS:  # it is the verb only of a step that has no other
            form["propertyNames"] = {"enum": list(MODIFIERS)}
    if names := list(undescribed(list(expanded.values()))):
        raise SystemExit(f"keys without a `doc` (is a comma in it unquoted?): {names}")
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "runner scenario"}
    return json.dumps(head | expanded.pop("scenario") | {"$defs": expanded}, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    text = build()
    draft = TARGET.with_name(f".schema.{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(TARGET)
