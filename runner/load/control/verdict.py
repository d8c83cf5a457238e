"""Why a load's result fails its cell. Each function gives the reason, or None."""

from collections.abc import Callable, Mapping
from typing import Any

from runner.load.op import ABANDONED, UNSENT

Result = Mapping[str, Any]

# A step that reads one of these keys can see that nothing arrived, and so is the judge of that.
SHOWS_SILENCE = ("ops", "ok", "records", "bytes")
NAMED_KINDS = 5


def of_finished(result: Result, is_read: Callable[[str], bool], *, allow_errors: bool, pushed: bool) -> str | None:
    """`is_read` says whether a step reads a key of the result. A `pushed` load issues nothing, and takes what comes."""
    if result["errors"] and not allow_errors:
        return _errors(result, result["error_kinds"])
    if result["ops"]:
        return None
    if not pushed:
        return (
            f"no operation began in its window of {result['duration_s']:.3g} s, so nothing was measured: "
            "let it run for longer than an operation takes"
        )
    if any(map(is_read, SHOWS_SILENCE)):
        return None
    return (
        "nothing arrived in its window, so nothing was measured; "
        "if that is expected, give the load an `id` and assert that its `records` is 0"
    )


def of_cancelled(result: Result, *, allow_errors: bool) -> str | None:
    """What was in flight or waiting when the load was cut off is no fault of the system's. All other errors are."""
    seen = {kind: count for kind, count in result["error_kinds"].items() if kind not in (ABANDONED, UNSENT)}
    return _errors(result, seen) if seen and not allow_errors else None


def _errors(result: Result, kinds: Mapping[str, int]) -> str:
    return (
        f"{sum(kinds.values()):,} of {result['ops']:,} operations failed {_causes(result, kinds)}; "
        "if that is expected, set `allow_errors: true`"
    )


def _causes(result: Result, kinds: Mapping[str, int]) -> str:
    """`kinds` has the most frequent first."""
    counts = ", ".join(f"{count:,} {kind}" for kind, count in list(kinds.items())[:NAMED_KINDS])
    example = result["error_examples"].get(next(iter(kinds)))
    return f"({counts}): {example}" if example else f"({counts})"
