"""The values in a scenario that stand where the schema says `secret: true`, which it spells `writeOnly`."""

import functools
from collections.abc import Iterator, Mapping, Sequence

from runner.spec.schema.definitions import scenario_schema
from runner.spec.schema.shorthand import Schema

_LOGIN_KEYS = ("user", "username", "access_key")


def secret_arguments(root: object) -> Iterator[str | float]:
    """Each text or number as it is written. `root` has been through the schema check, which loads its plugins."""
    return _search(root, _forms([scenario_schema()]))


def _search(node: object, forms: list[Schema]) -> Iterator[str | float]:
    if any(form.get("writeOnly") for form in forms):
        yield from _scalars(node)
    elif forms and isinstance(node, Mapping):
        # A password that is also the user's name, such as `minioadmin`, hides nothing.
        logins = [node[key] for key in _LOGIN_KEYS if key in node]
        for key, item in node.items():
            if key in _LOGIN_KEYS or item not in logins:
                schemas = [form.get("properties", {}).get(key, form.get("additionalProperties")) for form in forms]
                yield from _search(item, _forms(schemas))
    elif forms and isinstance(node, list):
        of_items = _forms([form.get("items") for form in forms])
        for item in node:
            yield from _search(item, of_items)


def _forms(schemas: Sequence[object]) -> list[Schema]:
    """Those schemas, and all that they refer to or hold under a condition, whether or not the condition holds."""
    forms = []
    for schema in schemas:
        if isinstance(schema, dict):
            forms += [schema, *_forms_within(schema)]
    return forms


def _forms_within(schema: Schema) -> list[Schema]:
    inner = [schema.get("then"), schema.get("else")]
    for keyword in ("allOf", "anyOf", "oneOf"):
        inner += schema.get(keyword, ())
    referred = _forms_of_definition(schema["$ref"].removeprefix("#/$defs/")) if "$ref" in schema else []
    return [*_forms(inner), *referred]


@functools.cache
def _forms_of_definition(name: str) -> list[Schema]:
    """Only those that can lead to a secret: most of a step's forms just say which key it must have."""
    forms = _forms([scenario_schema()["$defs"][name]])
    return [form for form in forms if form.keys() & {"writeOnly", "properties", "additionalProperties", "items"}]


def _scalars(node: object) -> Iterator[str | float]:
    if isinstance(node, Mapping | list):
        for item in node.values() if isinstance(node, Mapping) else node:
            yield from _scalars(item)
    elif isinstance(node, str | int | float) and not isinstance(node, bool):
        yield node
