"""Linearizability of any reads, writes and compare-and-sets on one register.

It walks the events in order, and keeps every state that the register could be in. A state is extended only when an
operation ends that it has not applied yet. The cost can grow exponentially with the writes that are open at once, so:

- A read is applied as soon as it fits.
- A write is applied early only if a read or a compare-and-set can use its value. Otherwise it may as well have been
  overwritten unseen, which is possible once any write has been applied while it was open.
- Of equal operations, only the one that ends first is tried.
- An `info` operation need never be applied, so a state that has used fewer of them replaces one that has used more.
"""

from collections import defaultdict
from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runner.expr.values import brief
from runner.judging.histories.anomaly import UNKNOWN, Anomaly, sentence
from runner.judging.histories.operations import NEVER, Operation, describe, identity

MAX_STATES = 1_000_000
STATES_IN_A_TURN = 2_000
MAX_SHOWN = 8
_ANY = ("any",)  # what a write expects to find


class TooManyStates(Exception):
    pass


class _State(NamedTuple):
    """Each set is a bit mask. `hidden` are the open writes that may have been overwritten unseen."""

    value: Hashable
    applied: int
    hidden: int
    used_infos: int


@dataclass(slots=True, eq=False)
class _Open:
    """An operation that has begun. A read `leaves` what it `expects`."""

    operation: Operation
    expects: Hashable
    leaves: Hashable
    bit: int = 0


Change = tuple[Hashable, Hashable]  # what it expects, and what it leaves


class _States:
    """A set that keeps no state if another is at least as free."""

    def __init__(self) -> None:
        self._by_key: dict[tuple[Hashable, int], list[_State]] = {}
        self.added = 0

    def add(self, state: _State) -> bool:
        _, _, hidden, used = state
        rivals = self._by_key.setdefault(state[:2], [])
        for _, _, other_hidden, other_used in rivals:
            if not (other_used & ~used or hidden & ~other_hidden):
                return False
        if rivals:
            rivals[:] = [other for other in rivals if used & ~other.used_infos or other.hidden & ~hidden]
        rivals.append(state)
        self.added += 1
        if self.added > MAX_STATES:
            raise TooManyStates
        return True

    def __iter__(self) -> Iterator[_State]:
        return (state for states in self._by_key.values() for state in states)


