"""Write schemas/results.schema.json from the types in runner/results/ (`make schema`).

A type's description is the first line of its docstring, and a key's is the sentence in its `Annotated`.
"""

import json
import re
import types
import typing
from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import Path

from runner.results.comparisons import ComparisonRecord
from runner.results.keys import described_keys
from runner.results.load import LoadResult
from runner.results.records import FORMAT, Cell, Check, Fault, Results, StepRecord

TARGET = Path(__file__).resolve().parent.parent / "schemas/results.schema.json"

Schema = dict[str, object]

# The schema also describes the runs of earlier versions, so it requires only the keys that they all wrote.
REQUIRED: dict[object, list[str]] = {
    Results: ["format", "scenario", "layer", "status", "params", "conditions", "checks", "cells"],
    Cell: ["matrix", "repetition", "status", "reason", "values", "steps", "checks"],
    StepRecord: ["status"],
    Check: ["name", "that", "observed", "verdict"],
    Fault: ["kind", "target", "at_s"],
    ComparisonRecord: ["matrix", "value", "verdict"],
}
SCALARS: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean", types.NoneType: "null"}
LISTS, MAPPINGS = (list, Sequence), (dict, Mapping)
IN_A_FILE: Schema = {
    "description": "A value that is kept in a file of the run folder, or null if that could not be written.",
    "type": ["object", "null"],
    "required": ["file"],
    "properties": {
        "file": {"description": "Its path in the run folder.", "type": "string"},
        "count": {"description": "The number of rows, if the file is JSON Lines.", "type": "integer"},
        "bytes": {"description": "The file's size, if it is one JSON value.", "type": "integer"},
    },
}
# A step's record does not name its verb, so a load is known by keys that no other verb has together. Nor does it name
# its driver, so a driver's own keys are left open: a plugin's driver may use the same name for something else.
IS_A_LOAD: Schema = {"anyOf": [{"required": ["latency_ms", "hlog"]}, {"required": ["trials", "limited_by"]}]}


class Definitions:
    """Turns types into schemas, and keeps a definition for each dataclass and TypedDict that it meets."""

    def __init__(self) -> None:
        self.schemas: dict[str, Schema] = {"in_a_file": IN_A_FILE}
        self._types: dict[str, type] = {}

    def schema_of(self, annotation: object) -> Schema:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if annotation is object:
            return {}
        if annotation in SCALARS:
            return {"type": SCALARS[annotation]}
        if origin is typing.Literal:
            return {"enum": list(arguments)}
        if origin in (typing.Union, types.UnionType):
            return any_of([self.schema_of(each) for each in arguments])
        if origin in LISTS:
            return {"type": "array", "items": self.schema_of(arguments[0])}
        if origin in MAPPINGS:
            values = self.schema_of(arguments[1])
            return {"type": "object", "additionalProperties": values} if values else {"type": "object"}
        if isinstance(annotation, type) and issubclass(annotation, Enum):
            return {"enum": [member.value for member in annotation]}
        if isinstance(annotation, type) and described_keys(annotation):
            return self._reference(annotation)
        raise TypeError(f"results.json cannot hold {annotation}")

    def record(self, record: type) -> Schema:
        properties = {}
        for key in described_keys(record):
            schema = self.schema_of(key.type)
            if record is LoadResult and typing.get_origin(key.type) in LISTS + MAPPINGS:
                schema = {"anyOf": [schema, {"$ref": "#/$defs/in_a_file"}]}
            if (record, key.name) == (Results, "format"):
                schema = {"const": FORMAT}
            properties[key.name] = {"description": key.sentence, **schema}
        whole: Schema = {"description": record.__doc__.splitlines()[0]} if record.__doc__ else {}
        whole["type"] = "object"
        if record in REQUIRED:
            whole["required"] = REQUIRED[record]
        whole["properties"] = properties
        if record is StepRecord:
            whole |= {"if": IS_A_LOAD, "then": self.schema_of(LoadResult)}
        return whole

    def _reference(self, record: type) -> Schema:
        name = re.sub(r"(?<=.)(?=[A-Z])", "_", record.__name__.removesuffix("Record")).lower()
        if name not in self._types:
            self._types[name] = record
            self.schemas[name] = self.record(record)
        if self._types[name] is not record:
            raise TypeError(f"{record} and {self._types[name]} would both be defined as '{name}'")
        return {"$ref": f"#/$defs/{name}"}


def any_of(schemas: list[Schema]) -> Schema:
    """In the shortest form, since people read the schema too."""
    if all(schema.keys() == {"type"} for schema in schemas):
        return {"type": [schema["type"] for schema in schemas]}
    match schemas:
        case [{"enum": list(values)}, {"type": "null"}]:
            return {"enum": [*values, None]}
    return {"anyOf": schemas}


def build() -> str:
    definitions = Definitions()
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "runner results"}
    root = definitions.record(Results)
    schema = {**head, **root, "$defs": dict(sorted(definitions.schemas.items()))}
    return json.dumps(schema, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    TARGET.write_text(build(), encoding="utf-8")
