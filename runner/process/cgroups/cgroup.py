"""The cgroup of one command. The runner makes it, and the command's keeper uses it and removes it."""

from __future__ import annotations

import errno
import os
import subprocess
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from runner.process.cgroups import systemd
from runner.process.cgroups.hierarchy import Membership, has_swap, membership, unenforced, words
from runner.process.keeper import remove_cgroups
from runner.process.limits import Limits
from runner.results.failures import SetupFailure

PERIOD_US = 100_000
LEAST_CORES = 0.01  # the kernel's shortest quota is 1 ms
OTHERS = "runner-others"  # version 2: the leaf for the processes of a cgroup that has to be divided
_DELEGATE = "start the runner with `systemd-run --user --scope -p Delegate=yes`"
_NO_LIMIT = {
    **dict.fromkeys(("cpu.max", "memory.max", "memory.high", "memory.swap.max"), "max"),
    **dict.fromkeys(("cpuset.cpus", "cpuset.mems", "io.max"), ""),
}


class Cgroup:
    """One folder for each hierarchy, below cgroups that bind the runner. Nothing exists before `make`."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._name = limits, f"runner-{uuid.uuid4().hex[:12]}"
        self._scope: systemd.Scope | None = None
        self._most_tasks: int | None = None
        with _explained():
            if limits.cpu is not None and limits.cpu < LEAST_CORES:
                raise SetupFailure(f"`cpu` must be at least {LEAST_CORES}")
            own = {controller: _own(controller) for controller in limits.given()}
            below = {each: self._below(each) for each in set(own.values())}
        self._parts = {controller: below[each] for controller, each in own.items()}
        self.folders = sorted({str(each.folder) for each in below.values()})
        self.oom_counter = str(self._parts["memory"].oom_counter) if "memory" in own else ""

    def _below(self, own: Membership) -> Membership:
        if own.version == 2 and own.folder.name == OTHERS:
            own = replace(own, folder=own.folder.parent)
        if own.version == 1 or not systemd.manages(own):
            return replace(own, folder=own.folder / self._name)
        self._scope = scope = systemd.Scope.near(own, self._name)
        left = [each for each in own.lineage if each not in scope.folder.parents]
        _refuse_to_escape(left)
        # Nearly every unit has a limit on tasks, so this one is carried over.
        tasks = [int(word) for each in left for word in words(each / "pids.max") if word != "max"]
        self._most_tasks = min(tasks, default=None)
        return replace(own, folder=scope.folder / self._name)

    def make(self, keeper: int) -> None:
        """One can move a process only within what one owns, so the keeper goes into the scope, if there is one."""
        with _explained():
            if self._scope:
                self._scope.start(keeper)
            if unified := [controller for controller, part in self._parts.items() if part.version == 2]:
                parent = self._parts[unified[0]].folder.parent
                counts_tasks = self._most_tasks is not None and "pids" in words(parent / "cgroup.controllers")
                _hand_down(parent, [*unified, "pids"] if counts_tasks else unified)
            for folder in self.folders:
                os.mkdir(folder)
            if unified and counts_tasks:
                _write(parent / self._name / "pids.max", self._most_tasks)
            if self._limits.cpu is not None:
                _limit_cpu(self._parts["cpu"], self._limits.cpu)
            if self._limits.memory is not None:
                _limit_memory(self._parts["memory"], self._limits.memory)

    def remove(self) -> None:
        remove_cgroups(self.folders)


def try_limits(limits: Limits) -> None:
    """Raises a SetupFailure that says why, if they cannot be enforced here. It puts a process under them to see."""
    if not limits:
        return
    cgroup = Cgroup(limits)
    # The shell stands in for a keeper: it waits, and removes the folders even if this process is killed.
    script = 'trap "" INT TERM HUP; echo; read _; for f; do echo $$ > "$f/../cgroup.procs"; rmdir "$f"; done'
    argv, pipe = ["/bin/sh", "-c", script, "sh", *cgroup.folders], subprocess.PIPE
    try:
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True) as held:
            assert held.stdout
            held.stdout.readline()
            cgroup.make(held.pid)
            with _explained():
                for folder in cgroup.folders:
                    _write(Path(folder, "cgroup.procs"), held.pid)
                if problem := unenforced(limits, held.pid):
                    raise SetupFailure(problem)
    finally:
        cgroup.remove()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except SetupFailure as failure:
        raise SetupFailure(f"`limits` cannot be enforced: {failure}") from None
    except OSError as error:
        advice = {
            errno.EROFS: ": in a container, mount the cgroups writable, or limit the container itself",
            errno.EACCES: ": run as root, or in a cgroup that has been delegated to this user",
        }.get(error.errno or 0, "")
        raise SetupFailure(f"`limits` cannot be enforced: {error.filename}: {error.strerror}{advice}") from None


def _own(controller: str) -> Membership:
    if found := membership(controller):
        return found
    raise SetupFailure(f"no cgroup with the {controller} controller is mounted: mount one at /sys/fs/cgroup")


def _refuse_to_escape(left: Sequence[Path]) -> None:
    for folder in left:
        for name, free in _NO_LIMIT.items():
            if [*words(folder / name), free][0] != free:
                advice = "give that unit `Delegate=yes`, or set its limit on the slice above"
                raise SetupFailure(f"a scope of its own would escape {folder / name}: {advice}")


def _write(path: Path, value: object) -> None:
    try:
        with open(os.open(path, os.O_WRONLY), "wb", buffering=0) as file:
            file.write(str(value).encode())
    except OSError as error:
        error.filename = str(path)
        raise


def _hand_down(parent: Path, controllers: Sequence[str]) -> None:
    """Version 2 gives controllers only to the children of a cgroup that has no processes, unless that is the root."""
    for controller in controllers:
        if controller not in words(parent / "cgroup.controllers"):
            advice = f"have it delegated, as with `Delegate={controller}` for user@.service, or run as root"
            raise SetupFailure(f"{parent} does not have the {controller} controller: {advice}")
    switches = parent / "cgroup.subtree_control"
    if set(controllers) <= set(words(switches)):
        return
    if (parent / "cgroup.type").exists():
        (parent / OTHERS).mkdir(exist_ok=True)
        for _ in range(100):  # they may fork meanwhile
            for pid in words(parent / "cgroup.procs"):
                with suppress(ProcessLookupError):
                    _write(parent / OTHERS / "cgroup.procs", pid)
        if words(parent / "cgroup.procs"):
            raise SetupFailure(f"{parent} has processes that cannot be moved: {_DELEGATE}")
    _write(switches, " ".join(f"+{controller}" for controller in controllers))


def _limit_cpu(part: Membership, cores: float) -> None:
    quota_us = round(cores * PERIOD_US)
    if part.version == 2:
        _write(part.folder / "cpu.max", f"{quota_us} {PERIOD_US}")
        return
    _write(part.folder / "cpu.cfs_period_us", PERIOD_US)
    try:
        _write(part.folder / "cpu.cfs_quota_us", quota_us)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        raise SetupFailure(f"{cores:g} cores are more than the runner's own cgroup allows: lower `cpu`") from None


def _limit_memory(part: Membership, most: int) -> None:
    folder = part.folder
    if "oom_kill" not in words(part.oom_counter):
        raise SetupFailure("this kernel does not count what it kills for memory: use Linux 4.13 or later")
    if part.version == 2:
        _write(folder / "memory.max", most)
        if (folder / "memory.swap.max").exists():
            _write(folder / "memory.swap.max", 0)
        elif has_swap():
            raise SetupFailure("this kernel cannot limit swap: boot with `swapaccount=1`, or turn swap off")
        return
    if words(folder.parent / "memory.use_hierarchy") == ["0"]:
        raise SetupFailure(f"the limit of {folder.parent} would not bind it: set memory.use_hierarchy there")
    _write(folder / "memory.limit_in_bytes", most)
    if (folder / "memory.memsw.limit_in_bytes").exists():
        _write(folder / "memory.memsw.limit_in_bytes", most)
    _write(folder / "memory.swappiness", 0)
    _write(folder / "memory.oom_control", 0)  # inherited, and 1 would make it hang at the limit
