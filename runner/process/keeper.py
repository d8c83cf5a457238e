"""The reaper's program. It forks a keeper for each command, and the keeper spawns the command.

Both are subreapers, so a command's tree is exactly its keeper's descendants, whatever they do with sessions or
their environment. Each watches a socket to the runner, and kills what is below it when that closes.

It runs as a script without site-packages. It imports little, because a child's peak memory starts at its parent's.
"""

from __future__ import annotations

import ctypes
import fcntl
import marshal
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

MAX_FDS = 32
OOM_CHECK_S = 0.1
MAX_MESSAGE_BYTES = 16_384
IGNORED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_PR_SET_CHILD_SUBREAPER = 36
_CAPABILITY_VERSION = 0x20080522

# By pid, the fields of /proc/PID/stat that follow the name. They are parsed only for the few processes that matter.
ProcessTable = dict[int, list[bytes]]
_Start = tuple[list[bytes], bytes, dict[bytes, bytes], bytes, bytes, bytes, list[int], int, bool]
STATE, PARENT, GROUP, START_TICKS, RSS_PAGES = 0, 1, 2, 19, 21
BLOCKED_SIGNALS, IGNORED_SIGNALS, CAUGHT_SIGNALS = 29, 30, 31
OWN_TICKS, REAPED_TICKS = slice(11, 13), slice(13, 15)  # each is user time and system time


def process_table() -> ProcessTable:
    table = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
            if fields := file.read(2048).rpartition(b") ")[2].split():
                table[int(name)] = fields
    return table


def descendants(root: int, table: ProcessTable, spare: Iterable[int] = ()) -> list[int]:
    """Parents before their children, leaving out the trees of `spare`."""
    children: dict[int, list[int]] = {}
    for pid in sorted(table.keys() - spare):
        children.setdefault(int(table[pid][PARENT]), []).append(pid)
    found = children.pop(root, [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


def _kill_below(spare: Iterable[int] = ()) -> bool:
    """Gives whether there was anything to kill."""
    found = descendants(os.getpid(), process_table(), spare)
    for pid in found:
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
    return bool(found)


def _end_everything() -> None:
    """Having no children is the only proof that no descendant is left, since a scan can miss one that forks."""
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill_below()
                time.sleep(0.005)


class _Watch:
    """Makes this process a subreaper, and sleeps until a child exits or the runner's socket can be read."""

    def __init__(self, runner: socket.socket) -> None:
        ctypes.pythonapi.prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        self.runner = runner
        self.woken, self.wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self.wake, warn_on_full_buffer=False)

    def runner_is_readable(self, timeout: float | None = None) -> bool:
        """Sleep. False means that a child has exited or the time is up. A closed socket is readable too."""
        ready = select.select([self.runner.fileno(), self.woken], [], [], timeout)[0]
        if self.woken in ready:
            os.read(self.woken, 4096)
        return self.runner.fileno() in ready


class Starter:
    """How a command becomes a process. forking.py has the other way."""

    def prepare(self, message: bytes) -> None:
        """Called in the reaper, before it forks the command's keeper."""

    def start(self, argv: list[bytes], env: dict[bytes, bytes], files: list[int], private: Sequence[int]) -> int:
        """Start a process in a new group, with `files` as its descriptors 0, 1, 2, … and none of `private`."""
        os.environb[b"PATH"] = env.get(b"PATH", os.defpath.encode())
        actions = [(os.POSIX_SPAWN_DUP2, fd, place) for place, fd in enumerate(files)]
        return os.posix_spawnp(
            argv[0], argv, env, file_actions=actions, setpgroup=0, setsigmask=(), setsigdef=range(1, 32)
        )


class _Confined(Starter):
    """Starts a process in cgroups that the keeper stays out of. posix_spawn cannot, so it forks."""

    def __init__(self, cgroups: list[str]) -> None:
        self._cgroups = cgroups

    def start(self, argv: list[bytes], env: dict[bytes, bytes], files: list[int], private: Sequence[int]) -> int:
        heard, told = os.pipe()
        moved = fcntl.fcntl(told, fcntl.F_DUPFD_CLOEXEC, len(files))
        os.close(told)
        if not (pid := os.fork()):
            self._become(argv, env, files, moved)
        os.close(moved)
        with open(heard, "rb") as pipe:
            if failure := pipe.read():  # a successful exec closes it
                raise OSError(*marshal.loads(failure))
        return pid

    def _become(self, argv: list[bytes], env: dict[bytes, bytes], files: list[int], told: int) -> None:
        subject = argv[0]
        try:
            os.setpgid(0, 0)
            for number in set(range(1, 32)) - {signal.SIGKILL, signal.SIGSTOP}:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            for place, fd in enumerate(files):
                os.dup2(fd, place)
            for folder in self._cgroups:
                subject = os.fsencode(f"{folder}/cgroup.procs")
                os.write(os.open(subject, os.O_WRONLY), b"0")
            subject = argv[0]
            os.execvpe(argv[0], argv, env)
        except OSError as error:
            os.write(told, marshal.dumps((error.errno, "", subject)))
        finally:
            os._exit(127)


class _Tidy(Starter):
    """The reaper's own. It kills the keepers when the runner dies, so it must know of their cgroups."""

    def __init__(self) -> None:
        self.cgroups: list[str] = []

    def prepare(self, message: bytes) -> None:
        self.cgroups += marshal.loads(message)


def ran_out_of_memory(counter: str) -> bool:
    """Whether the kernel has killed a process of the cgroup that this file belongs to."""
    if counter:
        with suppress(OSError), open(counter, "rb") as file:
            return any(line.startswith(b"oom_kill ") and int(line.split()[1]) for line in file)
    return False


def remove_cgroups(folders: Iterable[str]) -> None:
    """With those that the command has made below them."""
    for folder in folders:
        for each, _, _ in os.walk(folder, topdown=False):
            with suppress(OSError):
                os.rmdir(each)


def _join(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0) != 0:
        raise OSError(ctypes.get_errno(), "", "its network")
    os.close(namespace)


def _drop_capabilities() -> None:
    """To join a user namespace gives all of them, and a profiler may not look at a process that has more than it."""
    header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    ctypes.pythonapi.capset(header, none)


def _spawn(watch: _Watch, start: _Start, fds: list[int], starter: Starter) -> tuple[int, float]:
    argv, cwd, env, stdin, stdout, stderr, cpus, joined, held = start
    for namespace in fds[:joined]:
        _join(namespace)
    if joined > 1 and os.geteuid() != 0:  # the first was a user namespace
        _drop_capabilities()
    fds = fds[joined:]
    if held:  # the runner points a profiler at this process, which it may only within its own namespaces
        watch.runner.sendall(b"%d\n" % os.getpid())
        if not watch.runner.recv(1):
            raise SystemExit
    os.chdir(cwd)
    append = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    given = os.open(stdin, os.O_RDONLY) if stdin else fds.pop()
    files = [given, os.open(stdout, append, 0o666), os.open(stderr, append, 0o666), *fds]
    # Moved above their destinations, so that placing one cannot overwrite another.
    moved = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, len(files)) for fd in files]
    for fd in files:
        os.close(fd)
    if cpus:
        os.sched_setaffinity(0, cpus)
    os.setsid()  # here, because conda's Python has no `setsid` in posix_spawn
    started = time.monotonic()
    pid = starter.start(argv, env, moved, (watch.runner.fileno(), watch.woken, watch.wake))
    for fd in moved:
        os.close(fd)
    return pid, started


