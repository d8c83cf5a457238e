"""The run folder: reading it back, and writing into it atomically."""

import fcntl
import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from runner.results.history import Event, History, where
from runner.results.records import FORMAT, Results
from runner.results.secrets import Own
from runner.spec.problems import BadInput


def to_json(results: Results) -> str:
    return json.dumps(results, default=vars, allow_nan=False, indent=2 if len(results.cells) <= 200 else None)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def at(cls, path: Path) -> "RunFolder":
        """The folder that a user names, by itself or by one of its files."""
        return cls(Path(os.path.abspath(path.parent if os.path.isfile(path) else path)))

    @property
    def journal(self) -> Path:
        return self.path / "events.jsonl"

    def cell(self, key: str) -> Path:
        """Where a cell's logs and other bulk data go."""
        return self.path / "cells" / key

    def link(self, path: Path) -> str:
        """How results.json names a file: relative, so that the folder can be moved."""
        return Own(Path(os.path.relpath(path, self.path)).as_posix())

    def write(self, name: str, content: str | bytes) -> Path:
        """Replace a file, so that a reader or a crash sees the old one or the new one, whole."""
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
            return draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def write_results(self, results: Results) -> None:
        self.write("results.json", to_json(results) + "\n")

    def is_live(self) -> bool:
        """Whether a runner is writing here now. It holds a lock on the journal, which dies with it."""
        with self.journal.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def read(self, *, with_evidence: bool = False) -> History:
        """Everything that the journal holds, also when its runner crashed."""
        if not self.journal.is_file():
            raise BadInput(f"{self.path} is not a run folder: it has no events.jsonl")
        live = self.is_live()
        history = History(with_evidence=with_evidence)
        with self.journal.open("rb") as file:
            for n, line in enumerate(file, 1):
                if line.endswith(b"\n"):
                    self._apply(history, line, n)
                elif not live:
                    history.results.warnings.append(f"The journal's last line ({n}) was cut short, and is left out.")
        results = history.results
        if not results.id:
            raise BadInput(f"{self.journal} does not hold the start of a run")
        if results.status == "running" and not live:
            results.status, results.reason = "interrupted", "the runner stopped without ending the run"
            for root, opened in history.unclean.items():
                history.apply({"event": "warning", "text": self.remains(opened), "root": root})
        return history

    def remains(self, opened: Event) -> str:
        """The warning for an agent that is not known to have cleaned up."""
        return (
            f"Processes, containers and the folder {where(opened)} may be left. "
            f"To remove them: runner cleanup {shlex.quote(str(self.path))}"
        )

    def _apply(self, history: History, line: bytes, n: int) -> None:
        try:
            event: Event = json.loads(line)
            if event.get("format", FORMAT) > FORMAT:
                raise BadInput(f"{self.path} has format {event['format']}, from a newer runner: upgrade to read it")
            history.apply(event)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise BadInput(f"{self.journal}:{n}:1: the journal is damaged at this line") from None
