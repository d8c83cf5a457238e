"""Which commit a ref names in a repository."""

import re
from dataclasses import dataclass
from pathlib import Path

from runner.builds.git import Git
from runner.expr.errors import suggest


@dataclass(frozen=True)
class Found:
    """`meanings` are the full refs that the name could stand for. The first is the one that was taken."""

    sha: str
    meanings: list[str]


async def find(git: Git, repository: Path, ref: str) -> Found | None:
    """As git reads it. A branch that only a remote has is found too, as in the checkout of a pull request."""
    name, steps = _split(ref)
    refs = await _refs(git, repository)
    in_gits_order = (f"refs/{name}", f"refs/tags/{name}", f"refs/heads/{name}", f"refs/remotes/{name}")
    meanings = [full for full in in_gits_order if full in refs]
    tracking = [] if name == "HEAD" or f"refs/heads/{name}" in refs else _on_remotes(name, refs)
    if sha := await _commit(git, repository, ref):
        return Found(sha, meanings + tracking if meanings else [])
    if not meanings and len(tracking) == 1 and (sha := await _commit(git, repository, tracking[0] + steps)):
        return Found(sha, tracking)
    return None


async def hint(git: Git, repository: Path, ref: str) -> str:
    """What to try, to follow "has no commit …"."""
    if not ref:
        return ": make a first commit"
    refs = await _refs(git, repository)
    if len(tracking := _on_remotes(_split(ref)[0], refs)) > 1:
        return f": several remotes have that branch, so write {' or '.join(map(_short, tracking))}"
    if await git.ask(repository, "rev-parse", "--is-shallow-repository") == "true":
        return ": it is a shallow clone, so run `git fetch --unshallow --tags` there"
    return suggest(ref, list(map(_short, refs)))


def _split(ref: str) -> tuple[str, str]:
    """The name, and the steps from it, such as `~2`."""
    name = re.split(r"[~^]|@\{", ref)[0]
    return name, ref.removeprefix(name)


def _on_remotes(branch: str, refs: list[str]) -> list[str]:
    found = [full for full in refs if re.fullmatch(rf"refs/remotes/[^/]+/{re.escape(branch)}", full)]
    on_origin = f"refs/remotes/origin/{branch}"
    return [on_origin] if on_origin in found else found


def _short(full: str) -> str:
    return re.sub("^refs/(heads|tags|remotes)/", "", full)


async def _refs(git: Git, repository: Path) -> list[str]:
    return (await git.ask(repository, "for-each-ref", "--format=%(refname)") or "").splitlines()


async def _commit(git: Git, repository: Path, ref: str) -> str | None:
    return await git.ask(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
