"""The `set` model: every add that was acknowledged is there at the end, once, and nothing is that was not added."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from runner.expr.values import brief, is_number
from runner.judging.histories.operations import MalformedHistory, Operation, identity

FUNCTIONS = ("add", "read")  # reads are passed over: `present` stands for the last


@dataclass(frozen=True)
class SetFindings:
    """`unacked_present` are adds that may or may not have happened, and did. An add that certainly had no effect and
    is present is `unexpected`, like a value that nothing added.
    """

    acked: int
    lost: list[Operation]
    duplicated: list[object]
    unacked_present: int
    unexpected: list[object]

    @property
    def why_no_data(self) -> str | None:
        return None if self.acked else "no add was acknowledged, so the history shows nothing"

    @property
    def valid(self) -> bool | None:
        if self.lost or self.duplicated or self.unexpected:
            return False
        return None if self.why_no_data else True


def check_set(history: Iterable[Operation], present: Sequence[object]) -> SetFindings:
    """Raises MalformedHistory."""
    counts = Counter(map(identity, present))
    added: set[Hashable] = set()
    possible: set[Hashable] = set()
    acked, unacked_present, lost = 0, 0, []
    for add in (each for each in history if each.f == "add"):
        if (value := identity(add.value)) in added:
            raise MalformedHistory(f"{brief(add.value)} is added twice, so a loss could hide: add `op.uuid`")
        added.add(value)
        if add.outcome != "fail":
            possible.add(value)
        acked += add.outcome == "ok"
        unacked_present += add.outcome == "info" and value in counts
        if add.outcome == "ok" and value not in counts:
            lost.append(add)
    _require_like_values(added, present)
    distinct = {identity(value): value for value in present}
    duplicated = [value for same, value in distinct.items() if counts[same] > 1]
    unexpected = [value for same, value in distinct.items() if same not in possible]
    return SetFindings(acked, lost, duplicated, unacked_present, unexpected)


def _require_like_values(added: set[Hashable], present: Sequence[object]) -> None:
    for kind, is_added, is_other in (("numbers", is_number, _is_text), ("text", _is_text, is_number)):
        if added and all(map(is_added, added)):
            for value in (each for each in present if is_other(each) or isinstance(each, dict | list)):
                raise MalformedHistory(
                    f"`present` has {brief(value)}, but only {kind} had been added: "
                    "convert the values, as with `| pluck(it | int)`"
                )


def _is_text(value: object) -> bool:
    return isinstance(value, str)
