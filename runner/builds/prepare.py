"""`builds` and `corpus` for the engine: checked by `validate`, previewed for the plan, and prepared after setup."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner.builds import cache, selection
from runner.builds.build import Builder
from runner.builds.git import Git
from runner.builds.mirrors import Mirrors
from runner.builds.source import Source
from runner.expr import ExprError, Scope, expressions_in, render, render_text
from runner.expr.shapes import BOOLEAN, NUMBER, TEXT, Shape, list_of, record
from runner.process import words
from runner.process.group import Group
from runner.results.failures import SetupFailure
from runner.spec.names import Names
from runner.spec.nodes import key_of
from runner.spec.problems import BadInput, Position, Problem
from runner.spec.schema.checking import conform

BUILD = record(name=TEXT, ref=TEXT, sha=TEXT, dirty=BOOLEAN, src=TEXT, dir=TEXT)
REPO = record(
    name=TEXT, url=TEXT, path=TEXT, commits=NUMBER, objects=NUMBER, bytes=NUMBER, shallow=BOOLEAN, repetitions=NUMBER
)
_BEFORE_SETUP = frozenset({"params", "thresholds", "env"})


@dataclass
class Prepared:
    """`values` go into scope, `conditions` into the report, and `identity` must be the same when a run is resumed."""

    values: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)
    identity: dict[str, dict[str, str]] = field(default_factory=dict)


def check(root: Mapping[str, Any], names: Names) -> dict[str, Shape]:
    shapes = {}
    if "builds" in root:
        node = root["builds"]
        _check_section(node, "builds", names.at(node), ("source", "refs", "select", "timeout", "cache"))
        if not isinstance(node.get("refs", {}), Mapping):
            _check_planned(node["refs"], "a list of `refs`", names)
        inner = names.at(node).plus(build=BUILD)
        inner.text(node.get("env"))
        if "command" in node and "shell" in node:
            names.problem(key_of(node, "shell"), "`builds` has both `command` and `shell`: it takes one of them")
        if "command" in node:
            words.check_command(node["command"], inner)
        if "shell" in node:
            words.check_shell(node["shell"], inner)
        shapes["builds"] = list_of(BUILD)
    if "corpus" in root:
        node = root["corpus"]
        _check_section(node, "corpus", names.at(node), ("repos", "select", "refresh", "cache"))
        for entry in node.get("repos", {}).values():
            if isinstance(entry, Mapping):
                _check_planned(entry.get("repetitions"), "`repetitions`", names)
        shapes["corpus"] = list_of(REPO)
    return shapes


def _check_section(node: Mapping[str, Any], section: str, names: Names, keys: tuple[str, ...]) -> None:
    for key in keys:
        if key in node:
            names.text(node[key])
            names.conform(node[key], section, key)
    _check_planned(node.get("select"), "`select`", names)


def _check_planned(value: Any, subject: str, names: Names) -> None:
    try:
        read = {name for expression in expressions_in(value) for name in expression.names}
    except ExprError:
        return  # `names.text` has reported it
    for name in sorted((read - _BEFORE_SETUP) & names.shapes.keys()):
        names.problem(value, f"{subject} decides the cells before setup runs, so it can read params but not '{name}'")


def preview(root: Mapping[str, Any], scope: Scope, folder: Path) -> dict[str, list[dict[str, Any]]]:
    """The selected names, touching nothing. A ref or URL that only setup can give stands as it was written."""
    found: dict[str, list[dict[str, Any]]] = {}
    try:
        if "builds" in root:
            node = dict(root["builds"])
            if isinstance(node.get("refs"), Mapping):
                node["refs"] = {name: _held_back(ref) for name, ref in node["refs"].items()}
            found["builds"] = [{"name": ref.name, "ref": ref.ref} for ref in selection.refs(node, scope)]
        if "corpus" in root:
            node = dict(root["corpus"])
            node["repos"] = {
                name: {**entry, "url": _held_back(entry["url"])} if isinstance(entry, Mapping) else _held_back(entry)
                for name, entry in node.get("repos", {}).items()
            }
            found["corpus"] = [_repo_value(repo) for repo in selection.repos(node, scope, folder)]
    except ExprError as error:
        raise BadInput([Problem(error.where if isinstance(error.where, Position) else None, str(error))]) from None
    return found


def _held_back(text: Any) -> Any:
    if all(expression.names <= _BEFORE_SETUP for expression in expressions_in(text)):
        return text
    return text.replace("${{", "${{ '${{' }}")


def _repo_value(repo: selection.Repo) -> dict[str, Any]:
    own = {"repetitions": repo.repetitions} if repo.repetitions else {}
    return {"name": repo.name, "url": selection.shown(repo.url)} | own


async def prepare(
    root: Mapping[str, Any],
    scope: Scope,
    folder: Path,
    *,
    env: Mapping[str, str],
    processes: Group,
    logs: Path,
    say: Callable[[str], None],
    warn: Callable[[str], None],
) -> Prepared:
    prepared = Prepared()
    if "builds" not in root and "corpus" not in root:
        return prepared
    git = Git(processes, env)
    try:
        prepared.conditions["git"] = (await git(folder, "version", to="run git")).removeprefix("git version ")
        if "builds" in root:
            node = root["builds"]
            builds = cache.section(_cache(node, scope, folder), "builds")
            url = selection.location(render_text(node.get("source", "."), scope) or str(Path.cwd()), folder)
            source = await Source.open(git, url, cache.section(builds, "sources"), say)
            await _builds(Builder(node, scope, source, builds, env, processes, logs, say), prepared, warn)
        if "corpus" in root:
            node = root["corpus"]
            mirrors = Mirrors(git, cache.section(_cache(node, scope, folder), "corpus"), say)
            await _corpus(node, scope, folder, mirrors, prepared)
    except ExprError as error:
        raise SetupFailure(f"{error.where}: {error}" if error.where else str(error)) from None
    except OSError as error:
        problem = f"cannot use {error.filename or 'the cache'}: {error.strerror}"
        raise SetupFailure(f"{problem}; `cache` in `builds` or `corpus` names another folder") from None
    return prepared


def _cache(node: Mapping[str, Any], scope: Scope, folder: Path) -> Path:
    named = render_text(node.get("cache", ""), scope)
    return (folder / Path(named).expanduser() if named else Path(".runner")).resolve()


async def _builds(builder: Builder, prepared: Prepared, warn: Callable[[str], None]) -> None:
    # Every ref is resolved before the first build, so that a misspelled one costs no waiting.
    commits = {ref: await builder.source.resolve(ref, warn) for ref in selection.refs(builder.node, builder.scope)}
    builds = [await builder.build(ref, commit) for ref, commit in commits.items()]
    prepared.values["builds"] = [build.value for build in builds]
    prepared.identity["builds"] = {build.ref.name: build.commit.built for build in builds}
    for build in builds:
        first = next(other for other in builds if other.commit == build.commit)
        same = "" if first is build else f", the same commit as {first.ref.name}"
        prepared.conditions[f"Build {build.ref.name}"] = f"{build}{same}"


async def _corpus(node: Mapping[str, Any], scope: Scope, folder: Path, mirrors: Mirrors, prepared: Prepared) -> None:
    refresh = render(node.get("refresh", False), scope)
    conform(refresh, "corpus", "refresh")
    prepared.values["corpus"], prepared.identity["corpus"] = [], {}
    for repo in selection.repos(node, scope, folder):
        mirror = await mirrors.get(repo, refresh=refresh, made_now=Path(repo.url).is_relative_to(scope["run"]["dir"]))
        prepared.values["corpus"].append(_repo_value(repo) | vars(mirror) | {"path": str(mirror.path)})
        prepared.identity["corpus"][repo.name] = mirror.path.stem
        prepared.conditions[f"Corpus {repo.name}"] = str(mirror)
