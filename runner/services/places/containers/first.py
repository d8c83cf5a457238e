"""Signals to a container's first process, which the kernel treats as no other."""

from __future__ import annotations

import signal
from contextlib import suppress
from pathlib import Path

from runner.process.keeper import BLOCKED_SIGNALS, ProcessTable, process_table
from runner.process.tree import Tree, TreeMember

_HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH}
_STOPPING = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
# A signal shows as unblocked while a process waits for it, as these do. Only their own user can see that they wait.
_INITS = ("tini", "tini-static", "docker-init", "dumb-init", "init")


def felt(number: int, first: TreeMember, table: ProcessTable) -> int:
    """The kernel spares a container's first process each signal that it does not handle.

    Outside a container such a signal would end it on the spot, so KILL stands in for it.
    """
    bit = 1 << (number - 1)
    if number in _HARMLESS | _STOPPING or (first.caught | first.ignored | int(table[first.pid][BLOCKED_SIGNALS])) & bit:
        return number
    if first.name in _INITS:
        return number
    with suppress(OSError):
        if b"sigtimedwait" in Path(f"/proc/{first.pid}/wchan").read_bytes():
            return number
    return signal.SIGKILL


def is_spared(pid: int, number: int) -> bool:
    """Whether it is a container's first process, and the kernel would drop this signal."""
    table = process_table()
    members = Tree.at(pid, table).members
    return bool(members) and _is_first(pid) and felt(number, members[0], table) != number


def _is_first(pid: int) -> bool:
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_bytes().splitlines():
            if line.startswith(b"NSpid:"):
                return line.split()[-1] == b"1"
    return False
