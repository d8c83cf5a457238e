"""The submodules of a worktree, and where the user's checkout keeps its own copies of them."""

from dataclasses import dataclass
from pathlib import Path

from runner.builds.git import Git

_GITLINK = "160000 "


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    sha: str

    async def kept_by(self, git: Git, checkout: Path) -> Path | None:
        """The checkout's repository of this submodule, if it has the commit, which may be nowhere else."""
        stored = await git.ask(checkout, "rev-parse", "--git-path", f"modules/{self.name}")
        for repository in (checkout / self.path, checkout / (stored or self.path)):
            # In a folder that is no repository, git would answer for the one around it.
            is_repository = (repository / ".git").exists() or (repository / "HEAD").is_file()
            if is_repository and await git.ask(repository, "cat-file", "-t", self.sha) == "commit":
                return repository.resolve()
        return None


async def submodules_of(git: Git, worktree: Path) -> list[Submodule]:
    """Less those with `update = none`, which git leaves empty."""
    settings = dict(await git.settings(worktree, "--file=.gitmodules", "--list"))
    names = {path: key[len("submodule.") : -len(".path")] for key, path in settings.items() if key.endswith(".path")}
    found = []
    for entry in (await git(worktree, "ls-files", "--stage", "-z", to=f"list the files of {worktree}")).split("\0"):
        mode_and_sha, _, path = entry.partition("\t")
        if entry.startswith(_GITLINK) and path in names and settings.get(f"submodule.{names[path]}.update") != "none":
            found.append(Submodule(names[path], path, mode_and_sha.split()[1]))
    return found
