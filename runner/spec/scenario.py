"""A scenario file with its includes merged and its params given values."""

import functools
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.expr import ExprError, render_text, to_text
from runner.expr.marks import Mark, MarkedDict, shown_items
from runner.expr.values import as_typed
from runner.masking.credentials import passwords_in
from runner.masking.secrets import Secrets
from runner.spec import named_probes, source
from runner.spec.credentials import Credentials
from runner.spec.environment import Variables, environment
from runner.spec.nodes import Map, folder_of, listed, position, texts_in
from runner.spec.params import Param, declared, resolve
from runner.spec.problems import BadInput, Position, Problem
from runner.spec.schema import checking as schema

MAX_INCLUDE_DEPTH = 16
_SHARED = ("params", "thresholds", "services", "probes", "routines")
_STEP_LISTS = ("setup", "steps", "teardown")
_NOT_INHERITED = ("name", "extends", "include", "env_prefix")


@dataclass
class Document:
    """The merged YAML. The schema refused the nodes whose `id()` is in `faulty`, so later checks skip them."""

    path: Path
    root: dict[str, Any]
    files: list[Path]
    problems: list[Problem]
    faulty: set[int]
    env_prefixes: dict[Path, str] = field(default_factory=dict)  # of the files that have one

    @property
    def name(self) -> str:
        return to_text(self.root.get("name", self.path.stem))

    @property
    def tags(self) -> list[str]:
        return [to_text(tag) for tag in listed(self.root.get("tags"))]

    @functools.cached_property
    def params(self) -> dict[str, Param]:
        sound = {name: node for name, node in self.section("params").items() if id(node) not in self.faulty}
        found = declared(sound, self.env_prefixes)
        for name in self.credentials.names_under("params") & found.keys():
            found[name] = replace(found[name], is_credential=True)
        return found

    @functools.cached_property
    def credentials(self) -> Credentials:
        return Credentials.used_in(self.root)

    def section(self, key: str) -> dict[str, Any]:
        found = self.root.get(key)
        return found if isinstance(found, dict) else {}


@dataclass
class Scenario:
    """A document bound to values. `params` lacks a required param that was not given.

    `env` is for children, and `variables` is the same for expressions.
    """

    document: Document
    params: MarkedDict = field(default_factory=MarkedDict)
    env: dict[str, str] = field(default_factory=dict)
    variables: Variables = field(default_factory=lambda: Variables({}))
    env_file: Path | None = None
    secrets: Secrets = field(default_factory=Secrets)
    problems: list[Problem] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    @property
    def secret_params(self) -> list[str]:
        return [name for name in self.params if Mark.SECRET in self.params.marks_at(name)]

    @property
    def shown_params(self) -> dict[str, Any]:
        return {name: as_typed(value) for name, value in shown_items(self.params)}

    @contextmanager
    def guarding_secrets(self) -> Iterator[None]:
        """For all work with the scenario: what is computed from a secret joins `secrets`, and no refusal shows one."""
        try:
            with self.secrets.in_use():
                yield
        except BadInput as error:
            mask = self.secrets.mask_message
            raise BadInput([Problem(each.where, mask(each.message)) for each in error.problems]) from None


def load(path: Path) -> Document:
    """Read a scenario and its includes. What leaves nothing to go on with is raised; the rest is in `problems`."""
    document = Document(Path(os.path.abspath(path)), {}, [], [], set())
    document.root = _read(document, document.path, ())
    document.problems += named_probes.expand(document.root, document.faulty)
    return document


def _read(document: Document, path: Path, chain: tuple[Path, ...]) -> Map:
    try:
        root = source.read(path, document.problems)
    except BadInput as error:
        raise BadInput([*document.problems, *error.problems]) from None
    if not isinstance(root, Map):
        found = "is empty" if root is None else "is not a mapping of keys"
        raise BadInput([Problem(Position(path), f"the file {found}: a scenario needs at least `steps:`")])
    document.files.append(path)
    for keys, problem in list(schema.check(root, root.position)):
        document.problems.append(problem)
        _set_aside(document, root, keys)
    if "env_prefix" in root:
        document.env_prefixes[path] = root["env_prefix"]
    merged = Map(root.position)
    base = _read_named(document, root["extends"], (*chain, path)) if "extends" in root else Map(root.position)
    _merge(merged, base)
    for name in listed(root.get("include")):
        _merge(merged, _read_named(document, name, (*chain, path)))
    _merge(merged, root)
    root.update(merged)
    if isinstance(root.get("report"), Map) and isinstance(base.get("report"), Map):
        _inherit(root["report"], base["report"])  # or adding a note would drop the base's checks
    _inherit(root, base, but=_NOT_INHERITED)
    return root


