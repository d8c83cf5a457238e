"""The keys of a result's type with their sentences, for the published schema and the reference."""

import dataclasses
import typing
from typing import Annotated, NamedTuple, NotRequired, Required


class DescribedKey(NamedTuple):
    name: str
    type: object
    sentence: str


def described_keys(record: object) -> list[DescribedKey]:
    """Of a TypedDict or a dataclass. Any other type has none."""
    if not (typing.is_typeddict(record) or dataclasses.is_dataclass(record)):
        return []
    keys = []
    for name, hint in typing.get_type_hints(record, include_extras=True).items():
        sentence = ""
        while (origin := typing.get_origin(hint)) in (Annotated, NotRequired, Required):
            if origin is Annotated:
                sentence = hint.__metadata__[0]
            hint = typing.get_args(hint)[0]
        if not sentence:
            raise TypeError(f"the key '{name}' of {record} has no sentence: write it as Annotated[type, \"…\"]")
        keys.append(DescribedKey(name, hint, sentence))
    return keys
