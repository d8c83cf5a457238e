"""Holds a value to its declared type, key for key."""

import types
import typing
from collections.abc import Sequence

from runner.load.drivers.table import DRIVERS
from runner.results.load import LoadResult


def load_differences(result, driver):
    """A whole result has the keys of every load, and those that its driver declares."""
    declared = DRIVERS[driver].result_type()
    if declared is object:
        return differences(result, LoadResult)
    own = {key: result[key] for key in typing.get_type_hints(declared) if key in result}
    common = {key: value for key, value in result.items() if key not in own}
    return differences(common, LoadResult) + differences(own, declared)


def differences(value, declared, path="result"):
    """Each key that is missing or not declared, and each value of another type."""
    origin, arguments = typing.get_origin(declared), typing.get_args(declared)
    if typing.is_typeddict(declared) and isinstance(value, dict):
        keys = typing.get_type_hints(declared)
        found = [f"{path}.{key} is missing" for key in declared.__required_keys__ - value.keys()]
        found += [f"{path}.{key} is not declared" for key in value.keys() - keys.keys()]
        parts = [(value[key], keys[key], f"{path}.{key}") for key in keys if key in value]
        return found + [each for part in parts for each in differences(*part)]
    if origin is dict and isinstance(value, dict):
        return [each for key, item in value.items() for each in differences(item, arguments[1], f"{path}.{key}")]
    if origin in (list, Sequence) and isinstance(value, origin):
        return [each for item in value for each in differences(item, arguments[0], f"{path}[]")]
    if origin in (typing.Union, types.UnionType):
        fits = any(not differences(value, each) for each in arguments)
    elif origin is typing.Literal:
        fits = value in arguments
    elif declared in (int, float):
        fits = isinstance(value, int | declared) and not isinstance(value, bool)
    else:
        fits = declared in (str, bool, object, types.NoneType) and isinstance(value, declared)
    return [] if fits else [f"{path} is {value!r}, and not {declared}"]
