"""A result's Python type as a Shape, so that a result is defined once, for mypy and for `validate`."""

import types
import typing
from collections.abc import Mapping, Sequence
from dataclasses import replace

from runner.expr.shapes import ANY, BOOLEAN, NUMBER, TEXT, Shape, either, list_of, mapping_of, record, shape_of
from runner.expr.summaries import KEPT
from runner.expr.values import Missing

_SCALARS: dict[object, Shape] = {int: NUMBER, float: NUMBER, str: TEXT, bool: BOOLEAN}
_NO_DATA = (type(None), Missing)


def shape_of_type(annotation: object) -> Shape:
    """ANY for a type that expressions do not know."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if typing.is_typeddict(annotation):
        keys = {key: shape_of_type(part) for key, part in typing.get_type_hints(annotation).items()}
        return replace(record(**keys), is_summary=keys.keys() >= set(KEPT))
    if origin is typing.Annotated:
        return shape_of_type(arguments[0])
    if origin is typing.Literal:
        return either([shape_of(value) for value in arguments if value is not None])
    if origin in (typing.Union, types.UnionType):
        return either([shape_of_type(each) for each in arguments if each not in _NO_DATA])
    if origin in (dict, Mapping):
        return mapping_of(shape_of_type(arguments[1]))
    if origin in (list, Sequence):
        return list_of(shape_of_type(arguments[0]))
    return _SCALARS.get(annotation, ANY)
