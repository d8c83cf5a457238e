"""An instance's `dir`, which the user that it runs as must own and be able to reach."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from runner.process.users import Account
from runner.results.failures import SetupFailure


class InstanceFolder:
    """It is at `home`, in the run folder, unless the way there is closed to `user`, as a folder in /root is.

    Then it is in a temporary folder until `close`, and `home` is a link to it. No mode of the way is ever changed.
    """

    def __init__(self, home: Path, user: Account | None = None) -> None:
        self.path = self._home = home
        self._user = user
        home.parent.mkdir(parents=True, exist_ok=True)
        if user and not user.can_enter(home.parent):
            outside = Path(tempfile.mkdtemp(prefix="runner-", dir=_open_to(user)))
            outside.chmod(0o711)
            self.path = outside / home.name
            home.symlink_to(self.path)
        self._make()

    def empty(self) -> None:
        remove_tree(self.path, strict=True)
        self._make()

    def close(self) -> None:
        """Bring it into the run folder, which keeps it if the cell did not pass."""
        if self.path == self._home:
            return
        try:
            self._home.unlink(missing_ok=True)
            if self.path.exists():
                shutil.move(self.path, self._home, copy_function=_copy_if_regular)
        finally:
            shutil.rmtree(self.path.parent, ignore_errors=True)

    def _make(self) -> None:
        self.path.mkdir(exist_ok=True)
        if self._user:
            self._user.give(self.path)


def remove_tree(path: Path, *, strict: bool = False) -> None:
    """Also where a program has made its folders read-only, as Go does with its modules."""
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    for folder, inner, _ in os.walk(path):
        for each in (Path(folder), *(Path(folder, name) for name in inner)):
            with suppress(OSError):
                if not each.is_symlink():
                    each.chmod(0o700)
    shutil.rmtree(path, ignore_errors=not strict)


def _open_to(user: Account) -> Path:
    """/var/tmp comes before /tmp, which is often in memory, where a sync costs nothing."""
    for folder in map(Path, filter(None, (os.environ.get("TMPDIR"), "/var/tmp", "/tmp"))):
        if folder.is_dir() and os.access(folder, os.W_OK) and user.can_enter(folder):
            return folder.absolute()
    raise SetupFailure(f"the user '{user.name}' can reach neither the run folder nor a temporary one: choose `--out`")


def _copy_if_regular(source: str, target: str) -> None:
    """A killed server leaves its socket behind, which cannot be copied."""
    if os.path.isfile(source):
        shutil.copyfile(source, target)
