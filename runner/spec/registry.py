"""Which class stands behind the key of a verb, a driver or a probe."""

import pkgutil
from collections.abc import Mapping
from typing import Any, Generic, TypeVar, cast

from runner.spec.extension import Extension, ExtensionKind
from runner.spec.schema import plugins

E = TypeVar("E", bound=Extension[Any])


class Registry(Generic[E]):
    """`own` has the runner's, each as `module:Class` within `package`.

    A module is imported when a scenario uses it, so that `validate` starts fast.
    """

    def __init__(self, kind: ExtensionKind, package: str, own: Mapping[str, str]) -> None:
        self.kind, self.own = kind, own
        self._package = package
        self._classes: dict[str, type[E]] = {}

    def __contains__(self, key: object) -> bool:
        return key in self.own or (isinstance(key, str) and plugins.is_plugin(self.kind, key))

    def __getitem__(self, key: str) -> type[E]:
        if key not in self._classes:
            if key in self.own:
                self._classes[key] = pkgutil.resolve_name(f"{self._package}.{self.own[key]}")
            else:
                self._classes[key] = cast(type[E], plugins.load(self.kind, key))
        return self._classes[key]
