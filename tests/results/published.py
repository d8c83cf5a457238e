"""Holds results against schemas/results.schema.json."""

import json

import jsonschema

from tests.support import ROOT

SCHEMA = json.loads((ROOT / "schemas/results.schema.json").read_text())


def validate(results):
    jsonschema.Draft202012Validator(SCHEMA).validate(results)


def validate_load(step, without):
    """Stricter than the published schema: the load has each key of it but those in `without`, and no other."""
    definitions = {
        name: definition | {"required": list(definition["properties"]), "additionalProperties": False}
        for name, definition in SCHEMA["$defs"].items()
    }
    definitions["in_a_file"] = SCHEMA["$defs"]["in_a_file"]
    load = definitions["load_result"]
    load["required"] = [key for key in load["properties"] if key not in without]
    own = {key: value for key, value in step.items() if key not in definitions["step"]["properties"]}
    jsonschema.Draft202012Validator(load | {"$defs": definitions}).validate(own)
