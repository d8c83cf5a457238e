"""What a name's suffix says: how its number is printed."""

import json
import math
from collections.abc import Callable
from typing import Any

from runner.expr.values import is_number


def plain(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits and every whole one, so that only zero is printed as 0."""
    if isinstance(value, int) or value == 0:
        return f"{int(value):,}"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def duration(seconds: float) -> str:
    if seconds < 0:
        return f"-{duration(-seconds)}"
    if seconds >= 59.95:
        minutes, tenths = divmod(round(seconds * 10), 600)
        hours, minutes = divmod(minutes, 60)
        return f"{f'{hours}h' if hours else ''}{minutes}m{plain(tenths / 10)}s"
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


def share(part: float, whole: float) -> str:
    """A percentage that is 0% only for none, and 100% only for all."""
    text = plain(100 * part / whole, 3) if whole else "0"
    return ">99.9%" if text == "100" and part < whole else f"{text}%"


_FORMATS: tuple[tuple[str, Callable[[float], str]], ...] = (
    ("_bytes_per_s", lambda value: f"{size(value)}/s"),
    ("_per_s", lambda value: f"{plain(value)}/s"),
    ("_mibps", lambda value: f"{plain(value)} MiB/s"),
    ("_bytes", size),
    ("_s", duration),
    ("_ms", lambda value: duration(value / 1e3) if value else "0ms"),
    ("_us", lambda value: duration(value / 1e6)),
    ("_ns", lambda value: duration(value / 1e9)),
    ("_percent", lambda value: f"{plain(value)}%"),
    ("_pct", lambda value: f"{plain(value)}%"),
)


def shown(value: Any, name: str = "") -> str:
    """`value` in the unit that the end of `name` gives."""
    if not is_number(value):
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    suffixed = f"_{name.lower()}"
    return next((form for suffix, form in _FORMATS if suffixed.endswith(suffix)), plain)(value)


def exact(value: Any) -> str:
    """A value that a check read. It is never rounded to a short number, which could be the limit that it missed."""
    if isinstance(value, float):
        text = plain(value, 6).replace(",", "")
        return text if float(text) == value or len(text.replace(".", "").strip("-0")) > 3 else repr(value)
    return json.dumps(value, ensure_ascii=False)
