"""From a ref to a commit, and from a commit to a worktree, without writing to the user's repository."""

import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from runner.builds import cache, lookup, ranges
from runner.builds.git import Git
from runner.builds.partial import PartialClone
from runner.builds.selection import Ref, shown
from runner.builds.submodules import submodules_of
from runner.results.commits import LoggedCommit
from runner.results.failures import SetupFailure
from runner.results.folder import RunFolder

# With these fixed, the same uncommitted changes always make the same commit, and so hit the cache.
_SNAPSHOT_AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "runner", "EMAIL": "runner@localhost", "DATE": "2000-01-01T00:00:00Z"}.items()
}


@dataclass(frozen=True)
class Commit:
    """`built` is `sha`, or for a checkout with uncommitted changes, a commit of those on top of it."""

    sha: str
    built: str

    @property
    def dirty(self) -> bool:
        return self.built != self.sha


class GitSource:
    """A repository, and the cache's own clone of it, to which the worktrees and snapshots belong."""

    def __init__(
        self,
        git: Git,
        url: str,
        folder: Path,
        say: Callable[[str], None],
        *,
        partial: PartialClone | None = None,
        checkout: bool = False,
    ) -> None:
        self._url, self._say, self._partial, self._checkout = url, say, partial, checkout
        self._git = git
        self._clone_git = partial.git if partial else git
        self._clone = folder / f"{cache.digest(url)}.git"
        self._fetched = False

    @classmethod
    async def open(cls, git: Git, url: str, folder: Path, say: Callable[[str], None]) -> "GitSource":
        if not os.path.isabs(url):
            return cls(git, url, folder, say)
        path = Path(url)
        if not path.is_dir():
            raise SetupFailure(f"the builds' `source` {path} is not a folder: give a git checkout or a URL")
        to = f"read the builds' `source` {path} as a git repository"
        repository = await git(path, "rev-parse", "--absolute-git-dir", to=to)
        top = await git.ask(path, "rev-parse", "--show-toplevel")
        partial = await PartialClone.at(git, top or repository)
        return cls(git, top or repository, folder, say, partial=partial, checkout=bool(top))

    async def resolve(self, build: Ref, warn: Callable[[str], None]) -> Commit:
        """A local source is asked directly, so that a build that is in the cache needs no clone."""
        if os.path.isabs(self._url):
            found = await self._lookup(Path(self._url), build)
        else:
            async with self._current_clone():
                if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", build.ref):  # it may be on no branch
                    await self._fetch_commit(build.ref)
                found = await self._lookup(self._clone, build)
        if len(found.meanings) > 1:
            warn(
                f"build {build.name}: '{build.ref}' could mean {' or '.join(found.meanings)}, "
                "and the first was built: write the one that you mean in full"
            )
        return Commit(found.sha, await self._snapshot(found.sha) if self._checkout and not build.ref else found.sha)

    async def between(self, older: Ref, newer: Ref, warn: Callable[[str], None]) -> list[LoggedCommit]:
        """The first-parent commits, oldest first, with both ends."""
        first, last = await self.resolve(older, warn), await self.resolve(newer, warn)
        repository = Path(self._url) if os.path.isabs(self._url) else self._clone
        return await ranges.first_parents(self._git, repository, first.sha, last.sha, (older.ref, newer.ref))

    async def add_worktree(self, commit: Commit, path: Path) -> None:
        async with self._current_clone():
            await self._fetch_commit(commit.sha)
            # Twice --force takes over the registration, even a locked one, that an interrupted run left.
            add = ("worktree", "add", "--force", "--force", "--detach", "--quiet", path, commit.built)
            await self._clone_git(self._clone, *add, to=f"check out {commit.sha}")
        if (path / ".gitmodules").is_file():
            await self._add_submodules(path, to=f"fetch the submodules of {commit.sha}")

    async def _add_submodules(self, worktree: Path, to: str) -> None:
        """Each comes from the checkout's own copy if that has its commit, and else from its URL."""
        elsewhere = []
        for submodule in await submodules_of(self._git, worktree):
            if self._checkout and (own := await submodule.kept_by(self._git, Path(self._url))):
                source = await GitSource.open(self._git, str(own), self._clone.parent, self._say)
                await source.add_worktree(Commit(submodule.sha, submodule.sha), worktree / submodule.path)
            else:
                elsewhere.append(f":(literal){submodule.path}")
        origin = self._checkout and await self._git.ask(Path(self._url), "config", "remote.origin.url")
        # A submodule's relative URL starts from the origin's.
        git = self._git.with_settings([("remote.origin.url", origin or self._url)])
        async with self._current_clone():
            await git(worktree, "submodule", "init", to=to)
            if elsewhere:
                await git(worktree, "submodule", "update", "--init", "--recursive", "--", *elsewhere, to=to)

    async def _lookup(self, repository: Path, build: Ref) -> lookup.Found:
        ref = build.ref or "HEAD"
        if found := await lookup.find(self._git, repository, ref):
            return found
        hint = await lookup.hint(self._git, repository, build.ref)
        raise SetupFailure(f"build {build.name}: {shown(self._url)} has no commit '{ref}'{hint}")

    async def _snapshot(self, head: str) -> str:
        """A commit of the working tree, made in the clone with an index of its own. Ignored files are left out."""
        top = Path(self._url)
        status = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=untracked")
        entries = (await self._git(top, *status, to=f"read the state of {top}")).split("\0")[:-1]
        changed = [entry[3:] for entry in entries if not (entry.startswith("??") and _no_source(top, entry[3:]))]
        for name in changed:
            if (top / name / ".git").exists() and not (top / name).is_symlink():
                raise SetupFailure(f"the submodule {name} of {top} has changed: commit that, so that it can be built")
        if not changed:
            return head
        async with self._current_clone():
            await self._fetch_commit(head)
            index = self._clone / "snapshot-index"
            index.with_suffix(".lock").unlink(missing_ok=True)
            env = {"GIT_DIR": str(self._clone), "GIT_WORK_TREE": str(top), "GIT_INDEX_FILE": str(index)}
            to = f"copy the uncommitted changes of {top}"
            await self._clone_git(top, "read-tree", head, to=to, env=env)
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            await self._clone_git(top, *update, to=to, env=env, stdin="".join(f"{name}\0" for name in changed))
            tree = await self._clone_git(top, "write-tree", to=to, env=env)
            if tree == await self._clone_git(self._clone, "rev-parse", f"{head}^{{tree}}", to=to):
                return head
            commit = ("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Uncommitted changes", tree)
            return await self._clone_git(self._clone, *commit, to=to, env=_SNAPSHOT_AUTHOR)

    @asynccontextmanager
    async def _current_clone(self) -> AsyncIterator[None]:
        """Hold the clone, with the source's refs as of this run."""
        source = shown(self._url)
        async with cache.locked(self._clone, lambda: self._say(f"waiting for another run that is fetching {source}")):
            if not self._clone.exists():
                draft = self._clone.with_suffix(".partial")
                cache.clear(draft)
                if self._partial:
                    await self._partial.copy_to(draft)
                else:
                    clone = ("clone", "--mirror", "--quiet", "--origin=origin", "--", self._url, draft)
                    await self._git(draft.parent, *clone, to=f"clone {source}")
                draft.rename(self._clone)
            elif not self._fetched:
                await self._fetch()
            self._fetched = True
            yield

    async def _fetch(self) -> None:
        for stale in [*self._clone.glob("*.lock"), *self._clone.glob("refs/**/*.lock")]:
            stale.unlink()  # left by a git that was killed: nobody else is at work here
        if self._partial:
            await self._partial.copy_to(self._clone)
            return
        fetch = ("fetch", "--quiet", "--prune", "--update-shallow", "origin")
        await self._git(self._clone, *fetch, to=f"fetch {shown(self._url)}")
        if not os.path.isabs(self._url):
            await self._follow_head()

    async def _follow_head(self) -> None:
        """A fetch does not notice that the default branch has changed."""
        head = await self._git(self._clone, "ls-remote", "--symref", "origin", "HEAD", to=f"read {shown(self._url)}")
        if head.startswith("ref: "):
            await self._git(self._clone, "symbolic-ref", "HEAD", head.split()[1], to="set the clone's HEAD")

    async def _fetch_commit(self, sha: str) -> None:
        if await self._clone_git.ask(self._clone, "cat-file", "-e", sha) is None:
            fetch = ("fetch", "--quiet", "--update-shallow", "origin", sha)
            await self._git(self._clone, *fetch, to=f"fetch {sha} from {shown(self._url)}")


def _no_source(top: Path, name: str) -> bool:
    """Whether an untracked path is another repository, or part of a run folder, which differs in every run."""
    folders = [top / parent for parent in Path(name).parents[:-1]]
    return name.endswith("/") or any(_holds_a_run(folder) for folder in folders)


def _holds_a_run(folder: Path) -> bool:
    if (folder / "bisect.json").is_file() and RunFolder(folder / "run").journal.is_file():
        return True
    return RunFolder(folder).journal.is_file() and ((folder / "cells").is_dir() or (folder / "results.json").is_file())
