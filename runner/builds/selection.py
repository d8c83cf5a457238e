"""Which refs and repositories a scenario asks for: `refs`, `repos` and `select`, evaluated."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from runner.builds.settings import BuildSettings, CorpusSettings, RepoSettings
from runner.expr import ExprError, Scope, has_expression, render, to_text
from runner.expr.errors import suggest
from runner.spec.nodes import listed
from runner.spec.schema.checking import conform

T = TypeVar("T")

_URL = re.compile(r"[^/]+:")  # git's own rule: a colon before the first slash


@dataclass(frozen=True)
class Ref:
    """An empty `ref` is the checkout as it stands."""

    name: str
    ref: str


@dataclass(frozen=True)
class Repo:
    name: str
    url: str
    repetitions: int | None = None


def location(text: str, folder: Path) -> str:
    """A URL as it is, and a path made absolute."""
    path = folder / os.path.expanduser(text)
    return text if _URL.match(text) and not os.path.exists(path) else os.path.abspath(path)


def shown(url: str) -> str:
    """A URL without the user and password or token that it may hold. A password may have a slash in it."""
    return re.sub(r"(?<=://)(?:[^/\s:@\[]*:(?!\d*/)\S*|[^/\s]*)@", "", url)


def refs(settings: BuildSettings, scope: Scope) -> list[Ref]:
    written = render(settings.refs, scope)
    try:
        conform(written, "builds", "refs")
        if isinstance(written, Mapping):
            known = {name: to_text(ref) for name, ref in written.items()}
        else:
            known = _distinct((name, name if ref is None else ref) for name, ref in _entries(written))
    except ExprError as error:
        raise error.at(settings.refs) from None
    chosen = _select(settings, scope, known, "refs", "name=ref")
    return [Ref(name, known[name] if ref is None else ref) for name, ref in chosen.items()]


def repos(settings: CorpusSettings, scope: Scope, folder: Path) -> list[Repo]:
    """Only the selected entries are evaluated, so the others may read steps that setup skipped."""
    known = settings.repos
    optional = {name for name, repo in known.items() if repo.optional}
    found = []
    for name, url in _select(settings, scope, known, "repos", "name=url-or-path", optional).items():
        if url is None:
            found.append(_repo(name, known[name], scope, folder))
        elif url:
            found.append(Repo(name, location(url, Path.cwd() if has_expression(settings.select) else folder)))
        else:
            raise ExprError(f"'{name}=' needs a URL or a path after the =").at(settings.select)
    return found


def _repo(name: str, settings: RepoSettings, scope: Scope, folder: Path) -> Repo:
    entry = render(settings.entry, scope)
    entry = entry if isinstance(entry, Mapping) else {"url": entry}
    try:
        conform(entry, "corpus_repo")
        if not (url := to_text(entry["url"])):
            raise ExprError(f"the repository '{name}' has an empty `url`")
    except ExprError as error:
        raise error.at(settings) from None
    return Repo(str(name), location(url, folder), int(entry["repetitions"]) if "repetitions" in entry else None)


def _select(
    settings: BuildSettings | CorpusSettings,
    scope: Scope,
    known: Iterable[str],
    key: str,
    form: str,
    optional: Container[str] = (),
) -> dict[str, str | None]:
    """Each chosen name, with what followed its `=`, or None for a name from `known`."""
    names = [str(name) for name in known]
    every = [(name, None) for name in names if name not in optional]
    chosen: list[tuple[str, str | None]] = []
    try:
        if settings.select is None and not names:
            raise ExprError(f"`{key}` is empty: name at least one, there or in `select`")
        select = render(settings.select, scope)
        for name, value in every if select is None else _entries(select):
            if value is not None or name in names:
                chosen.append((name, value))
            elif key == "refs" and ".." in name:
                chosen.append((name, name))
            elif name == "all":
                chosen += every
            else:
                raise ExprError(f"'{name}' is not among the {key}{suggest(name, names)} (to add one, write {form})")
        if not chosen:
            raise ExprError(f"no {key} are selected{suggest('', names)} (to add one, write {form})")
        return _distinct(chosen)
    except ExprError as error:
        raise error.at(settings if settings.select is None else settings.select) from None


def _entries(value: object) -> Iterator[tuple[str, str | None]]:
    for item in value.split(",") if isinstance(value, str) else listed(value):
        name, equals, rest = (part.strip() for part in to_text(item).partition("="))
        if equals:
            try:
                conform(name, "label")
            except ExprError:
                raise ExprError(
                    f"'{shown(to_text(item))}' needs a name before the =, of at most 80 letters, digits, _, . and -"
                ) from None
        if name:
            yield name, rest if equals else None


def _distinct(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    found = {}
    for name, value in pairs:
        if name in found:
            raise ExprError(f"the name '{name}' is given twice: each needs its own, to label its row")
        found[name] = value
    return found
