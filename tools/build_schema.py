"""Write schemas/scenario.schema.json from the parts in schemas/parts/ (`make schema`).

A part maps definition names to schemas; `scenario` is the root. Parts are merged, so that one can add a verb to
`step` or a driver to `load`. They are JSON Schema with these shorthands:

    doc: text           the description, which every key needs
    is: name            a reference to another definition
    properties: {...}   a closed mapping
    extends: name       also has the properties of another definition
    values: schema      a mapping with keys of the user's choice; `names: definition` restricts them
    items: schema       a list
    one_of: [a, b]      exactly one of these keys
    forms: {string: schema, object: schema, "number boolean": schema}     a schema for each type of value
    literal: true       this key or item cannot be an expression (any other can)
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import yaml

SCHEMAS = Path(__file__).resolve().parent.parent / "schemas"
TARGET = SCHEMAS / "scenario.schema.json"
FIRST = ("core", "services", "probes", "load")


def merge(into: dict[str, Any], part: dict[str, Any]) -> None:
    for key, value in part.items():
        if isinstance(value, dict):
            merge(into.setdefault(key, {}), value)
        elif isinstance(value, list):
            into[key] = [*into.get(key, []), *value]
        else:
            into[key] = value


def member(short: dict[str, Any]) -> dict[str, Any]:
    """A key or an item, which may be an expression: `if` and `else` give better errors than `anyOf`."""
    schema = expand(short)
    described = {key: schema.pop(key) for key in ("description", "default") if key in schema}
    if short.get("literal") or not schema:
        return described | schema
    return described | {"if": {"$ref": "#/$defs/expression"}, "else": schema}


def expand(short: dict[str, Any]) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    for key, value in short.items():
        match key:
            case "doc":
                schema["description"] = " ".join(value.split())
            case "is":
                schema["$ref"] = f"#/$defs/{value}"
            case "properties":
                undescribed = [name for name, part in value.items() if "doc" not in part]
                if undescribed:
                    sys.exit(f"keys without a `doc` (is a comma in it unquoted?): {undescribed}")
                members = {name: member(part) for name, part in value.items()}
                schema |= {"type": "object", "properties": members, "additionalProperties": False}
            case "values":
                schema |= {"type": "object", "additionalProperties": member(value)}
            case "names":
                schema["propertyNames"] = {"$ref": f"#/$defs/{value}"}
            case "items":
                schema |= {"type": "array", "items": member(value)}
            case "one_of":
                exactly_one = {"oneOf": [{"required": [name]} for name in value]}
                schema.setdefault("allOf", []).append({"if": {"type": "object"}, "then": exactly_one})
            case "forms":
                schema["type"] = [name for names in value for name in names.split()]
                for names, form in value.items():
                    if form:
                        schema.setdefault("allOf", []).append({"if": {"type": names.split()}, "then": expand(form)})
            case "literal":
                pass
            case _ if value is None:
                sys.exit(f"'{key}' has no value: is a comma in a `doc` unquoted?")
            case _:
                schema[key] = value
    return schema


class PartLoader(yaml.SafeLoader):
    """Reads keys as text, so that `on` and `null` stay names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep=True) for key, value in node.value}


def build() -> str:
    definitions: dict[str, Any] = {}
    parts = sorted((SCHEMAS / "parts").glob("*.yaml"), key=lambda p: ((*FIRST, p.stem).index(p.stem), p.stem))
    for path in parts:
        merge(definitions, yaml.load(path.read_bytes(), PartLoader))
    for short in definitions.values():
        if "extends" in short:
            short["properties"] = definitions[short.pop("extends")]["properties"] | short["properties"]
    expanded = {name: expand(short) for name, short in definitions.items()}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "runner scenario"}
    return json.dumps(head | expanded.pop("scenario") | {"$defs": expanded}, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    text = build()
    draft = TARGET.with_name(f".schema.{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(TARGET)
