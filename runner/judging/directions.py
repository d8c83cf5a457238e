"""Which way is better for a recorded value, as far as its name says."""

from typing import Literal

Direction = Literal["higher", "lower"]

_HIGHER = ("_per_s", "_mibps", "_ops", "_ok", "_max_rate", "_throughput")
_LOWER = ("_s", "_ms", "_us", "_ns", "_bytes", "_requests", "_calls", "_errors", "_errors_per_s", "_lost")


def direction(name: str) -> Direction | None:
    """Which way is better, by the longest suffix that `name` has."""
    found = [suffix for suffix in (*_HIGHER, *_LOWER) if f"_{name.lower()}".endswith(suffix)]
    if not found:
        return None
    return "higher" if max(found, key=len) in _HIGHER else "lower"
