"""Following the schema down a document. A value's forms are all the schemas that may apply to it."""

import functools
from collections.abc import Sequence

from runner.spec.schema.definitions import scenario_schema
from runner.spec.schema.shorthand import Schema


def root_forms() -> list[Schema]:
    return _forms([scenario_schema()])


def forms_under(forms: list[Schema], key: str | int) -> list[Schema]:
    """Those of the value under a mapping's key, or at a list's index."""
    if isinstance(key, int):
        return _forms([form.get("items") for form in forms])
    return _forms([form.get("properties", {}).get(key, form.get("additionalProperties")) for form in forms])


def keys_allowed_at(path: Sequence[str | int]) -> set[str]:
    """The keys that the schema names for the mapping at that path of a scenario."""
    forms = functools.reduce(forms_under, path, root_forms())
    return {key for form in forms for key in form.get("properties", ())}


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
    """Only those that say something of values: most of a step's forms just say which key it must have."""
    forms = _forms([scenario_schema()["$defs"][name]])
    return [form for form in forms if form.keys() & {"writeOnly", "properties", "additionalProperties", "items"}]
