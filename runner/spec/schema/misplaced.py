"""Where a key belongs that is unknown where it stands, but known a level further in or out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Schema = Mapping[str, Any]


def right_place(root: Schema, document: object, path: Sequence[str | int], key: str) -> str | None:
    """Advice on the unknown `key` of the mapping at `path`, such as a step's `timeout` inside its `load`."""
    node: Any = document
    forms = list(_forms(root, root))
    outside = None
    for part in path:
        if part not in _properties(forms):
            outside = None  # An item of a list, or a name of the user's, has nothing to do with what is around it.
        elif key in _properties(forms) and key not in _alternatives(forms):
            outside = f"it goes beside `{part}`, not inside it, as in {{{part}: …, {key}: …}}"
        node, forms = node[part], _forms_of_part(root, forms, part)
    if outside:
        return outside
    for name, value in node.items():
        inner = _forms_of_part(root, forms, name)
        if key in _properties(inner):
            # A short form such as `run: ls` stands for the long form's one required key.
            required = [] if isinstance(value, Mapping) else [each for one in inner for each in one.get("required", [])]
            rest = f"{required[0]}: …" if required else "…"
            return f"it goes inside `{name}`, as in {name}: {{{rest}, {key}: …}}"
    return None


def _forms(root: Schema, schema: object) -> Iterator[Schema]:
    """`schema`, and all that it refers to or holds under a condition."""
    if isinstance(schema, Mapping):
        yield schema
        if "$ref" in schema:
            yield from _forms(root, root["$defs"][schema["$ref"].removeprefix("#/$defs/")])
        for inner in (schema.get("then"), schema.get("else"), *schema.get("allOf", [])):
            yield from _forms(root, inner)


def _forms_of_part(root: Schema, forms: list[Schema], part: str | int) -> list[Schema]:
    other = "items" if isinstance(part, int) else "additionalProperties"
    schemas = [form.get("properties", {}).get(part, form.get(other)) for form in forms]
    return [form for schema in schemas for form in _forms(root, schema)]


def _properties(forms: list[Schema]) -> set[str]:
    return {name for form in forms for name in form.get("properties", {})}


def _alternatives(forms: list[Schema]) -> set[str]:
    """The keys of which a mapping takes only one, such as a step's verbs."""
    options = (option for form in forms for option in form.get("oneOf", []))
    return {option["required"][0] for option in options if "propertyNames" not in option}  # `attach` goes with any
