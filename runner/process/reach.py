"""What a signal to a command reaches: its work, or only a client such as ssh, whose work goes on elsewhere."""

from __future__ import annotations

import getopt
import os
import re
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any

from runner.process.tree import Tree, TreeMember

SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh", "ksh", "fish"})
# These run another program and wait for it.
_WRAPPERS = SHELLS | {
    *("sudo", "doas", "su", "runuser", "env", "timeout", "time", "nice", "nohup", "setsid", "stdbuf", "unbuffer"),
    *("flock", "script", "xargs", "make", "tini", "dumb-init", "sshpass", "autossh"),
}
# These only carry another program's output, or keep a script from ending.
_FILTERS = frozenset({"sleep", "tee", "cat", "tail", "grep", "sed", "awk", "gawk", "mawk", "tr", "cut", "ts", "logger"})
_CLIENTS = frozenset(
    {
        *("docker", "docker-compose", "podman", "podman-compose", "podman-remote", "nerdctl", "ctr", "crictl"),
        *("kubectl", "oc", "lxc", "incus", "machinectl", "systemd-run", "systemctl", "journalctl"),
        *("rsh", "dbclient", "mosh-client", "srun"),
    }
)
# These are clients only with a subcommand that runs something elsewhere.
_TOOLBOXES = frozenset({"gcloud", "fly", "flyctl", "tsh", "vagrant", "multipass", "limactl", "minikube", "adb"})
_ELSEWHERE = frozenset({"run", "exec", "start", "attach", "up", "logs", "wait", "debug", "ssh", "rsh", "shell"})
_HERE = frozenset({"port-forward", "proxy", "tunnel", "system", "emulators"})
_ENGINES = frozenset({"docker", "docker-compose", "podman", "podman-compose", "podman-remote", "nerdctl"})
_INTERPRETER = re.compile(r"(python|perl|ruby|node)[0-9.]*")
_SSH_OPTIONS = "1246ab:c:e:fgi:kl:m:no:p:qstvxAB:CD:E:F:GI:J:KL:MNO:P:Q:R:S:TVw:W:XYy"


@dataclass(frozen=True)
class ReachedProgram:
    """A running process. `name` is a script's own, not its interpreter's, where this module knows the script."""

    member: TreeMember
    name: str
    arguments: Sequence[str]
    may_be_signalled: bool = True

    @classmethod
    def of(cls, member: TreeMember) -> ReachedProgram:
        argv, executable = [""], ""
        with suppress(OSError):
            line = os.fsdecode(Path(f"/proc/{member.pid}/cmdline").read_bytes()).rstrip("\0")
            argv = line.split("\0" if "\0" in line else " ")  # a program that sets its title joins the words
            executable = PurePath(os.readlink(f"/proc/{member.pid}/exe")).name
        names = [PurePath(word).name for word in argv]
        candidates = [(names[0], argv[1:]), (executable, argv[1:])]
        if names[0] in SHELLS or _INTERPRETER.fullmatch(names[0]):
            script = next((at for at, word in enumerate(argv) if at and not word.startswith("-")), None)
            if script and "-c" not in argv[:script]:
                candidates.insert(0, (names[script], argv[script + 1 :]))
        for name, arguments in candidates:
            if name in {"ssh", *_CLIENTS, *_TOOLBOXES, *_WRAPPERS}:
                return cls(member, name, arguments, may_signal(member.pid))
        return cls(member, names[0], argv[1:], may_signal(member.pid))

    @property
    def is_wrapper(self) -> bool:
        """A process has no name while it changes its program, and once it has exited."""
        return self.name in _WRAPPERS or not self.name

    @property
    def is_client(self) -> bool:
        """A tunnel is none: its work is to carry connections, and it does that here."""
        if self.name == "ssh":
            options, command = _ssh(self.arguments)
            forwards = bool({"-L", "-R", "-D", "-W", "-w"}.intersection(options))
            only_waits = not command or (command[0] in ("sleep", "cat") and len(command) <= 2)
            return not ("-N" in options or (forwards and only_waits))
        if self.name == "systemd-run":
            return "--scope" not in self.arguments
        if self.name in _TOOLBOXES:
            return self._subcommand in _ELSEWHERE and "-N" not in self.arguments
        return self.name in _CLIENTS and self._subcommand not in _HERE

    def passes_on(self, number: int) -> bool:
        """Whether this client hands the signal to its work. None can do that with KILL or STOP."""
        if self.name not in _ENGINES or not self.member.catches(number):
            return False
        if self._subcommand == "up":
            return number in (signal.SIGTERM, signal.SIGINT)
        return self._subcommand in ("run", "start", "attach") and "--sig-proxy=false" not in self.arguments

    @property
    def hangs_up(self) -> bool:
        """Whether its work has a terminal, and so gets HUP when this client ends."""
        return self.name == "ssh" and _ssh(self.arguments)[0].count("-t") > 1

    @property
    def _subcommand(self) -> str | None:
        return next((word for word in self.arguments if word in _ELSEWHERE | _HERE), None)


def may_signal(pid: int) -> bool:
    try:
        with suppress(ProcessLookupError):
            os.kill(pid, 0)
    except PermissionError:
        return False
    return True


def _ssh(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Its options, which may stand on both sides of the host, and the words of the remote command."""
    try:
        before, rest = getopt.getopt(list(arguments), _SSH_OPTIONS)
        after, command = getopt.getopt(rest[1:], _SSH_OPTIONS)
    except getopt.GetoptError:
        return [], list(arguments)
    options = [
        "-L" if option == "-o" and re.match(r"(?i)(local|remote|dynamic)forward", value) else option
        for option, value in before + after
    ]
    return options, " ".join(command).split()


@dataclass(frozen=True)
class Reach:
    """A command's programs, seen through shells and other wrappers. What a worker starts is its own business."""

    wrappers: list[ReachedProgram]
    clients: list[ReachedProgram]
    workers: list[ReachedProgram]

    @classmethod
    def of(cls, tree: Tree, first: int) -> Reach:
        programs = list(_outermost(tree, first))
        # A local podman leaves the container under conmon, which is in the tree, so signals do reach it.
        contained = any(member.name == "conmon" for member in tree.members)
        wrappers, clients, workers = [], [], []
        for program in programs:
            if program.is_wrapper:
                wrappers.append(program)
            elif program.is_client and not contained:
                clients.append(program)
            elif program.name not in _FILTERS:
                workers.append(program)
        return cls(wrappers, clients, workers)

    def record(self) -> dict[str, Any]:
        """As JSON data, in which it travels from an agent."""
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Reach:
        def program(fields: dict[str, Any]) -> ReachedProgram:
            return ReachedProgram(TreeMember(**fields.pop("member")), **fields)

        return cls(**{kind: list(map(program, programs)) for kind, programs in record.items()})

    @property
    def unsettled(self) -> bool:
        """Whether a wrapper is busy, and so may be about to start its program."""
        return any(program.member.busy for program in self.wrappers)


def _outermost(tree: Tree, first: int) -> Iterator[ReachedProgram]:
    pending = [member for member in tree.members if member.pid == first]
    for member in pending:
        yield (program := ReachedProgram.of(member))
        if program.is_wrapper or program.name in _FILTERS:
            pending.extend(child for child in tree.members if child.parent == member.pid)
