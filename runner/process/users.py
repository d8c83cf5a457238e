"""Running a command as another user of this machine, which only root may do."""

from __future__ import annotations

import os
import pwd
import shutil
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from runner.process.command import Command
from runner.results.failures import SetupFailure


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int
    home: str

    def give(self, path: Path) -> None:
        try:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)
        except OSError as error:
            raise SetupFailure(f"cannot give {path} to the user '{self.name}': {error.strerror}") from None

    def can_enter(self, folder: Path) -> bool:
        """By the modes of the folder and all above it."""
        groups = os.getgrouplist(self.name, self.gid)
        for each in {*folder.absolute().parents, *folder.resolve().parents, folder}:
            found = each.stat()
            if found.st_uid == self.uid:
                needed = stat.S_IXUSR
            else:
                needed = stat.S_IXGRP if found.st_gid in groups else stat.S_IXOTH
            if not found.st_mode & needed:
                return False
        return True

    def running(self, command: Command) -> Command:
        """`command` as this user, who is given its standard streams' files so that `/dev/stderr` can be opened."""
        for file in (command.stdin, command.stdout, command.stderr):
            if isinstance(file, Path):
                file.touch()
                self.give(file)
            elif file:
                os.fchown(file.fileno(), self.uid, self.gid)
        identity = {"HOME": self.home, "USER": self.name, "LOGNAME": self.name}
        not_chosen = {name: value for name, value in identity.items() if command.env.get(name) == os.environ.get(name)}
        become = [_setpriv(), f"--reuid={self.uid}", f"--regid={self.gid}", "--init-groups", "--"]
        return replace(command, argv=[*become, *command.argv], env={**command.env, **not_chosen})


def other_user(name: str) -> Account | None:
    """By name or number. None for empty text and for the runner's own. Raises SetupFailure if it cannot be become."""
    if not name:
        return None
    try:
        entry = pwd.getpwuid(int(name)) if name.isdecimal() else pwd.getpwnam(name)
    except (KeyError, ValueError):
        raise SetupFailure(f"there is no user '{name}' on this machine") from None
    if entry.pw_uid == os.geteuid():
        return None
    if os.geteuid() != 0:
        raise SetupFailure(f"only root can run a command as the user '{name}': run as root, or leave `user` empty")
    _setpriv()
    return Account(entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir)


def _setpriv() -> str:
    if path := shutil.which("setpriv") or shutil.which("setpriv", path=os.defpath):
        return path
    raise SetupFailure("`user` needs the command setpriv: install util-linux")
