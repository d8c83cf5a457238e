"""What the search needs from a kind of evidence. Commits are numbers: 0 is the good one, and the last the bad one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

R = TypeVar("R", contravariant=True)

Finding = Literal["worse", "better", "same", "unsure"]


@dataclass(frozen=True)
class Change:
    """From an older commit to a newer one: `ratio` where every value is positive, and else `difference`."""

    pairs: int
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    difference: float | None = None
    failures: tuple[int, int] | None = None


class Question(Protocol[R]):
    """`R` is what one cell shows. A pair has the older commit's first.

    Pairs are judged only when their number is in `looks`, which bounds how often chance is given a try.
    """

    looks: Sequence[int]
    patience: int  # how many cells the search may spend on each halving

    def tells(self, reading: R) -> bool:
        """Whether the reading bears on the question."""

    def judge_ends(self, pairs: Sequence[tuple[R, R]]) -> Finding:
        """How the bad commit stands to the good one. What is learned here is what the rest looks for."""

    def judge_span(self, pairs: Sequence[tuple[R, R]], share: float) -> Finding:
        """It is `worse` if the pairs show more than that share of the change between the ends."""

    def log_likelihoods(self, samples: Sequence[tuple[int, R]], firsts: Sequence[int]) -> list[float]:
        """For each of `firsts`, how well the samples, in their order in time, fit its being the first bad commit."""

    def change(self, pairs: Sequence[tuple[R, R]]) -> Change: ...
