"""The corpus's mirrors. Each is named by its refs and never changes, so a refresh cannot disturb another run."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from runner.builds import cache
from runner.builds.git import Git
from runner.builds.partial import PartialClone
from runner.builds.selection import Repo, shown
from runner.results.failures import SetupFailure


@dataclass(frozen=True)
class Mirror:
    path: Path
    commits: int
    objects: int
    bytes: int
    shallow: bool

    def __str__(self) -> str:
        size = f"{self.bytes / 2**20:,.2f} MiB" if self.bytes >= 2**20 else f"{self.bytes / 2**10:,.2f} KiB"
        shallow = " (a shallow clone)" if self.shallow else ""
        return f"{self.commits:,} commits, {self.objects:,} objects, {size}{shallow}"


@dataclass(frozen=True)
class Mirrors:
    git: Git
    folder: Path
    say: Callable[[str], None]

    async def get(self, repo: Repo, *, refresh: bool, made_now: bool) -> Mirror:
        """The path of a repository that this run made says nothing about its history, so only its refs find it."""
        link = self.folder / ("made-by-a-run" if made_now else f"url-{cache.digest(repo.url)}")
        async with cache.locked(link, lambda: self.say(f"waiting for another run that is mirroring {repo.name}")):
            earlier = link.resolve() if link.is_dir() and not made_now else None
            if earlier and not refresh:
                self.say(f"corpus {repo.name}: from the cache, without fetching")
                return await self._measure(earlier)
            path = await self._mirror(repo, link.with_suffix(".partial"), earlier)
            draft = link.with_suffix(".next")
            draft.unlink(missing_ok=True)
            draft.symlink_to(path.name)
            draft.replace(link)
        return await self._measure(path)

    async def _mirror(self, repo: Repo, draft: Path, earlier: Path | None) -> Path:
        to = f"mirror the corpus repository {repo.name} from {shown(repo.url)}"
        refs = await self._refs(repo.url, to)
        if not refs:
            raise SetupFailure(f"the corpus repository {repo.name} ({shown(repo.url)}) has no commits")
        if (path := self._named(refs)).is_dir():
            self.say(f"corpus {repo.name}: from the cache, which is up to date")
            return path
        self.say(f"mirroring {repo.name} from {shown(repo.url)}")
        cache.clear(draft)
        # --no-local packs what is reachable and no more, so that the size is that of the history.
        clone = ["clone", "--mirror", "--no-local", "--quiet", "--origin=origin"]
        if earlier and not os.path.isabs(repo.url):
            clone += ["--reference-if-able", str(earlier), "--dissociate"]
        if partial := await PartialClone.at(self.git, repo.url):
            whole = draft.with_suffix(".whole")
            await partial.complete_copy_to(whole)
            await self.git(self.folder, *clone, "--", whole, draft, to=to)
            cache.clear(whole)
        else:
            await self.git(self.folder, *clone, "--", repo.url, draft, to=to)
        await self.git(draft, "config", "--remove-section", "remote.origin", to=to)  # its URL may hold a token
        cuts = (draft / "shallow").read_text().split() if (draft / "shallow").exists() else []
        path = self._named(await self._refs(str(draft), to) + cuts)
        if await self.git.ask(draft, "symbolic-ref", "HEAD") is None:
            # A push sends only refs, and CI systems check out commits that are on none.
            await self.git(draft, "update-ref", "refs/heads/detached-head", "HEAD", to=to)
            await self.git(draft, "symbolic-ref", "HEAD", "refs/heads/detached-head", to=to)
        try:
            draft.rename(path)
        except OSError:
            if not path.is_dir():
                raise
            cache.clear(draft)  # another run got the same history from another URL
        return path

    async def _refs(self, url: str, to: str) -> list[str]:
        return sorted((await self.git(self.folder, "ls-remote", "--", url, to=to)).splitlines())

    def _named(self, refs: list[str]) -> Path:
        return self.folder / f"{cache.digest(refs)}.git"

    async def _measure(self, path: Path) -> Mirror:
        to = f"read the mirror {path}: delete it to have it made again"
        commits = await self.git(path, "--git-dir=.", "rev-list", "--all", "--count", to=to)
        listing = await self.git(path, "--git-dir=.", "count-objects", "-v", to=to)
        counts = dict(line.split(": ", 1) for line in listing.splitlines())
        size = sum(pack.stat().st_size for pack in path.glob("objects/pack/*.pack"))
        objects = int(counts["count"]) + int(counts["in-pack"])
        return Mirror(path, int(commits), objects, size, shallow=(path / "shallow").exists())
