"""Verbs, drivers and probes from installed packages.

A plugin is imported only when a scenario has its key, so a broken one harms no other scenario.
"""

import functools
import inspect
from typing import TYPE_CHECKING, Any

from runner.spec import blame
from runner.spec.extension import Extension, ExtensionKind
from runner.spec.problems import BadInput
from runner.spec.schema import definitions

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_loaded: dict[tuple[ExtensionKind, str], type[Extension[Any]]] = {}


class BadPlugin(BadInput):
    """Its message names the package."""


@functools.cache
def offered() -> dict[tuple[ExtensionKind, str], list["EntryPoint"]]:
    """The entry points in the groups `runner.verbs`, `runner.drivers` and `runner.probes`, by kind and name."""
    from importlib.metadata import entry_points

    found: dict[tuple[ExtensionKind, str], list[EntryPoint]] = {}
    installed = entry_points()
    for kind in ExtensionKind:
        for entry in installed.select(group=f"runner.{kind.value}s"):
            found.setdefault((kind, entry.name), []).append(entry)
    return found


def is_plugin(kind: ExtensionKind, name: str) -> bool:
    """Whether `name` is a key that the runner leaves to a package."""
    return (kind, name) in _loaded or (not definitions.is_taken(kind, name) and (kind, name) in offered())


def load(kind: ExtensionKind, name: str) -> type[Extension[Any]]:
    """The class that a package offers under `name`, whose key the schema has from now on. Raises BadPlugin."""
    if (kind, name) in _loaded:
        return _loaded[kind, name]
    if (kind, name) not in offered():
        raise BadPlugin(f"no installed package adds the {kind.value} `{name}`")
    if clash := _clash(kind, name):
        raise BadPlugin(clash)
    (entry,) = offered()[kind, name]
    subject = f"the {kind.value} `{name}` of the package {_package(entry)}"
    try:
        plugin: type[Extension[Any]] = entry.load()
    except (Exception, SystemExit) as error:
        raise BadPlugin(f"{subject} cannot be imported: {type(error).__name__}: {error}") from None
    if not (isinstance(plugin, type) and issubclass(plugin, Extension) and plugin.kind is kind):
        raise BadPlugin(f"{subject} is {entry.value}, which does not extend runner.plugin's class for a {kind.value}")
    try:
        _require_sound(plugin)
        definitions.admit(name, plugin)
    except Exception as error:
        raise BadPlugin(f"{subject} describes itself wrongly: {str(error).splitlines()[0]}") from None
    blame.note_plugin(entry.module, _package(entry))
    _loaded[kind, name] = plugin
    return plugin


def _require_sound(plugin: type[Extension[Any]]) -> None:
    for method in plugin.async_methods:
        if not inspect.iscoroutinefunction(getattr(plugin, method)):
            raise ValueError(f"`{method}` must be an `async def`")
    for method in plugin.required_methods:
        if sum(method in vars(parent) for parent in plugin.__mro__) < 2:  # the runner's base class has one
            raise ValueError(f"it has no `{method}`")
    for key in plugin.result_shape().keys or ():
        if key in plugin.reserved_keys:
            raise ValueError(f"the key `{key}` of its result is one of the runner's own")


def load_all() -> list[str]:
    """Gives what is wrong with those that cannot be used."""
    faults = []
    for kind, name in offered():
        try:
            load(kind, name)
        except BadPlugin as error:
            faults.append(str(error))
    return faults


def shadowed() -> list[str]:
    """A warning for each plugin that a scenario cannot reach, because the runner has a key of that name."""
    return [_clash(kind, name) for kind, name in offered() if not is_plugin(kind, name)]


def _clash(kind: ExtensionKind, name: str) -> str:
    packages = sorted(_package(entry) for entry in offered()[kind, name])
    if definitions.is_taken(kind, name):
        return (
            f"the {kind.value} `{name}` of the package {' and '.join(packages)} is not used, "
            "since the runner has a key of that name: the package must choose another"
        )
    if len(packages) > 1:
        return f"the packages {' and '.join(packages)} each add a {kind.value} `{name}`: uninstall all but one"
    return ""


def _package(entry: "EntryPoint") -> str:
    return entry.dist.name if entry.dist else entry.module
