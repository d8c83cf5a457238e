"""What the journal of a bisect holds beside its cells."""

from typing import TypedDict

from runner.results.comparisons import Direction


class LoggedCommit(TypedDict):
    sha: str
    parents: list[str]
    subject: str


class BisectTask(TypedDict):
    """`commits` go from the good one to the bad one. Without a `value`, the checks are followed."""

    commits: list[LoggedCommit]
    value: str | None
    better: Direction | None
    tolerance: float
