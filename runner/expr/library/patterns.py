"""Users' regular expressions. One can take years on a short text, so they run on `regex`, which can be stopped."""

import functools
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, TypeVar

from runner.expr.deadline import check_time, current_deadline
from runner.expr.errors import BeyondLimit, ExprError
from runner.expr.values import brief

if TYPE_CHECKING:
    import regex

T = TypeVar("T")

MAX_SEARCH_S = 30
MAX_REPEATS = 1_000_000
_QUICK_S = 0.05


class Pattern:
    """With `lines`, ^ and $ match at each line."""

    def __init__(self, source: str, *, lines: bool = False) -> None:
        self.source = source
        self._compiled = _compiled(source, lines)

    @property
    def group_names(self) -> list[str]:
        return list(self._compiled.groupindex)

    def is_in(self, text: str) -> bool:
        return self._bounded(lambda limit: self._compiled.search(text, concurrent=True, timeout=limit)) is not None

    def groups_in(self, text: str) -> list[dict[str, str | None]]:
        """The named groups of each match."""
        return self._bounded(lambda limit: [m.groupdict() for m in self._compiled.finditer(text, timeout=limit)])

    def _bounded(self, search: Callable[[float], T]) -> T:
        """Nearly every search is quick. One that is not starts again in a thread, so that we can walk away from it."""
        try:
            return search(_QUICK_S)
        except TimeoutError:
            pass
        outcome: Future[T] = Future()
        limit_s = min(MAX_SEARCH_S, current_deadline().left_s + _QUICK_S)

        def work() -> None:
            try:
                outcome.set_result(search(limit_s))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        while not wait([outcome], _QUICK_S).done:
            check_time()
        try:
            return outcome.result()
        except (TimeoutError, MemoryError):
            check_time()
            raise BeyondLimit(
                f"the regular expression {brief(self.source)} is beyond the limit of {MAX_SEARCH_S} s for one search: "
                "look for a repeat inside a repeat"
            ) from None


@functools.lru_cache(maxsize=256)
def _compiled(source: str, lines: bool) -> "regex.Pattern[str]":
    import regex

    # The library unrolls a counted repeat as it compiles, and cannot be stopped then.
    counts = regex.findall(r"(?<!\\)(\)?)\{(\d{1,12})(?:,\d*)?\}", source)
    of_groups = math.prod(max(int(count), 1) for group, count in counts if group)
    if of_groups * max((int(count) for group, count in counts if not group), default=1) > MAX_REPEATS:
        raise BeyondLimit(f"the regular expression {brief(source)} is beyond the limit of {MAX_REPEATS:,} repeats")
    try:
        return regex.compile(source, regex.MULTILINE if lines else 0)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise ExprError(f"bad regular expression {brief(source)}: {error}") from None