def _inherit(own: Map, base: Map, but: Collection[str] = ()) -> None:
    for key in base:
        if key not in own and key not in but:
            own[key], own.places[key] = base[key], base.places[key]


def _read_named(document: Document, name: str, chain: tuple[Path, ...]) -> Map:
    """The file that the last of `chain` names. It is empty if it has been read already, or may not be."""
    target = Path(os.path.abspath(chain[-1].parent / name))
    if target in chain:
        document.problems.append(Problem(position(name), f"{name} includes itself, directly or through others"))
    elif len(chain) > MAX_INCLUDE_DEPTH:
        document.problems.append(Problem(position(name), f"includes are beyond the limit of {MAX_INCLUDE_DEPTH}"))
    elif not target.is_file():
        message = f"there is no file {target}; paths are relative to the file that names them"
        raise BadInput([*document.problems, Problem(position(name), message)])
    elif target not in document.files:
        return _read(document, target, chain)
    return Map(Position(target))


def _set_aside(document: Document, root: Map, keys: tuple[Any, ...]) -> None:
    """Take a part that the schema refused out of the later checks, and leave the rest in."""
    if not keys or keys[0] not in root:
        return
    part = root[keys[0]]
    if len(keys) > 1 and keys[0] in (*_SHARED, *_STEP_LISTS):
        entry = part[keys[1]]
        if not isinstance(entry, dict | list):  # a scalar may be shared, so its id() cannot mark it
            part[keys[1]] = entry = {}
        document.faulty.add(id(entry))
    elif keys[0] in (*_SHARED, "matrix", "builds", "corpus"):
        if isinstance(part, dict):
            document.faulty.add(id(part))
        else:
            root[keys[0]] = Map(root.position)
    elif keys[0] in _STEP_LISTS:
        root[keys[0]] = []
    else:
        del root[keys[0]]


def _replace_keeping_order(section: Map, name: str, node: object) -> None:
    """Plain assignment would keep the old key, but a key carries its position, and so the folder of its paths."""
    entries = [(name, node) if key == name else (key, old) for key, old in section.items()]
    section.clear()
    section.update(entries)
    section.setdefault(name, node)


def _merge(into: Map, root: Map) -> None:
    for key in _SHARED:
        for name, node in root.get(key, {}).items():
            section = into.setdefault(key, Map(root.position))
            if key == "params":
                node = _still_secret(node, section.get(name), position(name) or root.position)
            _replace_keeping_order(section, name, node)
            section.places[name] = position(root[key], name)
    for key, entries in root.get("requires", {}).items():
        requires = into.setdefault("requires", {})
        names = [_required_name(entry) for entry in listed(entries)]
        requires[key] = [old for old in requires.get(key, []) if _required_name(old) not in names] + listed(entries)


def _still_secret(param: object, replaced: object, where: Position) -> object:
    """To give a secret param another default must not publish its value. Only `secret: false` does."""
    if not (isinstance(replaced, dict) and replaced.get("secret")):
        return param
    if not isinstance(param, dict):
        default, param = param, Map(where)
        param["default"] = default
    param.setdefault("secret", True)
    return param


def _required_name(entry: Any) -> Any:
    return entry["name"] if isinstance(entry, dict) else entry


def bind(document: Document, given: Mapping[str, Any]) -> Scenario:
    scenario = Scenario(document)
    scenario.secrets.add(document.credentials.texts)
    with scenario.guarding_secrets():
        _take_environment(scenario, None)
        if "env_file" in document.root:
            node = document.root["env_file"]
            try:
                scope = {"env": scenario.variables, "params": resolve(document.params, given, scenario.variables, [])}
                scenario.env_file = folder_of(node, scenario.folder) / render_text(node, scope)
                _take_environment(scenario, scenario.env_file)
            except (ExprError, OSError, ValueError) as error:
                scenario.problems.append(Problem(position(node), f"cannot load `env_file`, as UTF-8 text: {error}"))
        scenario.params = resolve(document.params, given, scenario.variables, scenario.problems)
    for name, value in scenario.params.items():
        if document.params[name].secret:
            scenario.secrets.add(to_text(item) for item in listed(value) if item is not None)
        elif name in scenario.secret_params:
            scenario.secrets.learn(value)
        scenario.secrets.add(password for text in texts_in(value) for password in passwords_in(text))
    return scenario


def _take_environment(scenario: Scenario, env_file: Path | None) -> None:
    document = scenario.document
    of_params = {param.env for param in document.params.values() if param.secret and param.env}
    scenario.env = environment(env_file)
    scenario.variables = Variables(scenario.env, of_params | document.credentials.names_under("env"))
    scenario.secrets.add(scenario.variables.credentials())
