"""`builds` and `corpus` for the engine: checked by `validate`, previewed for the plan, and prepared after setup."""

import asyncio
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.builds import cache, ranges, selection, toolchain
from runner.builds.build import Builder
from runner.builds.git import Git
from runner.builds.inputs import Inputs
from runner.builds.mirrors import Mirrors
from runner.builds.selection import Ref
from runner.builds.settings import BuildSettings, CorpusSettings, parse_builds, parse_corpus
from runner.builds.source import Commit, GitSource
from runner.expr import ExprError, Scope, expressions_in, render, render_text, seconds, to_text
from runner.expr.shapes import BOOLEAN, NUMBER, TEXT, Shape, list_of, record
from runner.process import words
from runner.process.group import Group
from runner.results.commits import LoggedCommit
from runner.results.failures import SetupFailure
from runner.spec.names import Names
from runner.spec.nodes import folder_of, listed
from runner.spec.problems import BadInput, Position, Problem
from runner.spec.schema.checking import conform

BUILD = record(name=TEXT, ref=TEXT, sha=TEXT, dirty=BOOLEAN, src=TEXT, dir=TEXT)
REPO = record(
    name=TEXT, url=TEXT, path=TEXT, commits=NUMBER, objects=NUMBER, bytes=NUMBER, shallow=BOOLEAN, repetitions=NUMBER
)
_BEFORE_SETUP = frozenset({"params", "thresholds", "env"})


@dataclass
class Prepared:
    """`values` go into scope, `conditions` into the report, and `identity` must be the same when a run is resumed.

    A bisect has its `commits`, of which only the ends are built, and the `builder` for the others.
    """

    values: dict[str, list[dict[str, object]]] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)
    identity: dict[str, dict[str, str]] = field(default_factory=dict)
    commits: list[LoggedCommit] = field(default_factory=list)
    builder: Builder | None = None


def check(root: Mapping[str, Any], names: Names) -> dict[str, Shape]:
    """Report the mistakes in both sections, and give the shapes of those that are there."""
    shapes = {}
    if "builds" in root:
        _check_builds(parse_builds(root["builds"]), names)
        shapes["builds"] = list_of(BUILD)
    if "corpus" in root:
        _check_corpus(parse_corpus(root["corpus"]), names)
        shapes["corpus"] = list_of(REPO)
    return shapes


def _check_builds(builds: BuildSettings, names: Names) -> None:
    names = names.at(builds)
    _check_values(
        "builds",
        names,
        source=builds.source,
        refs=builds.refs,
        select=builds.select,
        inputs=builds.inputs,
        timeout=builds.timeout,
        cache=builds.cache,
    )
    _check_planned(builds.select, "`select`", names)
    if not isinstance(builds.refs, Mapping):
        _check_planned(builds.refs, "a list of `refs`", names)
    if builds.toolchain is not None:
        words.check_command(builds.toolchain, names)
    inner = names.plus(build=BUILD)
    inner.text(builds.env)
    if builds.command is not None and builds.shell is not None:
        names.problem(builds.shell_key, "`builds` has both `command` and `shell`: it takes one of them")
    if builds.command is not None:
        words.check_command(builds.command, inner)
    if builds.shell is not None:
        words.check_shell(builds.shell, inner)


def _check_corpus(corpus: CorpusSettings, names: Names) -> None:
    names = names.at(corpus)
    for name, repo in corpus.repos.items():
        _check_values("corpus", names.at(repo), repos={name: repo.entry})
        _check_planned(repo.repetitions, "`repetitions`", names)
    _check_values(
        "corpus", names, select=corpus.select, refresh=corpus.refresh, timeout=corpus.timeout, cache=corpus.cache
    )
    _check_planned(corpus.select, "`select`", names)


def _check_values(section: str, names: Names, **values: object) -> None:
    for key, value in values.items():
        names.text(value)
        names.conform(value, section, key)


