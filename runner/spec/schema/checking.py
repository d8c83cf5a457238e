"""The scenario schema applied to a document, with its complaints put in the user's words."""

import difflib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

from runner.expr import ExprError, seconds, size
from runner.expr.errors import suggest
from runner.expr.values import brief, is_list, kind
from runner.spec.extension import ExtensionKind
from runner.spec.nodes import key_of, listed, position
from runner.spec.problems import Position, Problem
from runner.spec.schema import plugins
from runner.spec.schema.definitions import homes, is_taken, scenario_schema
from runner.spec.schema.misplaced import right_place

_TYPES = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "empty",
}
_NEEDS_QUOTES = "; text that has ': ' in it, or starts with {, needs quotes"
_BOUNDS = {"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "above", "exclusiveMaximum": "below"}


def _reference(validator: Any, target: str, instance: Any, schema: Any, *, strict: bool) -> Iterator[ValidationError]:
    """References are all local, and a direct look-up is several times faster than the general resolver."""
    name = target.removeprefix("#/$defs/")
    if name != "expression":
        yield from validator.descend(instance, scenario_schema()["$defs"][name])
    elif strict or not _is_expression(instance):
        yield ValidationError("not an expression")


def _is_expression(instance: object) -> bool:
    return isinstance(instance, str) and "${{" in instance


def _conditional(validator: Any, test: Any, instance: Any, schema: Any, *, strict: bool) -> Iterator[ValidationError]:
    """Nearly every key has one of the shorthand's two kinds of `if`, which need no validator of their own."""
    if test == {"$ref": "#/$defs/expression"}:
        holds = not strict and _is_expression(instance)
    elif isinstance(test, dict) and test.keys() == {"type"}:
        holds = any(validator.is_type(instance, name) for name in listed(test["type"]))
    else:
        holds = validator.evolve(schema=test).is_valid(instance)
    if (branch := "then" if holds else "else") in schema:
        yield from validator.descend(instance, schema[branch], schema_path=branch)


def _one_of(validator: Any, forms: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """A step's has a form for each verb. They are tried one by one only to explain a mistake."""
    plain = [form for form in forms if not (isinstance(form, dict) and "propertyNames" in form)]  # a lone `attach`
    names_keys = isinstance(instance, dict) and all(
        isinstance(form, dict) and form.keys() == {"required"} for form in plain
    )
    if not (names_keys and sum(instance.keys() >= set(form["required"]) for form in plain) == 1):
        yield from Draft202012Validator.VALIDATORS["oneOf"](validator, forms, instance, schema)


@functools.cache
def _validator(*, strict: bool) -> Any:
    """When `strict`, nothing passes as an expression: the values have been evaluated."""
    formats = FormatChecker(())
    formats.checks("runner-duration", ExprError)(lambda value: seconds(value) >= 0)
    formats.checks("runner-positive-duration", ExprError)(_positive_duration)
    formats.checks("runner-size", ExprError)(lambda value: size(value) >= 0)
    types = Draft202012Validator.TYPE_CHECKER.redefine_many(
        {
            "string": lambda _, value: isinstance(value, str | bytes),
            "array": lambda _, value: is_list(value),
            "object": lambda _, value: isinstance(value, Mapping),
        }
    )
    keywords = {
        "if": functools.partial(_conditional, strict=strict),
        "oneOf": _one_of,
        "$ref": functools.partial(_reference, strict=strict),
    }
    extended = validators.extend(Draft202012Validator, keywords, type_checker=types)  # type: ignore[no-untyped-call]
    return extended({key: part for key, part in scenario_schema().items() if key != "$schema"}, format_checker=formats)


def _positive_duration(value: object) -> bool:
    if seconds(value) == 0:
        raise ExprError("this duration must be above zero")
    return True


def check(document: Any, start: Position) -> Iterator[tuple[tuple[Any, ...], Problem]]:
    """Each way in which `document` departs from the schema, with the path of keys to the fault."""
    errors = list(_validator(strict=False).iter_errors(document))
    faulty_plugins: dict[str, str] = {}
    while _load_plugins(errors, faulty_plugins):
        errors = list(_validator(strict=False).iter_errors(document))
    misspelled = {tuple(error.absolute_path) for error in errors if error.validator == "additionalProperties"}
    for error in errors:
        path = tuple(error.absolute_path)
        if path in misspelled and error.validator in ("required", "oneOf", "anyOf"):
            continue  # the unknown key is most likely the one that is missing
        where, node = start, document
        for key in path:
            where, node = position(node, key) or where, node[key]
        for place, message in _explain(
            error, _subject(path), functools.partial(right_place, scenario_schema(), document, path)
        ):
            if error.validator == "additionalProperties" and _kind_at(error):
                message = faulty_plugins.get(str(place), message)
            yield path, Problem(position(place) or where, message)


def _load_plugins(errors: list[ValidationError], faulty: dict[str, str]) -> bool:
    """Load those that the unknown keys name, and say whether there were any. `faulty` gets why one cannot be."""
    wanted = []
    for error in errors:
        if error.validator == "additionalProperties" and (found := _kind_at(error)):
            keys: Any = error.instance
            wanted += [(found, key) for key in keys if not is_taken(found, key) and plugins.is_plugin(found, key)]
    loaded = False
    for found, key in wanted:
        try:
            plugins.load(found, key)
            loaded = True
        except plugins.BadPlugin as fault:
            faulty[key] = str(fault)
    return loaded


def _kind_at(error: ValidationError) -> ExtensionKind | None:
    """What a plugin could add to the mapping that has the error."""
    return next((each for each in ExtensionKind if any(error.schema is home for home in homes(each))), None)


def conform(value: Any, definition: str, key: str | None = None, *, expressions: bool = False) -> None:
    """Raise ExprError unless an evaluated `value` fits the schema's `definition`, or that one's property `key`.

    `expressions` lets through the parts that are evaluated later, such as those that read `op` or `self`.
    """
    schema = scenario_schema()["$defs"][definition]
    validator = _validator(strict=not expressions).evolve(schema=schema["properties"][key] if key else schema)
    for error in validator.iter_errors(value):
        raise ExprError(next(_explain(error, _subject((key or definition, *error.absolute_path))))[1])


def _subject(path: tuple[Any, ...]) -> str:
    name = next((key for key in reversed(path) if isinstance(key, str)), None)
    if name is None:
        return "a scenario"
    return f"`{name}`" if path[-1] == name else f"item {path[-1] + 1} of `{name}`"


def _explain(
    error: ValidationError, subject: str, place_of: Callable[[str], str | None] = lambda key: None
) -> Iterator[tuple[object, str]]:
    schema: Any = error.schema
    rule: Any = error.validator_value
    value: Any = error.instance
    if error.validator == "additionalProperties":
        known = schema.get("properties", {})
        for key in value:
            if key not in known:
                hint = suggest(key, known)
                if place := place_of(key):
                    hint = f": {place}{hint if difflib.get_close_matches(key, known) else ''}"
                elif "\xa0" in key:
                    hint = ": it has a no-break space, as text copied from a web page does, so type a plain one"
                elif len(value) == 1 and schema.get("required") == ["text"]:  # the long form of a sentence
                    hint = _NEEDS_QUOTES
                yield key, f"unknown key '{key}' in {subject}{hint}"
    elif "errorMessage" in schema:
        yield value, f"{subject} {schema['errorMessage']}" + (f", not {brief(value)}" if isinstance(value, str) else "")
    elif error.validator == "required":
        for key in rule:
            if key not in value:
                description = schema.get("properties", {}).get(key, {}).get("description")
                yield None, f"{subject} needs `{key}`: {description}" if description else f"{subject} needs `{key}`"
    elif error.validator == "oneOf":
        keys = [option["required"][0] for option in rule if "propertyNames" not in option]
        found = [key for key in value if key in keys]
        if found:
            yield key_of(value, found[1]), f"{subject} has both `{found[0]}` and `{found[1]}`: it takes one of them"
        else:
            yield None, f"{subject} needs one of {', '.join(keys)}"
    elif error.validator == "format":
        yield None, f"{subject}: {error.cause}"
    else:
        yield None, f"{subject} {_rule(str(error.validator), rule, value) or error.message}{_working_form(error)}"


def _working_form(error: ValidationError) -> str:
    """How to write a value that is of the wrong type, where the likely intent is plain."""
    schema: Any = error.schema
    value: Any = error.instance
    if error.validator != "type" or value is None:
        return ""
    if schema["type"] == "object" and "required" in schema and not isinstance(value, Mapping):
        first, *others = schema["required"]
        given = "[…]" if is_list(value) else brief(value)
        return ": write {" + ", ".join([f"{first}: {given}", *(f"{key}: …" for key in others)]) + "}"
    if "string" in schema["type"] and isinstance(value, Mapping) and len(value) == 1:
        return _NEEDS_QUOTES
    return ""


def _rule(name: str, rule: Any, value: Any) -> str | None:
    if name == "type":
        wanted = " or ".join(_TYPES[one] for one in (rule if isinstance(rule, list) else [rule]))
        found = "empty" if value is None else f"{kind(value)} ({brief(value)})"
        if "boolean" in rule and str(value).lower() in ("yes", "no", "on", "off"):
            found += ": write true or false"
        return f"must be {wanted}, not {found}"
    if name == "enum":
        return f"cannot be {brief(value)}{suggest(str(value), rule)}"
    if name in _BOUNDS:
        return f"must be {_BOUNDS[name]} {rule:,}, not {value}"
    if name in ("minItems", "minLength", "minProperties") and rule == 1:
        return "must not be empty"
    return None
