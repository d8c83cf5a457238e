"""The `op` of the user's code, and what that code notes through it. All of it may be used from any thread."""

import asyncio
from collections import defaultdict
from decimal import Decimal
from numbers import Real
from time import monotonic
from types import TracebackType
from typing import Any, NamedTuple, NoReturn

from runner.load.drivers.base import Generator
from runner.load.mixing import OP_RANDOM, draw
from runner.load.op import ABANDONED, REQUEST, Op, kind_of, uuid_of
from runner.results.failures import Failure

MAX_NAME_CHARS = 200
LARGEST = 1e200  # so that no sum overflows


class Notes:
    """What a driver's operations share. `running` has the `op.timed` blocks under way, by worker, with their `seq`."""

    def __init__(self, generator: Generator) -> None:
        self.plan, self.log = generator.plan, generator.requests
        self.running: defaultdict[int, dict[Block, int]] = defaultdict(dict)
        self._generator, self._loop = generator, asyncio.get_running_loop()

    def cut_off(self, op: Op) -> None:
        """The operation has timed out or outlasted the drain. Its blocks fail now, since they may never end."""
        kind = "timeout" if op.sent <= monotonic() - self.plan.request_timeout_s else ABANDONED
        for block, seq in self.running[op.worker].copy().items():
            if seq == op.seq:
                block.end(kind)

    def require_name(self, method: str, name: object) -> None:
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_CHARS):
            self.refuse(Failure(f"`op.{method}` takes a name of 1 to {MAX_NAME_CHARS} characters, not {name!r:.60}"))

    def refuse(self, failure: Failure) -> NoReturn:
        """It ends the load even if the user's code catches what is raised."""
        self._loop.call_soon_threadsafe(self._generator.give_up, failure)
        raise failure


class Values(NamedTuple):
    """What is left of an `op` that is pickled, as for a pool of processes."""

    seq: int
    worker: int
    random: float
    row: Any
    uuid: str
    time: float


class Operation:
    """The user's code may keep it."""

    __slots__ = ("_due", "_notes", "row", "seq", "time", "worker")

    def __init__(self, op: Op, notes: Notes) -> None:
        self.seq, self.worker, self.row, self.time = op.seq, op.worker, op.row, op.time
        self._due, self._notes = op.scheduled, notes

    @property
    def random(self) -> float:
        return draw(self._notes.plan.seed, self.seq, OP_RANDOM)

    @property
    def uuid(self) -> str:
        return uuid_of(self._notes.plan.nonce, self.seq)

    def timed(self, name: str) -> "Block":
        """For a `with`, whose body is then one sample of `by_name[name]`. An exception that leaves it is an error."""
        notes = self._notes
        notes.require_name("timed", name)
        try:
            index = notes.log.timed_name(str(name))
        except Failure as failure:
            notes.refuse(failure)
        return Block(notes, self, self._due, index)

    def measure(self, name: str, number: float) -> None:
        """Add a sample to `measures[name]`."""
        notes = self._notes
        notes.require_name("measure", name)
        if not (isinstance(number, int | float | Real | Decimal) and number == number and abs(number) <= LARGEST):
            notes.refuse(Failure(f"`op.measure` of '{name}' takes a number up to {LARGEST:g}, not {number!r:.60}"))
        try:
            notes.log.measure(self._due, str(name), float(number))
        except Failure as failure:
            notes.refuse(failure)

    def __reduce__(self) -> tuple[type[Values], tuple[object, ...]]:
        return Values, tuple(getattr(self, field) for field in Values._fields)

    def __repr__(self) -> str:
        return f"Operation(seq={self.seq}, worker={self.worker}, random={self.random}, row={self.row!r})"


class Block:
    __slots__ = ("_began", "_due", "_log", "_name", "_running", "_seq")

    def __init__(self, notes: Notes, op: Operation, due: float, name: int) -> None:
        self._log, self._running = notes.log, notes.running[op.worker]
        self._seq, self._due, self._name = op.seq, due, name

    def __enter__(self) -> None:
        self._began = monotonic()
        self._running[self] = self._seq

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.end(None if error is None else kind_of(error))

    def end(self, error_kind: str | None) -> None:
        now = monotonic()
        if self._running.pop(self, None) is None:  # its thread and the loop may both come here, and the first counts
            return
        if error_kind is None:
            self._log.samples.extend(REQUEST.pack(self._due, now, now - self._began, self._name, 0))
        else:
            self._log.failed(self._due, now, now - self._began, self._name, 0, error_kind)
