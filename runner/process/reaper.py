"""The runner's end of the reaper, the process that spawns every child and outlives the runner only to end them."""

from __future__ import annotations

import asyncio
import errno
import marshal
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from runner.process import keeper
from runner.process.command import Command
from runner.process.process import Process
from runner.process.started import KILL_WAIT_S
from runner.results.failures import Failure, SetupFailure

_PROGRAM_PROBLEMS = {
    errno.EACCES: "it is not executable: try `chmod +x`",
    errno.ENOEXEC: "it is not a program for this machine. A script needs a #! line at its very start",
    errno.E2BIG: "a value is beyond the system's limit of 128 KiB: pass it as `stdin` or in a file",
}


class SpawnError(Failure):
    """The command never started."""


class Reaper:
    """One for a run. It has its own session, so neither Ctrl-C nor a kill of the runner's group reaches it."""

    async def __aenter__(self) -> Reaper:
        self.start()
        return self

    def start(self) -> None:
        if sys.platform != "linux":
            raise SetupFailure("runner needs Linux to keep track of its children: use a container, a VM or WSL")
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    async def __aexit__(self, *_: object) -> None:
        self.kill()
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self._process.wait, KILL_WAIT_S)

    def kill(self) -> None:
        """Have everything killed at once. Nothing can be spawned afterwards."""
        self._control.close()

    def end_now(self) -> None:
        """Kill everything, and return once it is gone. For a signal handler, which cannot await."""
        self.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(KILL_WAIT_S)

    async def spawn(self, command: Command) -> Process:
        return await spawn_through(self._control, command, marshal.dumps(list(command.cgroups)))


async def spawn_through(control: socket.socket, command: Command, message: bytes) -> Process:
    """Have the reaper or fork server at the other end of `control` start a command."""
    request = _request(command)
    try:
        ours = _open_channel(control, message, command)
    except OSError as error:
        raise SpawnError(f"cannot run '{command.argv[0]}': {error.strerror}") from None
    reader, writer = await asyncio.open_unix_connection(sock=ours)
    try:
        writer.write(request)
        with suppress(ConnectionError):
            line = await reader.readline()
            if command.before_start and line.strip().isdigit():
                await command.before_start(int(line))
                writer.write(b"+")
                line = await reader.readline()
            word, *details = line.decode().rstrip("\n").split(" ")
            if word == "started":
                return Process(int(details[0]), int(details[1]), reader, writer)
            if word == "failed":
                raise SpawnError(_explain(command, int(details[0]), os.fsdecode(bytes.fromhex(details[1]))))
        raise SpawnError(f"cannot run '{command.argv[0]}': the reaper has ended, or cannot fork (see `ulimit -u`)")
    except BaseException:
        writer.transport.abort()  # the keeper then kills what it may have started
        raise


def _open_channel(control: socket.socket, message: bytes, command: Command) -> socket.socket:
    """A socket to a new keeper, which has been given the command's descriptors."""
    ours, theirs = socket.socketpair()
    given = [command.stdin.fileno()] if command.stdin and not isinstance(command.stdin, Path) else []
    with theirs:
        try:
            socket.send_fds(control, [message], [theirs.fileno(), *command.namespaces, *command.fds, *given])
        except OSError:
            ours.close()
            raise
    return ours


def _request(command: Command) -> bytes:
    if not command.argv or not command.argv[0]:
        raise SpawnError("the command is empty")
    for name in command.env:
        if not name or "=" in name:
            raise SpawnError(f"'{name}' cannot be the name of an environment variable")
    argv = [os.fsencode(word) for word in command.argv]
    env = {os.fsencode(name): os.fsencode(value) for name, value in command.env.items()}
    paths = [command.cwd, command.stdin or Path(os.devnull), command.stdout, command.stderr or command.stdout]
    cwd, *files = (os.fsencode(path.absolute()) if isinstance(path, Path) else b"" for path in paths)
    if any(b"\0" in text for text in (*argv, *env, *env.values(), cwd)):
        raise SpawnError(f"cannot run {command.argv[0]!r}: a value holds a NUL byte; pass it as `stdin` or in a file")
    cpus = [int(cpu) for cpu in command.cpus or ()]
    joined, held = len(command.namespaces), bool(command.before_start)
    return marshal.dumps(((argv, cwd, env, *files, cpus, joined, held), list(command.cgroups), command.oom_counter))


def _explain(command: Command, number: int, path: str) -> str:
    program = command.argv[0]
    if path == program and number == errno.ENOENT:
        problem = _why_not_found(command)
    elif path == program:
        problem = _PROGRAM_PROBLEMS.get(number, os.strerror(number))
    elif path == str(command.cwd.absolute()):
        problem = f"cannot enter the folder {path}: {os.strerror(number)}"
    else:  # an input or output file; setting the cores fails with no path
        problem = f"{path or '`cpus`'}: {os.strerror(number)}"
    return f"cannot run '{program}': {problem}"


def _why_not_found(command: Command) -> str:
    program = command.argv[0]
    is_path = "/" in program
    if shutil.which(command.cwd / program if is_path else program, path=command.env.get("PATH", os.defpath)):
        return "the interpreter on its #! line was not found (does the file have CRLF line ends?)"
    if " " in program:
        return "there is no such program. A value is always one word: give a list for several"
    if "=" in program:
        return "there is no such program. To set a variable, use `env` or `shell`"
    return f"there is no such file (from {command.cwd})" if is_path else "it is not on PATH"