def _check_planned(value: object, subject: str, names: Names) -> None:
    try:
        read = {name for expression in expressions_in(value) for name in expression.names}
    except ExprError:
        return  # `names.text` has reported it
    for name in sorted((read - _BEFORE_SETUP) & names.shapes.keys()):
        names.problem(value, f"{subject} decides the cells before setup runs, so it can read params but not '{name}'")


def preview(
    root: Mapping[str, Any], scope: Scope, folder: Path, *, bisecting: bool = False
) -> dict[str, list[dict[str, object]]]:
    """The selected names, touching nothing. A ref or URL that only setup can give stands as it was written."""
    found: dict[str, list[dict[str, object]]] = {}
    try:
        if bisecting:
            found["builds"] = [{"name": "commit", "ref": "commit"}]
        elif "builds" in root:
            found["builds"] = _preview_builds(parse_builds(root["builds"]), scope)
        if "corpus" in root:
            found["corpus"] = _preview_corpus(parse_corpus(root["corpus"]), scope, folder_of(root["corpus"], folder))
    except ExprError as error:
        raise BadInput([Problem(error.where if isinstance(error.where, Position) else None, str(error))]) from None
    return found


def _preview_builds(builds: BuildSettings, scope: Scope) -> list[dict[str, object]]:
    if isinstance(builds.refs, Mapping):
        builds = replace(builds, refs={name: _held_back(ref) for name, ref in builds.refs.items()})
    return [{"name": ref.name, "ref": ref.ref} for ref in selection.refs(builds, scope)]


def _preview_corpus(corpus: CorpusSettings, scope: Scope, folder: Path) -> list[dict[str, object]]:
    repos = {name: replace(repo, url=_held_back(repo.url)) for name, repo in corpus.repos.items()}
    return [_repo_value(repo) for repo in selection.repos(replace(corpus, repos=repos), scope, folder)]


def _held_back(text: object) -> object:
    """`text` with its expressions escaped, if one of them reads what only setup gives."""
    if not isinstance(text, str) or all(expression.names <= _BEFORE_SETUP for expression in expressions_in(text)):
        return text
    return text.replace("${{", "${{ '${{' }}")


def _repo_value(repo: selection.Repo) -> dict[str, object]:
    value: dict[str, object] = {"name": repo.name, "url": selection.shown(repo.url)}
    if repo.repetitions:
        value["repetitions"] = repo.repetitions
    return value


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
    rebuild: bool = False,
    ends: tuple[str, str] | None = None,
) -> Prepared:
    """`ends` are the good and the bad ref of a bisect, which take the place of the scenario's."""
    prepared = Prepared()
    if "builds" not in root and "corpus" not in root:
        return prepared
    git = Git(processes, env)
    try:
        prepared.conditions["git"] = (await git(folder, "version", to="run git")).removeprefix("git version ")
        if "builds" in root:
            settings, here = parse_builds(root["builds"]), folder_of(root["builds"], folder)
            builds = cache.section(_cache(settings.cache, scope, here), "builds")
            url = selection.location(render_text(settings.source, scope) or str(Path.cwd()), here)
            source = await GitSource.open(git, url, cache.section(builds, "sources"), say)
            version = ""
            if settings.toolchain is not None:
                cwd = Path(url) if os.path.isabs(url) else here
                version = await toolchain.version(words.argv(settings.toolchain, scope), cwd, env, processes, logs)
                prepared.conditions["Toolchain"] = version or "not recorded"
            inputs = _inputs(settings, scope, here)
            if inputs.digest:
                prepared.identity["inputs"] = {"digest": inputs.digest}
            builder = Builder(settings, scope, source, builds, env, processes, logs, say, version, inputs, rebuild)
            if ends:
                prepared.builder, prepared.commits = builder, await _bisected(source, ends, warn)
                commits = dict(_named(each["sha"]) for each in (prepared.commits[0], prepared.commits[-1]))
            else:
                commits = await _selected(builder, warn)
            await _builds(builder, commits, prepared)
        if "corpus" in root:
            corpus, here = parse_corpus(root["corpus"]), folder_of(root["corpus"], folder)
            mirrors = Mirrors(git, cache.section(_cache(corpus.cache, scope, here), "corpus"), say)
            await _corpus(corpus, scope, here, mirrors, prepared)
    except ExprError as error:
        raise SetupFailure(f"{error.where}: {error}" if error.where else str(error)) from None
    except OSError as error:
        problem = f"cannot use {error.filename or 'the cache'}: {error.strerror}"
        raise SetupFailure(f"{problem}; `cache` in `builds` or `corpus` names another folder") from None
    return prepared


