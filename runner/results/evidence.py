"""What a check was and what it read, as the journal holds it, so that it can be judged again.

A check's `observed` is shortened for people. Here a value is kept exactly or not at all. What JSON cannot say, such as
a bound or an absent key, is a mapping with the key `$`.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal, NotRequired, TypedDict

from runner.expr.bounds import Side, bounded, side_of
from runner.expr.errors import Mismatch, NeverRan, NoData
from runner.expr.library.stretches import Seconds
from runner.expr.marks import Mark, notice
from runner.expr.summaries import Summary
from runner.expr.values import Missing, Partial, Spelled

Withheld = Literal["secret", "too_large", "not_json"]

_TAG = "$"
_MAX_DEPTH = 20
_MAX_BITS = 1000
_NUMBER_SIZE = 8
_ABSENCES: dict[str, type[NoData]] = {"no_data": NoData, "mismatch": Mismatch, "never_ran": NeverRan}


class StoredValue(TypedDict):
    """One path that a check reads, with either its `value` or why that is `withheld`."""

    path: list[str | int]
    value: NotRequired[object]
    withheld: NotRequired[Withheld]
    dnf: NotRequired[bool]  # it comes from a step that did not finish
    profiled: NotRequired[bool]  # only of a cell's final names


class Evidence(TypedDict, total=False):
    """The assertion as it was written, and its readings. One that is `secret` as a whole has neither."""

    that: str
    name: object
    known_gap: object
    readings: list[StoredValue]
    secret: bool
    gap_reads_thresholds: bool  # of a secret one, whose `known_gap` is not here
    shown_limits: list[str]  # the labels in `observed` that `show` computed from a threshold
    thresholds: dict[str, object]  # those that `runner judge` has put in the place of the readings'


class NotKept(Exception):
    def __init__(self, why: Withheld) -> None:
        super().__init__(why)
        self.why = why


class ValueEncoder:
    """Turns one value into JSON data, and gives up as soon as that would take more than about `room` bytes.

    Of a summary it keeps what that lists, and the other `percentiles` that the check names.
    """

    def __init__(self, room: int, percentiles: Collection[Fraction] = ()) -> None:
        self._room, self._percentiles = room, percentiles

    def encode(self, value: object, depth: int = 0) -> object:
        if depth > _MAX_DEPTH:
            raise NotKept("too_large")
        if isinstance(value, Missing):
            return self._absence(value)
        if isinstance(value, Seconds):  # as text it would pass for kept, and `windows` would then fail on it
            raise NotKept("too_large")
        if isinstance(value, str):
            self._spend(len(value) + 4)
            return str(value)
        if value is None or isinstance(value, int | float):
            self._spend(_NUMBER_SIZE)
            return self._scalar(value)
        if isinstance(value, Mapping):
            return self._mapping(value, depth + 1)
        if isinstance(value, Sequence) and not isinstance(value, bytes | tuple):
            self._spend(2 + 2 * len(value))  # first, so that a long series is not read from its file
            return [self.encode(item, depth + 1) for item in value]
        raise NotKept("not_json")

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise NotKept("too_large")

    def _scalar(self, value: float | None) -> object:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, Spelled):
            return {_TAG: "spelled", "text": self.encode(value.text)}
        number: object
        if isinstance(value, int):
            if value.bit_length() > _MAX_BITS:
                raise NotKept("too_large")
            number = int(value)
        elif math.isfinite(value):
            number = float(value)
        else:
            number = {_TAG: "float", "text": repr(float(value))}
        side = side_of(value)
        return {_TAG: "bound", "side": side.value, "number": number} if side else number

    def _absence(self, value: Missing) -> object:
        try:
            value.fail()
        except NoData as error:
            kind = next((name for name, each in _ABSENCES.items() if type(error) is each), "no_data")
            return {_TAG: kind, "why": self.encode(str(error))}

    def _mapping(self, value: Mapping[object, object], depth: int) -> object:
        self._spend(2 + 2 * len(value))
        if not all(isinstance(key, str) for key in value):
            raise NotKept("not_json")
        items = {self.encode(key): self.encode(item, depth) for key, item in value.items()}
        if isinstance(value, Summary):
            others = {self.encode(str(each)): self.encode(value.percentile(each)) for each in self._percentiles}
            return {_TAG: "summary", "items": items, "percentiles": others}
        lacking = value.lacking if isinstance(value, Partial) else None
        if lacking or _TAG in items:
            return {_TAG: "mapping", "items": items, "lacking": lacking}
        return items


def lost_percentile() -> Missing:
    """It has the mark of all that is withheld, so the reader knows of it even under `default` or `is defined`."""
    notice(Mark.SECRET)
    return Missing("that percentile was not kept")


def decode(data: Any) -> object:
    """The value that a ValueEncoder was given. `data` comes from a file, and damage raises whatever it causes."""
    if isinstance(data, list):
        return [decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    match data.get(_TAG):
        case None:
            return {key: decode(item) for key, item in data.items()}
        case "mapping":
            mapping = Partial({key: decode(item) for key, item in data["items"].items()})
            mapping.lacking = data["lacking"]
            return mapping
        case "summary":
            others = {Fraction(percent): number for percent, number in data["percentiles"].items()}
            return Summary(data["items"], lambda percent: others[percent] if percent in others else lost_percentile())
        case "spelled":
            return Spelled(data["text"])
        case "float":
            return float(data["text"])
        case "bound":
            return bounded(decode(data["number"]), [Side(data["side"])])
        case absence:
            return Missing(data["why"], exc=_ABSENCES[absence])
