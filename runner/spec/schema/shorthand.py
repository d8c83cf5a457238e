"""The short form in which parts of the scenario schema are written. It is JSON Schema, in YAML, with these keys:

doc: text           the description
is: name            a reference to a definition
properties: {...}   a closed mapping
extends: name       also has the properties of a definition
values: schema      a mapping with keys of the user's choice; `names: definition` restricts them
items: schema       a list
one_of: [a, b]      exactly one of these keys; with `unless: c`, only where the key c is absent
forms: {string: schema, object: schema, "number boolean": schema}     a schema for each type of value
literal: true       this key or item cannot be an expression (any other can)
secret: true        this key's value is a password or a token
"""

from collections.abc import Mapping
from typing import Any

import yaml

Schema = dict[str, Any]


class _Loader(yaml.SafeLoader):
    """Reads keys as text, so that `on` and `null` stay names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep=True) for key, value in node.value}


def read(text: str) -> Schema:
    short: Schema = yaml.load(text, _Loader)
    return short


def member(short: Schema, definitions: Mapping[str, Schema]) -> Schema:
    """A key or an item, which may be an expression: `if` and `else` give better errors than `anyOf`."""
    schema = expand(short, definitions)
    described = {key: schema.pop(key) for key in ("description", "default", "writeOnly") if key in schema}
    if short.get("literal") or not schema:
        return described | schema
    return described | {"if": {"$ref": "#/$defs/expression"}, "else": schema}


def expand(short: Schema, definitions: Mapping[str, Schema]) -> Schema:
    """`definitions` are those that `extends` may name, in the short form. Raises ValueError."""
    schema: Schema = {}
    for key, value in short.items():
        match key:
            case "doc":
                schema["description"] = " ".join(value.split())
            case "is":
                schema["$ref"] = f"#/$defs/{value}"
            case "properties":
                inherited = definitions[short["extends"]]["properties"] if "extends" in short else {}
                members = {name: member(part, definitions) for name, part in (inherited | value).items()}
                schema |= {"type": "object", "properties": members, "additionalProperties": False}
            case "values":
                schema |= {"type": "object", "additionalProperties": member(value, definitions)}
            case "names":
                schema["propertyNames"] = {"$ref": f"#/$defs/{value}"}
            case "items":
                schema |= {"type": "array", "items": member(value, definitions)}
            case "one_of":
                exactly_one = {"oneOf": [{"required": [name]} for name in value]}
                excepted = {"not": {"required": [short["unless"]]}} if "unless" in short else {}
                schema.setdefault("allOf", []).append({"if": {"type": "object", **excepted}, "then": exactly_one})
            case "forms":
                schema["type"] = [name for names in value for name in names.split()]
                for names, form in value.items():
                    if form:
                        typed = {"if": {"type": names.split()}, "then": expand(form, definitions)}
                        schema.setdefault("allOf", []).append(typed)
            case "secret":
                schema["writeOnly"] = value
            case "literal" | "extends" | "unless":
                pass
            case _ if value is None:
                raise ValueError(f"'{key}' has no value: is a comma in a `doc` unquoted?")
            case _:
                schema[key] = value
    return schema
