"""events.jsonl as it is written: appended, masked, and the only source of every report."""

import fcntl
import json
import os
import time
from collections.abc import Callable

from runner.results.folder import RunFolder
from runner.results.history import Event, History
from runner.results.secrets import Secrets, plain
from runner.spec.problems import BadInput


class Journal:
    """When the disk refuses a write, `error` says why and events are still folded, so that the run can end in order."""

    def __init__(self, folder: RunFolder, history: History, secrets: Secrets, descriptor: int) -> None:
        self.folder, self.history, self.secrets = folder, history, secrets
        self.listeners: list[Callable[[Event], None]] = []
        self.error: OSError | None = None
        self._descriptor = descriptor
        self._unwritten = b""

    @classmethod
    def create(cls, folder: RunFolder, secrets: Secrets, **start: object) -> "Journal":
        """Begin a run. The journal appears with its first event in it, and never in place of another."""
        draft = folder.path / f".events.{os.getpid()}"
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            journal = cls(folder, History(), secrets, os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666))
            try:
                fcntl.flock(journal._descriptor, fcntl.LOCK_EX)
                journal.write("run_started", **start)
                if journal.error:
                    raise journal.error
                os.close(os.open(folder.path / "results.json", os.O_CREAT | os.O_EXCL, 0o666))  # claims the folder
                draft.replace(folder.journal)
                folder.write_results(journal.history.results)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            if (folder.path / "results.json").exists() and isinstance(error, FileExistsError):
                raise BadInput(f"{folder.path} already holds a run: choose another --out, or --resume it") from None
            raise BadInput(f"cannot write to {folder.path}: {error.strerror}; choose another --out") from None
        return journal

    @classmethod
    def reopen(cls, folder: RunFolder, secrets: Secrets) -> "Journal":
        """Go on with an earlier run's journal, less a last line that a crash tore."""
        history = folder.read()
        try:
            descriptor = os.open(folder.journal, os.O_WRONLY | os.O_APPEND)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with folder.journal.open("rb") as file:
                os.ftruncate(descriptor, sum(len(line) for line in file if line.endswith(b"\n")))
        except BlockingIOError:
            raise BadInput(f"a runner is still at work in {folder.path}: wait for it to end") from None
        except OSError as error:
            raise BadInput(f"cannot write to {folder.journal}: {error.strerror}") from None
        return cls(folder, history, secrets, descriptor)

    def write(self, event: str, /, **fields: object) -> None:
        record = {"event": event, "time": round(time.time(), 3)}
        record |= plain(fields, self.secrets)
        self._unwritten += json.dumps(record).encode() + b"\n"
        try:
            while self._unwritten:
                self._unwritten = self._unwritten[os.write(self._descriptor, self._unwritten) :]
        except OSError as error:
            self.error = self.error or error
        self.history.apply(record)
        for listener in self.listeners:
            listener(record)

    def sync(self) -> None:
        try:
            os.fdatasync(self._descriptor)
        except OSError as error:
            self.error = self.error or error

    def close(self) -> None:
        self.sync()
        os.close(self._descriptor)
