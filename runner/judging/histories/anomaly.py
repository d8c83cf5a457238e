"""What a checker finds."""

from dataclasses import dataclass
from typing import Final

from runner.judging.histories.operations import Operation

UNKNOWN: Final = ("unknown",)  # in place of the identity of a register's initial value: it may be any


@dataclass(frozen=True)
class Anomaly:
    """`why` is a sentence on why no order fits `operations`. The first of them is the one that cannot be explained."""

    why: str
    operations: tuple[Operation, ...]


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]
