"""A local clone made with `--filter`, which lacks most of its history's files.

git cannot clone or fetch from one: it would have to fetch what is missing into the user's repository first. So the
objects that it has are linked, and the rest come from its own remote.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from runner.builds import cache
from runner.builds.git import Git
from runner.builds.selection import location

# What a repository may have been told about how to reach its remote. CI systems leave their token there.
_ACCESS_SETTINGS = r"^(http\.|credential\.|core\.sshcommand$)"


@dataclass(frozen=True)
class PartialClone:
    """`git` takes missing objects from `remotes`. They are in no file, since their URLs may hold a token."""

    path: Path
    remotes: tuple[str, ...]
    git: Git

    @classmethod
    async def at(cls, git: Git, url: str) -> "PartialClone | None":
        path = Path(url)
        if not (path.is_absolute() and ((path / ".git").exists() or (path / "HEAD").is_file())):
            return None
        promising = await git.settings(path, "--type=bool", "--get-regexp", r"^remote\..*\.promisor$")
        names = [key.removeprefix("remote.").removesuffix(".promisor") for key, value in promising if value == "true"]
        if older_form := await git.ask(path, "config", "extensions.partialClone"):
            names.append(older_form)
        if not names:
            return None
        settings = await git.settings(path, "--local", "--includes", "--get-regexp", _ACCESS_SETTINGS)
        remotes = {f"promisor-{number}": name for number, name in enumerate(dict.fromkeys(names))}
        for remote, name in remotes.items():
            address = await git(path, "ls-remote", "--get-url", "--", name, to=f"read the remotes of {path}")
            settings += [(f"remote.{remote}.url", location(address, path)), (f"remote.{remote}.promisor", "true")]
        return cls(path, tuple(remotes), git.with_settings(settings))

    async def copy_to(self, mirror: Path) -> None:
        """Make the bare repository `mirror`, or bring it up to date. It lacks the same objects."""
        to = f"copy the partial clone {self.path}"
        object_format = await self.git(self.path, "rev-parse", "--show-object-format", to=to)
        await self.git(mirror.parent, "init", "--bare", "--quiet", f"--object-format={object_format}", mirror, to=to)
        await self.git(mirror, "config", "remote.origin.url", self.path, to=to)
        await self.git(mirror, "config", "remote.origin.fetch", "+refs/*:refs/*", to=to)
        own = self.path / await self.git(self.path, "rev-parse", "--git-common-dir", to=to)
        for pattern in ("objects/pack/pack-*", "objects/??/*", "objects/info/alternates"):
            for file in own.glob(pattern):
                _link(file, mirror / file.relative_to(own))
        if (own / "shallow").exists():
            shutil.copyfile(own / "shallow", mirror / "shallow")
        else:
            (mirror / "shallow").unlink(missing_ok=True)
        await self.git(mirror, "fetch", "--quiet", "--prune", "origin", to=to)

    async def complete_copy_to(self, mirror: Path) -> None:
        """The same, with every object of the history, so that it can be cloned."""
        to = f"fetch what the partial clone {self.path} lacks"
        cache.clear(mirror)
        await self.copy_to(mirror)
        if branch := await self.git.ask(self.path, "symbolic-ref", "HEAD"):
            await self.git(mirror, "symbolic-ref", "HEAD", branch, to=to)
        else:
            head = await self.git(self.path, "rev-parse", "HEAD", to=to)
            await self.git(mirror, "update-ref", "--no-deref", "HEAD", head, to=to)
        listing = await self.git(mirror, "rev-list", "--objects", "--all", "--quiet", "--missing=print", to=to)
        if listing:
            # Without negotiation, or the remote would leave out all that belongs to the commits that are here.
            fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--no-filter", "--stdin")
            await self.git(mirror, *fetch, self.remotes[0], to=to, stdin=listing.replace("?", "") + "\n")


def _link(file: Path, target: Path) -> None:
    """Objects never change, so one that is there already is the same."""
    if target.exists():
        return
    target.parent.mkdir(exist_ok=True)
    try:
        os.link(file, target)
    except OSError:  # another file system, or another user's file
        draft = target.with_name("tmp_obj_copy")
        shutil.copyfile(file, draft)
        draft.replace(target)
