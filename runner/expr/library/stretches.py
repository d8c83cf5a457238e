"""`between` and `windows`: a load's figures for some of its seconds."""

from collections.abc import Mapping, Sequence

from runner.expr import operators, proofs, units
from runner.expr.errors import ExprError
from runner.expr.values import brief, is_number, kind, present

NAMES = ("between", "windows")
KEY = "histograms"  # of a load's result, where its Seconds are


class Seconds:
    """What a load keeps of each second. Both methods raise NoData when it has too few."""

    def between(self, start_s: float, end_s: float) -> Mapping[str, object]:
        raise NotImplementedError

    def windows(self, length: int) -> Sequence[Mapping[str, object]]:
        raise NotImplementedError


def between(load: object, a_s: object, b_s: object) -> object:
    proofs.require_exact([a_s, b_s])
    return _seconds_of(load, "between").between(_time(a_s), _time(b_s))


def windows(load: object, length: object) -> object:
    proofs.require_exact([length])
    return _seconds_of(load, "windows").windows(window_length(length))


def window_length(length: object) -> int:
    seconds = units.seconds(present(length, "the length given to `windows`"))
    if seconds < 1 or seconds != int(seconds):
        raise ExprError(f"`windows` takes whole seconds, such as '10s', and not {brief(length)}")
    return int(seconds)


def _time(value: object) -> float:
    if not is_number(time_s := present(value, "a time given to `between`")):
        raise ExprError(f"`between` takes two numbers of seconds on the cell's clock, and not {brief(value)}")
    return time_s


def _seconds_of(load: object, name: str) -> Seconds:
    if not isinstance(load, Mapping):
        raise ExprError(f"`{name}` needs the result of a load, not {kind(load)}")
    seconds = present(operators.read(load, KEY), f"the load's `{KEY}`")
    if not isinstance(seconds, Seconds):
        raise ExprError(f"`{name}` needs the result of a load itself, and this is a copy without its seconds")
    return seconds
