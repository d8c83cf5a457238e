"""Choices that look random and can be replayed. Each is a hash of a key, so it is alike under every Python."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_BITS = 53  # as many as a float holds


def new_seed() -> int:
    """Short enough to type."""
    return secrets.randbelow(10**9)


class Chance:
    """A series of draws that depends only on the parts of its key, such as a seed and a step's position."""

    def __init__(self, *parts: int | str) -> None:
        self.key = "/".join(map(str, parts))
        self.draws = 0

    def of(self, *parts: int | str) -> "Chance":
        """A series of its own, whatever has been drawn from this one."""
        return Chance(self.key, *parts)

    def share(self) -> float:
        """From 0 up to 1."""
        return self._next() / (1 << _BITS)

    def choice(self, items: Sequence[T]) -> T:
        return items[self._next() * len(items) >> _BITS]

    def _next(self) -> int:
        self.draws += 1
        digest = hashlib.sha256(f"{self.key}#{self.draws}".encode()).digest()
        return int.from_bytes(digest[:8]) >> (64 - _BITS)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Have `| random` draw from it in this block, and in the tasks that the block starts."""
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)


_in_use: ContextVar[Chance | None] = ContextVar("chance", default=None)


def current_chance() -> Chance:
    """Outside a run there is no seed, so nothing can be replayed."""
    return _in_use.get() or Chance(secrets.token_hex())