class Search:
    """`operations` are `ok` reads, and `ok` or `info` writes and compare-and-sets."""

    def __init__(self, operations: Sequence[Operation], initial: Hashable) -> None:
        self._operations = operations
        self._states = [_State(initial, 0, 0, 0)]
        self._reads: defaultdict[Hashable, int] = defaultdict(int)  # the open ones, by their value
        self._changes: dict[Change, list[_Open]] = {}  # the open `ok` ones, in the order of their end
        self._infos: dict[Change, int] = {}
        self._infos_so_far = 0
        self._open = self._writes = 0
        self._expected: defaultdict[Hashable, int] = defaultdict(int)  # how many open compare-and-sets expect each

    def run(self) -> Generator[None, None, Anomaly | None]:
        """It yields now and then, so that its caller can look at the clock. Raises TooManyStates."""
        for number, (_, is_end, _, each) in enumerate(_events(self._operations)):
            if not is_end:
                self._begin(each)
            elif not (yield from self._end(each)):
                return _explain(each.operation, self._operations)
            if number % STATES_IN_A_TURN == 0:
                yield
        return None

    def _begin(self, each: _Open) -> None:
        change, operation = (each.expects, each.leaves), each.operation
        if operation.f == "cas":
            self._expected[each.expects] += 1
        if operation.ended == NEVER:
            self._infos[change] = self._infos.get(change, 0) | 1 << self._infos_so_far
            self._infos_so_far += 1
            return
        each.bit = bit = ~self._open & (self._open + 1)  # the lowest that is free
        self._open |= bit
        if operation.f == "read":
            self._reads[each.expects] |= bit
            self._states = [
                state._replace(applied=state.applied | bit) if state.value == each.expects else state
                for state in self._states
            ]
            return
        if operation.f == "write":
            self._writes |= bit
        equals = self._changes.setdefault(change, [])
        equals.append(each)
        equals.sort(key=lambda other: other.operation.ended)

    def _end(self, each: _Open) -> Generator[None, None, bool]:
        """Keep the states in which it has been applied, and say whether there are any."""
        bit, reached, seen = each.bit, _States(), _States()
        waiting = [state for state in self._states if seen.add(state)]
        for number, state in enumerate(waiting, 1):  # it grows, and the states with the fewest steps come first
            value, applied, hidden, used = state
            if (applied | hidden) & bit:
                reached.add(_State(value, applied & ~bit, hidden & ~bit, used))
            if not applied & bit:
                waiting.extend(after for after in self._steps_from(state, each) if seen.add(after))
            if number % STATES_IN_A_TURN == 0:
                yield
        self._states = list(reached)
        self._close(each)
        return bool(self._states)

    def _steps_from(self, state: _State, ending: _Open) -> Iterator[_State]:
        value, applied, hidden, used = state
        if value == UNKNOWN:
            for read, bits in self._reads.items():
                yield _State(read, applied | bits, hidden, used)
        for (expects, leaves), equals in self._changes.items():
            if expects is _ANY or value in (expects, UNKNOWN):
                for each in equals:
                    if not applied & each.bit:
                        if each is ending or ending in equals or expects is not _ANY or self._has_use(leaves, applied):
                            yield self._after(expects, leaves, applied | each.bit, hidden, used)
                        break
        for (expects, leaves), bits in self._infos.items():
            unused, fits = bits & ~used, expects is _ANY or value in (expects, UNKNOWN)
            if unused and fits and self._has_use(leaves, applied):
                yield self._after(expects, leaves, applied, hidden, used | (unused & -unused))

    def _has_use(self, value: Hashable, applied: int) -> bool:
        return bool(self._reads.get(value, 0) & ~applied or self._expected.get(value))

    def _after(self, expects: Hashable, leaves: Hashable, applied: int, hidden: int, used: int) -> _State:
        applied |= self._reads.get(leaves, 0)
        return _State(leaves, applied, (self._writes if expects is _ANY else hidden) & ~applied, used)

    def _close(self, each: _Open) -> None:
        self._open &= ~each.bit
        self._writes &= ~each.bit
        if each.operation.f == "read":
            self._reads[each.expects] &= ~each.bit
            if not self._reads[each.expects]:
                del self._reads[each.expects]
            return
        if each.operation.f == "cas":
            self._expected[each.expects] -= 1
        equals = self._changes[each.expects, each.leaves]
        equals.remove(each)
        if not equals:
            del self._changes[each.expects, each.leaves]


def _opened(operation: Operation) -> _Open:
    if operation.f == "cas":
        return _Open(operation, identity(operation.value[0]), identity(operation.value[1]))
    value = identity(operation.value)
    return _Open(operation, _ANY if operation.f == "write" else value, value)


def _events(operations: Sequence[Operation]) -> list[tuple[float, bool, int, _Open]]:
    """At one rank, every beginning comes before every end. An `info` whose value nothing could use is left out."""
    every = [_opened(operation) for operation in operations]
    wanted = {each.expects for each in every}
    events: list[tuple[float, bool, int, _Open]] = []
    for number, each in enumerate(every):
        began, ended = each.operation.began, each.operation.ended
        if ended != NEVER:
            events += [(began, False, number, each), (ended, True, number, each)]
        elif each.leaves in wanted:
            events.append((began, False, number, each))
    events.sort()
    return events


def _explain(stuck: Operation, operations: Sequence[Operation]) -> Anomaly:
    """All that ended before `stuck` did has an order, and none of them can go on to it."""
    needed = stuck.value[0] if stuck.f == "cas" else stuck.value
    others = [each for each in operations if each is not stuck and each.began <= stuck.ended]
    sources = [each for each in others if each.f != "read" and _opened(each).leaves == identity(needed)]
    last_source = max(sources, key=lambda each: each.began, default=None)
    before = [each for each in others if each.ended < stuck.began and _opened(each).leaves != identity(needed)]
    last_before = max(before, key=lambda each: each.began, default=None)
    beside = sorted((each for each in others if stuck.began <= each.ended != NEVER), key=lambda each: each.ended)
    why = f"{sentence(describe(stuck))} needs the register to hold {brief(needed)}, "
    if last_source is None and last_before is None:
        why += "which nothing had written."
    else:
        why += "and no order of the operations up to its end lets it."
    if last_before:
        why += f" {sentence(describe(last_before))} had ended before it began."
    shown = {id(each): each for each in (stuck, last_before, last_source, *beside) if each}
    return Anomaly(why, tuple(shown.values())[:MAX_SHOWN])
