"""Rotation over a load's targets."""

import itertools
import random
from collections.abc import Callable
from time import monotonic

RETRY_S = 0.1
ROUNDS = 251  # before the order repeats: a prime, so that no usual number of rows keeps step with it


def _order(count: int, first: int) -> list[int]:
    """Rounds in which each target comes once, and which start at a random one.

    In a fixed order, each of two targets would only ever see every other row of `data`. All generators draw the same
    starts, so that with their different `first` they even out each other's last, unfinished round.
    """
    starts = [0, *random.Random(0).choices(range(count), k=ROUNDS - 1)]
    return [(first + start + n) % count for start in starts for n in range(count)]


class Targets:
    """Gives targets in turn, skipping those that are down. When all are down, it gives them all.

    One that is down is tried again every 100 ms: by `probe(target)`, which connects in the background and calls `up`,
    so that no operation is spent on it; or without `probe` by one operation.
    """

    def __init__(self, count: int, first: int = 0, probe: Callable[[int], None] | None = None) -> None:
        self._count, self._probe = count, probe
        self._turn = itertools.cycle(_order(count, first)).__next__
        self._retry_at: dict[int, float] = {}

    def pick(self) -> int:
        if not self._retry_at:
            return self._turn()
        if len(self._retry_at) == self._count:
            return self._turn()
        now = monotonic()
        while (target := self._turn()) in self._retry_at:
            if now >= self._retry_at[target]:
                self._retry_at[target] = now + RETRY_S
                if self._probe is None:
                    break
                self._probe(target)
        return target

    def down(self, target: int) -> None:
        """A connection to it failed."""
        self._retry_at[target] = monotonic() + RETRY_S

    def up(self, target: int) -> None:
        """A connection to it was made, or it answered."""
        self._retry_at.pop(target, None)
