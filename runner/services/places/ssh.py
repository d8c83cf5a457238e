"""A service's `ssh`, and the user's own OpenSSH client, which takes all else from their config."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.expr import ExprError, Scope, render, to_text
from runner.expr.values import is_list
from runner.results.failures import SetupFailure
from runner.spec.nodes import folder_of
from runner.spec.schema.checking import conform

DEFAULT_DIR = "/var/tmp"  # /tmp is often in memory, where a sync costs nothing
CONNECT_S = 10
_OPTIONS = (
    "BatchMode=yes",
    f"ConnectTimeout={CONNECT_S}",
    "ControlMaster=no",  # a master that is there is used, but one that the run made would die with it
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
_DESTINATION = re.compile(r"[\w\[%][\w.@:%/\[\]+=-]*")


@dataclass(frozen=True)
class Destination:
    """An empty `to` is this machine. `dir` is the folder in which the run makes its own."""

    to: str = ""
    config: str = ""
    dir: str = DEFAULT_DIR

    def __str__(self) -> str:
        return self.to

    def argv(self, *options: str) -> list[str]:
        config = ["-F", self.config] if self.config else []
        return ["ssh", *config, "-T", *(word for each in _OPTIONS for word in ("-o", each)), *options, "--", self.to]


@dataclass(frozen=True)
class Seat:
    """Where one instance goes. An empty `address` is left to ssh."""

    destination: Destination = Destination()
    address: str = ""


def seats(node: object, scope: Scope, folder: Path) -> list[Seat]:
    """What a service's `ssh` gives, for its replicas to take in turn. Never none."""
    try:
        conform(value := render(node, scope), "service", "ssh")
        entries = value if is_list(value) else [value]
        return [seat for entry in entries for seat in _seats_in(entry, folder_of(node, folder))] or [Seat()]
    except ExprError as error:
        raise error.at(node) from None


def _seats_in(entry: object, folder: Path) -> list[Seat]:
    keys = entry if isinstance(entry, Mapping) else {"to": entry}
    config, address = to_text(keys.get("config", "")), to_text(keys.get("address", ""))
    config = config and str(folder / os.path.expanduser(config))
    base = to_text(keys.get("dir", "")) or DEFAULT_DIR
    if not os.path.isabs(base):
        raise ExprError(f"the `dir` of `ssh` is a whole path on the host, and '{base}' is none")
    names = [to_text(each).strip() for each in (keys["to"] if is_list(keys["to"]) else [keys["to"]])]
    if address and len(set(names)) > 1:
        raise ExprError("several hosts cannot share an `address`: write a mapping for each")
    for name in filter(None, names):
        if not _DESTINATION.fullmatch(name):
            raise ExprError(f"'{name}' is no ssh destination: write user@name or ssh://user@name:port, or a list")
        if re.fullmatch(r"[^:]+:[0-9]+", name):
            raise ExprError(f"ssh takes a port only in a URL: write ssh://{name}")
        if re.match(r"ssh://[^@/]*:[^@/]*@", name):
            raise ExprError("an ssh destination takes no password: use a key or an agent")
    return [Seat(Destination(name, config, base) if name else Destination(), address) for name in names]


def hostname(destination: Destination, env: Mapping[str, str]) -> str:
    """The name that ssh connects to, by its config. Nothing is connected to."""
    if not shutil.which("ssh", path=env.get("PATH")):
        raise SetupFailure("`ssh` needs the OpenSSH client, and the command ssh is not on PATH")
    try:
        done = subprocess.run(
            destination.argv("-G"),
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=CONNECT_S,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise SetupFailure(f"ssh did not read its config for {destination} in {CONNECT_S} s") from None
    found = re.search(r"^hostname (.+)$", done.stdout, re.MULTILINE)
    if done.returncode != 0 or not found:
        raise SetupFailure(f"ssh cannot use the destination {destination}: {' '.join(done.stderr.split())}")
    return found[1]
