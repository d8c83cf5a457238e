"""What an agent has left on its machine, and how a later one removes it."""

from __future__ import annotations

import asyncio
import os
import re
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from runner.process.keeper import START_TICKS, STATE, ProcessTable, descendants, process_table
from runner.results.failures import Failure
from runner.services.places.containers import engine as engines
from runner.services.places.containers import ownership
from runner.services.places.folder import remove_tree

ENDING_S = 30.0  # for an agent to clean up by itself
DYING_S = 10.0
_FOLDER = re.compile(r"runner-[0-9a-f]{32}")


class Ledger:
    """An agent's notes of its processes, in its folder. Each line is one that no later process can match."""

    def __init__(self, root: Path) -> None:
        self._agent, self._commands, self._ending = root / "agent", root / "commands", root / "ending"

    def note_agent(self) -> None:
        _note(self._agent, os.getpid())

    def note_command(self, pid: int) -> None:
        _note(self._commands, pid)

    def note_ending(self) -> None:
        with suppress(OSError):
            self._ending.touch()

    @property
    def is_ending(self) -> bool:
        return self._ending.exists()

    def agent(self, table: ProcessTable) -> set[int]:
        return _noted(self._agent, table)

    def commands(self, table: ProcessTable) -> set[int]:
        return _noted(self._commands, table)


def _system() -> str:
    """Ids and start times begin anew with each boot, and each namespace has its own ids."""
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {os.readlink('/proc/self/ns/pid')}"


def _start_of(pid: int) -> bytes:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[START_TICKS]


def _note(path: Path, pid: int) -> None:
    with suppress(OSError, IndexError), path.open("a") as file:  # it may have exited already
        file.write(f"{pid} {_start_of(pid).decode()} {_system()}\n")


def _noted(path: Path, table: ProcessTable) -> set[int]:
    try:
        lines, system = set(path.read_text().splitlines()), _system()
    except FileNotFoundError:
        return set()
    return {pid for pid, fields in table.items() if f"{pid} {fields[START_TICKS].decode()} {system}" in lines}


def _living() -> ProcessTable:
    return {pid: fields for pid, fields in process_table().items() if fields[STATE] != b"Z"}


def _is_keeper(root: Path, pid: int) -> bool:
    with suppress(OSError):
        words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
        return words[1:4] == [b"-I", b"-S", os.fsencode(root / "code/runner/process/keeper.py")]
    return False


def _has_output_in(root: Path, pid: int) -> bool:
    """Whether it still has the output that a command was given there, as a daemon that outlived its keeper may."""
    with suppress(OSError):
        output = re.compile(re.escape(os.path.realpath(root)) + r"/\d+\.\d( \(deleted\))?")
        return any(output.fullmatch(os.readlink(f"/proc/{pid}/fd/{number}")) for number in (1, 2))
    return False


def _processes(root: Path, table: ProcessTable) -> set[int]:
    ledger = Ledger(root)
    known = {pid for pid in table if _is_keeper(root, pid) or _has_output_in(root, pid)}
    known |= ledger.agent(table) | ledger.commands(table)
    return known.union(*(descendants(pid, table) for pid in known))


def _send(number: int, pids: set[int], table: ProcessTable) -> None:
    for pid in pids:
        with suppress(OSError, IndexError):
            if _start_of(pid) == table[pid][START_TICKS]:
                os.kill(pid, number)


async def _until(condition: Callable[[], bool], within_s: float) -> bool:
    deadline = time.monotonic() + within_s
    while not (is_met := condition()) and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    return is_met


def _wake_keepers(root: Path) -> set[int]:
    """They may have been stopped with the agent. Left to end by themselves, they also remove their cgroups."""
    table = _living()
    _send(signal.SIGCONT, keepers := {pid for pid in table if _is_keeper(root, pid)}, table)
    return keepers


async def _outwait_agent(root: Path, patience_s: float) -> None:
    """An agent without a runner ends by itself once it is awake, so one that goes on has a runner."""
    ledger, table = Ledger(root), _living()
    if not (agent := ledger.agent(table)):
        return
    _send(signal.SIGCONT, agent, table)
    if not await _until(lambda: ledger.is_ending or not ledger.agent(_living()), patience_s):
        raise Failure(f"its agent, the process {min(agent)}, still serves a run: wait for that to end")
    _wake_keepers(root)
    await _until(lambda: not root.exists() or not ledger.agent(_living()), ENDING_S)


async def _end_processes(root: Path) -> None:
    def all_gone() -> bool:
        table = _living()
        _send(signal.SIGKILL, found := _processes(root, table), table)
        return not found

    await _until(lambda: not _wake_keepers(root), DYING_S)
    if not await _until(all_gone, DYING_S) and (left := _processes(root, _living())):
        raise Failure(f"its process {min(left)} cannot be ended")


async def _remove_containers(root: Path, name: str, settings: Mapping[str, str]) -> None:
    engine = (await engines.find(name)).with_settings(settings)
    for container in await engine.containers_of(root.name) if os.geteuid() != 0 else ():
        with suppress(Failure):  # what cannot be removed is named by the removal
            for mount in (await engine.inspect("container", container))["Mounts"]:
                if root in Path(mount["Destination"]).parents:
                    await ownership.take_back(Path(mount["Destination"]), engine, container)
    await engine.remove_all_of(root.name)


async def remove(root: Path, used: Mapping[str, Mapping[str, str]], patience_s: float) -> None:
    """`used` has the settings of each engine that the agent used. It ends within `patience_s` if it has no runner."""
    if not _FOLDER.fullmatch(root.name) or root.is_symlink():
        raise Failure("it is no agent's folder")
    await _outwait_agent(root, patience_s)
    try:
        for name, settings in used.items():
            await _remove_containers(root, name, settings)
    finally:
        await _end_processes(root)
    with suppress(FileNotFoundError):  # its agent may be removing it too
        await asyncio.to_thread(remove_tree, root, strict=True)
