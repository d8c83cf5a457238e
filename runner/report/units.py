"""What a name's suffix says: how its number is printed."""

import json
import math
from collections.abc import Callable

from runner.expr.bounds import Side, side_of
from runner.expr.values import is_number

BOUND_MARKS = {Side.AT_LEAST: "≥", Side.AT_MOST: "≤", Side.UNKNOWN: "~"}


def plain(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits and every whole one, so that only zero is printed as 0."""
    if isinstance(value, int) or value == 0:
        return f"{int(value):,}"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def proportion(value: float, digits: int = 4) -> str:
    """A number that may be a share, a ratio or a percentage. It gets the digits that keep it apart from 1 and 100."""
    while (text := plain(value, digits)).lstrip("-") in ("1", "100") and float(text) != value:
        digits += 1
    return text


def denoised(value: float) -> float:
    """A figure of our own without the last digits, in which arithmetic on floats misses a round number."""
    return float(f"{value:.12g}")


def duration(seconds: float) -> str:
    """Each unit begins where the one below would round up to it: 0.9995 s is 1s, and not 1,000ms."""
    if seconds < 0:
        return f"-{duration(-seconds)}"
    if seconds >= 59.95:
        minutes, tenths = divmod(round(seconds * 10), 600)
        hours, minutes = divmod(minutes, 60)
        within_the_hour = f"{minutes}m{plain(tenths / 10)}s"
        return f"{hours}h{within_the_hour}" if hours else within_the_hour
    if seconds >= 0.9995 or seconds == 0:
        return f"{plain(seconds, 3)}s"
    return f"{plain(seconds * 1e3, 3)}ms" if seconds >= 9.995e-5 else f"{plain(seconds * 1e6, 3)}µs"


def size(count: float) -> str:
    if abs(count) < 1024:
        return f"{plain(count)} B"
    for unit in ("KiB", "MiB", "GiB", "TiB"):
        count /= 1024
        if abs(count) < 1023.995 or unit == "TiB":
            break
    return f"{count:,.2f} {unit}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def share(part: float, whole: float) -> str:
    """A percentage that is 0% only for none, and 100% only for all."""
    percent = 100 * (part / whole) if whole else 0
    return ">99.9%" if plain(percent, 3) == "100" and part < whole else f"{proportion(percent, 3)}%"


_FORMATS: tuple[tuple[str, Callable[[float], str]], ...] = (
    ("_bytes_per_s", lambda value: f"{size(value)}/s"),
    ("_per_s", lambda value: f"{plain(value)}/s"),
    ("_per_ms", lambda value: f"{plain(value)}/ms"),
    ("_per_us", lambda value: f"{plain(value)}/µs"),
    ("_per_ns", lambda value: f"{plain(value)}/ns"),
    ("_per_cpu_s", lambda value: f"{plain(value)}/CPU-s"),
    ("_mibps", lambda value: f"{plain(value)} MiB/s"),
    ("_bytes", size),
    ("_s", duration),
    ("_ms", lambda value: duration(value / 1e3) if value else "0ms"),
    ("_us", lambda value: duration(value / 1e6)),
    ("_ns", lambda value: duration(value / 1e9)),
    ("_percent", lambda value: f"{proportion(value)}%"),
    ("_pct", lambda value: f"{proportion(value)}%"),
)


def shown(value: object, name: str = "") -> str:
    """`value` in the unit that the end of `name` gives. A mark in front says that it is only a bound."""
    if not is_number(value):
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if value in (math.inf, -math.inf):
        return "∞" if value > 0 else "-∞"
    suffixed = f"_{name.lower()}"
    text = next((form for suffix, form in _FORMATS if suffixed.endswith(suffix)), proportion)(value)
    return f"{BOUND_MARKS[side]}{text}" if (side := side_of(value)) else text


def exact(value: object) -> str:
    """A value with all of its digits."""
    if isinstance(value, float):
        text = plain(value, 6).replace(",", "")
        return text if float(text) == value else repr(float(value))
    return json.dumps(value, ensure_ascii=False)


def nearly_exact(value: object) -> str:
    """Six digits of a value, unless they make a short or a whole number, which could be the limit that it is near."""
    if isinstance(value, float):
        text = plain(value, 6).replace(",", "")
        if "." in text and len(text.replace(".", "").lstrip("-0")) >= 6:
            return text
    return exact(value)
