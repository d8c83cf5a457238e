"""The commits from one to another, along first parents."""

import re
from pathlib import Path

from runner.builds.git import Git
from runner.results.commits import LoggedCommit
from runner.results.failures import SetupFailure

MAX_BUILDS = 1000
_RANGE = re.compile(r"([^{}]*?)\.\.(?!\.)([^{}]*)")  # git allows no name of a ref to have two dots in a row


def ends_of(ref: str) -> tuple[str, str] | None:
    """The two refs of `A..B`. As in git, an absent one is HEAD."""
    found = _RANGE.fullmatch(ref)
    if found and "..." in ref:
        raise SetupFailure(f"'{ref}' is not a range of builds: write it with two dots")
    return (found[1] or "HEAD", found[2] or "HEAD") if found else None


async def first_parents(
    git: Git, repository: Path, older: str, newer: str, names: tuple[str, str]
) -> list[LoggedCommit]:
    """Oldest first, with both ends. Each is the first parent of the next, so neighbours differ by one commit."""

    async def log(*what: str) -> list[LoggedCommit]:
        form = ("--first-parent", "--reverse", "--encoding=UTF-8", "--format=%P%x00%s")
        text = await git(repository, "rev-list", *form, *what, "--", to=f"list the commits up to {names[1]}")
        found = re.findall(r"^commit (\w+)\n([\w ]*)\0(.*)$", text, re.MULTILINE)
        return [{"sha": sha, "parents": parents.split(), "subject": subject} for sha, parents, subject in found]

    after = await log(f"{older}..{newer}")
    if older == newer or (after and after[0]["parents"][:1] == [older]):
        return await log("--max-count=1", older) + after
    problem = f"'{names[0]}' is not among the first parents of '{names[1]}'"
    if not after:
        raise SetupFailure(f"'{names[0]}' is newer than '{names[1]}': give the older commit first, as the good one")
    if after[0]["parents"]:
        raise SetupFailure(f"{problem}: start from {after[0]['parents'][0][:12]}, where their histories part")
    if await git.ask(repository, "rev-parse", "--is-shallow-repository") == "true":
        raise SetupFailure(f"{problem}: it is a shallow clone, so run `git fetch --unshallow --tags` there")
    raise SetupFailure(f"{problem}, and their histories have no common start")
