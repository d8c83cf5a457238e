"""The time that expressions may take. They run without a pause, so no timer can end one: it has to look by itself."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


class OutOfTime(Exception):
    """An expression was given up. That says nothing of the expression, so this is no ExprError."""


@dataclass
class Deadline:
    """`at` is on the clock of `time.monotonic`. `called_off` ends the work sooner, as a signal does."""

    at: float = math.inf
    called_off: Callable[[], bool] = lambda: False

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    def within(self, seconds: float | None) -> "Deadline":
        """This deadline, or that many seconds from now if that is sooner."""
        return Deadline(self.at if seconds is None else min(self.at, time.monotonic() + seconds), self.called_off)

    @property
    def left_s(self) -> float:
        return max(self.at - time.monotonic(), 0.0)

    @property
    def passed(self) -> bool:
        return self.called_off() or time.monotonic() >= self.at

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold the expressions in this block to it, and those in the tasks that the block starts."""
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    def lift(self) -> None:
        """Let the tasks that are still held to it clean up, or go on, in peace."""
        self.at, self.called_off = math.inf, lambda: False


_in_use: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def current_deadline() -> Deadline:
    return _in_use.get() or Deadline()


def check_time() -> None:
    if (deadline := _in_use.get()) and deadline.passed:
        raise OutOfTime
