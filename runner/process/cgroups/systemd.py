"""Asking systemd for a cgroup. Where it manages version 2, it undoes what others set in its own cgroups."""

from __future__ import annotations

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from runner.process.cgroups.hierarchy import Membership, words
from runner.results.failures import SetupFailure

PATIENCE_S = 30
_MANAGER = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")
_NO_MANAGER = "log in so that `systemctl --user` works (see `loginctl enable-linger`), or run as root"


def manages(own: Membership) -> bool:
    """Whether this cgroup is systemd's, and has not been handed to the processes in it."""
    if not Path("/run/systemd/system").is_dir() or own.folder.suffix not in (".scope", ".service"):
        return False
    if not os.access(own.folder, os.W_OK):
        return True
    manager = "--user" if any(each.name.startswith("user@") for each in own.lineage) else "--system"
    return _ask("systemctl", manager, "show", "--property=Delegate", "--value", "--", own.folder.name) != "yes"


@dataclass(frozen=True)
class Scope:
    """A transient unit whose cgroup is ours to divide. systemd removes it once it is empty."""

    manager: str
    slice: str
    folder: Path

    @classmethod
    def near(cls, own: Membership, name: str) -> Scope:
        """In the slice that the runner is in, or else at the top of what the user's own systemd manages."""
        manager = "--system" if os.geteuid() == 0 else "--user"
        managed = _ask("systemctl", manager, "show", "--property=ControlGroup", "--value")
        parent = top = own.top / managed.lstrip("/")
        if top in own.folder.parents:
            for part in own.folder.relative_to(top).parts:
                if not part.endswith(".slice"):
                    break
                parent /= part
        return cls(manager, "-.slice" if parent == top else parent.name, parent / f"{name}.scope")

    def start(self, pid: int) -> None:
        """Returns once the process has been moved there."""
        properties = [
            ("PIDs", "au", "1", str(pid)),
            ("Delegate", "b", "true"),
            ("Slice", "s", self.slice),
            ("CollectMode", "s", "inactive-or-failed"),
        ]
        unit = [self.folder.name, "fail", str(len(properties)), *(word for each in properties for word in each), "0"]
        _ask("busctl", self.manager, "call", "--", *_MANAGER, "StartTransientUnit", "ssa(sv)a(sa(sv))", *unit)
        deadline = time.monotonic() + PATIENCE_S
        while str(pid) not in words(self.folder / "cgroup.procs"):
            if time.monotonic() > deadline:
                raise SetupFailure(f"systemd did not start {self.folder.name} in {PATIENCE_S} s: see its journal")
            time.sleep(0.005)


def _ask(*argv: str) -> str:
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SetupFailure(f"systemd cannot be asked for a cgroup: {error}") from None
    if done.returncode != 0:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise SetupFailure(f"systemd gives no cgroup ({said})" + (f": {_NO_MANAGER}" if "--user" in argv else ""))
    return done.stdout.decode(errors="replace").strip()
