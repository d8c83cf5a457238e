"""Chance in a load. It is a pure function of the seed and `op.seq`, so it is the same on any number of generators."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from typing import TYPE_CHECKING

from runner.load.plan import LoadPlan

if TYPE_CHECKING:
    from runner.load.histogram import Whole

# What a draw is for. Those of one operation are independent. A pass's sleeps count up from SLEEPS.
OP_RANDOM, ENTRY, SLEEPS = 0, 1, 2

_MASK = 2**64 - 1


def draw(seed: int, seq: int, purpose: int) -> float:
    """From 0 to 1, by SplitMix64."""
    x = ((seq + 1) * 0x9E3779B97F4A7C15 + seed * 0xD1342543DE82EF95 + purpose * 0xA0761D6478BD642F) & _MASK
    x = ((x ^ (x >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
    x = ((x ^ (x >> 27)) * 0x94D049BB133111EB) & _MASK
    return ((x ^ (x >> 31)) >> 11) / 2**53


def entry_edges(plan: LoadPlan) -> list[float]:
    """The draws at which one entry of a `mix` ends and the next begins."""
    sums = list(accumulate(entry.weight for entry in plan.work.entries))
    return [each / sums[-1] for each in sums[:-1]]


def entry_chooser(plan: LoadPlan) -> Callable[[int], int]:
    """A function from `op.seq` to the index of its entry."""
    edges, seed = entry_edges(plan), plan.seed
    return lambda seq: bisect_right(edges, draw(seed, seq, ENTRY))


def choose_entries(plan: LoadPlan, seqs: "Whole") -> "Whole":
    """What `entry_chooser` gives, for many values of `op.seq` at once."""
    import numpy as np  # `validate` imports this module, and must start fast

    u64 = np.uint64
    offset = (plan.seed * 0xD1342543DE82EF95 + ENTRY * 0xA0761D6478BD642F) & _MASK
    x = (seqs + 1).astype(u64) * u64(0x9E3779B97F4A7C15) + u64(offset)
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    chosen: Whole = np.searchsorted(entry_edges(plan), ((x ^ (x >> u64(31))) >> u64(11)) / 2**53, side="right")
    return chosen