def _keep(runner: socket.socket, fds: list[int], starter: Starter) -> None:
    """Run one command, and leave nothing of it."""
    watch = _Watch(runner)
    with runner.makefile("rb") as stream:
        start, cgroups, oom_counter = marshal.load(stream)
    try:
        last_words = _follow(watch, start, fds, _Confined(cgroups) if cgroups else starter, oom_counter)
    finally:
        _end_everything()
        remove_cgroups(cgroups)
    if last_words:
        _tell(runner, *last_words)


def _tell(runner: socket.socket, *words: object) -> None:
    runner.sendall(" ".join(map(str, words)).encode() + b"\n")


def _follow(watch: _Watch, start: _Start, fds: list[int], starter: Starter, oom_counter: str) -> tuple[object, ...]:
    """Tells the runner `started` and `exited`. Gives the last words: `failed`, or `gone` once the tree is empty."""
    try:
        leader, started = _spawn(watch, start, fds, starter)
    except OSError as error:
        return "failed", error.errno, os.fsencode(error.filename or "").hex()
    _tell(watch.runner, "started", leader, os.getpid())
    cpu_s, max_rss = 0.0, 0
    with suppress(ChildProcessError):  # raised when no child is left
        while not watch.runner_is_readable(OOM_CHECK_S if oom_counter else None):
            if ran_out_of_memory(oom_counter):  # what has lost a process is not the service that was to be measured
                _kill_below()
            while (reaped := os.wait4(-1, os.WNOHANG))[0]:
                ended = time.monotonic()
                pid, status, usage = reaped
                cpu_s, max_rss = cpu_s + usage.ru_utime + usage.ru_stime, max(max_rss, usage.ru_maxrss * 1024)
                if pid == leader:
                    code, oom = os.waitstatus_to_exitcode(status), ran_out_of_memory(oom_counter)
                    _tell(watch.runner, "exited", code, ended - started, cpu_s, max_rss, oom)
        return ()  # the runner has closed the socket, and the caller kills the tree
    return "gone", cpu_s


def serve(runner: socket.socket, starter: Starter) -> None:
    """Be a reaper until the runner's socket closes, and then end all that is below."""
    for number in IGNORED:
        signal.signal(number, signal.SIG_IGN)
    try:
        _take_commands(runner, starter)
    finally:
        _end_everything()


def _take_commands(runner: socket.socket, starter: Starter) -> None:
    watch = _Watch(runner)
    keepers: set[int] = set()
    strays = False  # whether a killed keeper may have left processes behind
    while True:
        if watch.runner_is_readable(0.01 if strays else None):
            message, fds, _, _ = socket.recv_fds(runner, MAX_MESSAGE_BYTES, MAX_FDS)
            if not message:
                return
            starter.prepare(message)
            with suppress(BlockingIOError):  # out of processes: the runner sees the command's socket close
                keepers.add(_fork_keeper(watch, fds, starter))
            for fd in fds:
                os.close(fd)
        with suppress(ChildProcessError):
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = reaped
                keepers.discard(pid)
                if status != 0:
                    strays = True
        if strays:
            strays = _kill_below(spare=keepers)


def _fork_keeper(watch: _Watch, fds: list[int], starter: Starter) -> int:
    if pid := os.fork():
        return pid
    try:
        for fd in (watch.runner.detach(), watch.woken, signal.set_wakeup_fd(-1)):
            os.close(fd)
        os.set_inheritable(fds[0], False)
        _keep(socket.socket(fileno=fds[0]), fds[1:], starter)
    finally:
        _end_everything()
        os._exit(0)


if __name__ == "__main__":
    tidy = _Tidy()
    try:
        serve(socket.socket(fileno=int(sys.argv[1])), tidy)
    finally:
        remove_cgroups(tidy.cgroups)
