"""Messages as bytes that mean the same under every version of Python and of its libraries.

The container is pickle's protocol 5, which is frozen. What varies between versions is how a library's objects describe
themselves in it: numpy 2 names modules that numpy 1 lacks. So a message may name only the runner's own code, which is
the same on every machine, and the public constructors in `_STANDARD`. Other values are spelled in those terms here, or
refused by the sender. The runner's classes travel with whatever fields they have.
"""

import io
import pickle
import re
import sys
from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from runner.results.failures import Failure

PROTOCOL = 5

_PLAIN: tuple[type[Any], ...] = (int, float, str, bytes, tuple, list, dict, set, frozenset)
_BUILTIN = (*_PLAIN, bool, complex, bytearray, range)
_COLLECTIONS = (Counter, OrderedDict, defaultdict, deque)
_STANDARD: tuple[Any, ...] = (*_BUILTIN, *_COLLECTIONS, date, datetime, timedelta, timezone, getattr)
_STANDARD_NAMES = {(kind.__module__, kind.__name__) for kind in _STANDARD}


class Unportable(Failure):
    """A message holds something whose form depends on what is installed."""

    def __init__(self, module: str | None, name: str) -> None:
        super().__init__(
            f"{module}.{name} cannot travel between the runner and its generators: "
            "a driver's settings and summary take plain data, such as dicts, lists, text, bytes and numbers"
        )


def encode(message: object) -> bytes:
    _Writer(buffer := io.BytesIO(), PROTOCOL).dump(message)
    return buffer.getvalue()


def decode(data: bytes) -> object:
    """Damaged data may raise any Exception."""
    return _Reader(io.BytesIO(data)).load()


def _is_portable(module: str | None, name: str) -> bool:
    return (module or "").partition(".")[0] == "runner" or (module, name) in _STANDARD_NAMES


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if not _is_portable(module, name):
            raise Unportable(module, name)
        return super().find_class(module, name)


class _Writer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickle asks this about all but plain numbers, texts and containers. NotImplemented leaves it to pickle."""
        is_code = callable(value) and hasattr(value, "__qualname__")  # a class or function, which travels by name
        named = value if is_code else type(value)
        module, name = getattr(named, "__module__", None), named.__qualname__
        if isinstance(value, Enum):
            return named if _is_portable(module, name) else _same, (value.value,)
        if not _is_portable(module, name):
            if spelled := _spell(value):
                return spelled
            raise Unportable(module, name)
        if isinstance(value, Exception):
            return _exception, (named, value.args), vars(value)
        return NotImplemented


def _spell(value: Any) -> tuple[Callable[..., object], tuple[object, ...]] | None:
    """A library's value, as a function of this module and its arguments."""
    numpy = sys.modules.get("numpy")  # without it there are no arrays, and `validate` must not import it
    if numpy and isinstance(value, numpy.ndarray) and value.dtype.kind in "biuf":
        return _ndarray, (value.dtype.str, value.shape, value.tobytes())
    if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biufSU":
        return _same, (value.item(),)
    if isinstance(value, array):
        return _array, (value.typecode, sys.byteorder, value.tobytes())
    if isinstance(value, partial):
        return _partial, (value.func, value.args, value.keywords)
    if isinstance(value, PurePath):
        return _path, (str(value),)
    if isinstance(value, re.Pattern):
        return _pattern, (value.pattern, value.flags)
    # A user's driver may hand back a subclass, whose module exists only in the generator.
    for kind in _PLAIN:
        if isinstance(value, kind):
            return _same, (kind(value),)
    return None


def _same(value: object) -> object:
    return value


def _exception(kind: type[Exception], args: tuple[object, ...]) -> Exception:
    """Without `__init__`, whose parameters need not be the exception's `args`."""
    return kind.__new__(kind, *args)


def _ndarray(dtype: str, shape: tuple[int, ...], data: bytes) -> object:
    import numpy

    return numpy.frombuffer(data, dtype).reshape(shape).copy()


def _array(typecode: str, byteorder: str, data: bytes) -> object:
    numbers = array(typecode, data)
    if byteorder != sys.byteorder:
        numbers.byteswap()
    return numbers


def _partial(function: Callable[..., object], args: tuple[object, ...], keywords: dict[str, object]) -> object:
    return partial(function, *args, **keywords)


def _path(text: str) -> Path:
    return Path(text)


def _pattern(pattern: str, flags: int) -> re.Pattern[str]:
    return re.compile(pattern, flags)
