"""Durations and sizes as people type them."""

import re
from decimal import Decimal

from runner.expr.errors import ExprError
from runner.expr.values import brief, is_number, to_text

_SECONDS = {
    unit: Decimal(factor)
    for units, factor in {
        "ns": "1e-9",
        "us µs μs": "1e-6",
        "ms": "1e-3",
        "s sec": "1",
        "m min": "60",
        "h": "3600",
        "d": "86400",
    }.items()
    for unit in units.split()
}
_AMOUNT = r"([0-9]{1,20}(?:\.[0-9]+)?(?:e-[0-9]{1,2})?|\.[0-9]+)"
_PART = rf"\s*{_AMOUNT}\s*({'|'.join(sorted(_SECONDS, key=len, reverse=True))})"
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024), ("i", 1024))
}


def seconds(value: object) -> float:
    """`1m30s` as 90.0. Only zero may go without a unit."""
    text = to_text(value).strip()
    if text == "0":
        return 0.0
    if re.fullmatch(_AMOUNT, text):
        raise ExprError(f"the duration {text} needs a unit: write {text}s or {text}ms")
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ExprError(f"{brief(value)} is not a duration: write one like 500ms, 1.5s or 1m30s")
    return float(sum(Decimal(amount) * _SECONDS[unit] for amount, unit in re.findall(_PART, text)))


def size(value: object) -> int:
    """`4KiB` as 4096 and `4kb` as 4000. A number is bytes."""
    if is_number(value) and isinstance(value, int) and value >= 0:
        return value
    match = re.fullmatch(rf"{_AMOUNT}\s*([a-z]*)", to_text(value).strip().lower())
    if not match or match[2] not in _BYTES:
        raise ExprError(f"{brief(value)} is not a size: write bytes, or one like 512B, 4KiB (4,096) or 4kB (4,000)")
    amount = Decimal(match[1]) * _BYTES[match[2]]
    if _BYTES[match[2]] == 1 and amount != int(amount):
        raise ExprError(f"{brief(value)} is not a whole number of bytes")
    return round(amount)
