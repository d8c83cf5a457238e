"""Signals that reach several trees of processes at one moment."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from runner.process.keeper import ProcessTable, process_table
from runner.process.tree import Tree

# These ask a program to end. Any other may only tell it something, such as to reload.
ENDING = frozenset({signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT})


@dataclass(frozen=True)
class Aim:
    """`number` goes to the process group and to all else below the keeper. With `only`, to that process alone."""

    number: int
    keeper: int
    group: int | None = None
    only: int | None = None


class Volley:
    """Finding a tree takes milliseconds, so all are found when this is made, and `send` has only to signal.

    A `table` that was read just now saves that look.
    """

    def __init__(self, aims: Sequence[Aim], table: ProcessTable | None = None) -> None:
        self._aims = aims
        self._seen: set[int] = set()
        self._singles = self._find(aims, table)
        self.after_stop: ProcessTable | None = None  # once a STOP is sent, a table that has all that it reached

    def send(self) -> None:
        for aim in self._aims:
            if aim.only:
                _kill(aim.only, aim.number)
            elif aim.group:
                _kill(-aim.group, aim.number)
        for pid, number in self._singles:
            _kill(pid, number)
        # STOP must also reach a child that was forked outside the group since the trees were found.
        stopping = [aim for aim in self._aims if aim.number == signal.SIGSTOP]
        while stopping:
            self.after_stop = process_table()
            if not (newcomers := self._find(stopping, self.after_stop)):
                break
            for pid, number in newcomers:
                _kill(pid, number)

    def _find(self, aims: Sequence[Aim], table: ProcessTable | None = None) -> list[tuple[int, int]]:
        """The processes not yet seen that their group's signal will miss, each with its signal."""
        aims = [aim for aim in aims if not aim.only]
        table = table or (process_table() if aims else {})
        singles = [
            (member.pid, aim.number)
            for aim in aims
            for member in Tree.below(aim.keeper, table).members
            if member.group != aim.group and member.pid not in self._seen
        ]
        self._seen.update(pid for pid, _ in singles)
        return singles


def _kill(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
