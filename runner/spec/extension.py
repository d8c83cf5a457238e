"""What verbs, drivers and probes have in common. Each says, beside its code, all that the runner must know of it."""

import functools
import typing
from collections.abc import Iterable
from enum import Enum
from typing import ClassVar, Generic, TypeVar

from runner.expr.result_types import shape_of_type
from runner.expr.shapes import Shape

R = TypeVar("R")


class ExtensionKind(Enum):
    VERB = "verb"
    DRIVER = "driver"
    PROBE = "probe"

    @property
    def definition(self) -> str:
        """The mapping of the schema in which each extension of this kind is a key."""
        return {"verb": "step", "driver": "load", "probe": "probe"}[self.value]


class Extension(Generic[R]):
    """`R` is the type of its result, usually a TypedDict. It tells `validate` what expressions may read."""

    # The base class of each kind sets these four, and a plugin is held to them when it is loaded.
    kind: ClassVar[ExtensionKind]
    async_methods: ClassVar[tuple[str, ...]] = ()
    required_methods: ClassVar[tuple[str, ...]] = ()
    reserved_keys: ClassVar[tuple[str, ...]] = ()

    schema: ClassVar[str] = "{}"
    """What may stand under its key, as YAML in the shorthand of spec/schema/shorthand.py."""

    definitions: ClassVar[str] = "{}"
    """Named schemas that `schema` refers to with `is`."""

    bare_keys: ClassVar[tuple[str, ...]] = ()
    """The keys under which expressions are written without `${{ }}`."""

    early_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of the result that can be read while the step runs in the background."""

    secret_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of the result that are always secret. An argument says so in the schema, with `secret: true`."""

    def input_files(self) -> Iterable[str]:
        """The files that it reads, as they are written in the scenario. `--resume` refuses if one has changed."""
        return ()

    @classmethod
    def result_type(cls) -> object:
        """What the class gave for `R`."""
        for parent in cls.__mro__:
            for base in vars(parent).get("__orig_bases__", ()):
                origin, arguments = typing.get_origin(base), typing.get_args(base)
                if origin and issubclass(origin, Extension) and not isinstance(arguments[0], TypeVar):
                    return arguments[0]
        return object

    @classmethod
    def result_shape(cls) -> Shape:
        return _shape(cls.result_type())


_shape = functools.cache(shape_of_type)