def _cache(written: object, scope: Scope, folder: Path) -> Path:
    named = render_text(written, scope)
    return (folder / Path(named).expanduser() if named else Path(".runner")).resolve()


def _inputs(settings: BuildSettings, scope: Scope, folder: Path) -> Inputs:
    """Empty text names nothing, so that a param can leave a file out."""
    written = render(settings.inputs, scope)
    conform(written, "builds", "inputs")
    return Inputs.read([folder / os.path.expanduser(name) for name in map(to_text, listed(written)) if name])


def _named(sha: str, prefix: str = "") -> tuple[Ref, Commit]:
    return Ref(prefix + sha[:12], sha), Commit(sha, sha)


async def _bisected(source: GitSource, ends: tuple[str, str], warn: Callable[[str], None]) -> list[LoggedCommit]:
    commits = await source.between(Ref("--good", ends[0]), Ref("--bad", ends[1]), warn)
    if len(commits) < 2:
        raise SetupFailure(f"'{ends[0]}' and '{ends[1]}' are the same commit, so there is nothing to bisect")
    return commits


async def _selected(builder: Builder, warn: Callable[[str], None]) -> dict[Ref, Commit]:
    """Every ref is resolved before the first build, so that a misspelled one costs no waiting."""
    commits: dict[Ref, Commit] = {}
    for ref in selection.refs(builder.settings, builder.scope):
        if ends := ranges.ends_of(ref.ref):
            line = await builder.source.between(Ref(ref.name, ends[0]), Ref(ref.name, ends[1]), warn)
            if len(line) > ranges.MAX_BUILDS:
                raise SetupFailure(
                    f"'{ref.ref}' has {len(line):,} commits, beyond the limit of {ranges.MAX_BUILDS:,}: "
                    "`runner bisect` builds only those that it needs"
                )
            commits.update(_named(each["sha"], "" if ref.name == ref.ref else f"{ref.name}-") for each in line)
        else:
            commits[ref] = await builder.source.resolve(ref, warn)
    return commits


async def _builds(builder: Builder, commits: Mapping[Ref, Commit], prepared: Prepared) -> None:
    builds = [await builder.build(ref, commit) for ref, commit in commits.items()]
    prepared.values["builds"] = [build.value for build in builds]
    prepared.identity["builds"] = {build.ref.name: build.commit.built for build in builds}
    for build in builds:
        first = next(other for other in builds if other.commit == build.commit)
        same = "" if first is build else f", the same commit as {first.ref.name}"
        prepared.conditions[f"Build {build.ref.name}"] = f"{build}{same}"


async def _corpus(corpus: CorpusSettings, scope: Scope, folder: Path, mirrors: Mirrors, prepared: Prepared) -> None:
    refresh = render(corpus.refresh, scope)
    conform(refresh, "corpus", "refresh")
    prepared.values["corpus"], prepared.identity["corpus"] = [], {}
    limit = None if corpus.timeout is None else seconds(render(corpus.timeout, scope))
    for repo in selection.repos(corpus, scope, folder):
        made_now = Path(repo.url).is_relative_to(scope["run"]["dir"])
        try:
            async with asyncio.timeout(limit):
                mirror = await mirrors.get(repo, refresh=refresh, made_now=made_now)
        except TimeoutError:
            raise SetupFailure(f"the corpus repository {repo.name} was not mirrored in {limit:g} s") from None
        prepared.values["corpus"].append(_repo_value(repo) | vars(mirror) | {"path": str(mirror.path)})
        prepared.identity["corpus"][repo.name] = mirror.path.stem
        prepared.conditions[f"Corpus {repo.name}"] = str(mirror)
