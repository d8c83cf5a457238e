"""The first signal ends the steps in good order. The second ends everything at once."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupts:
    """Spans a whole command, so that no signal falls between two scenarios or into the writing of a report."""

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self.on_first: Callable[[], object] = lambda: None
        self.kill: Callable[[], object] = lambda: None
        self.on_second: Callable[[], object] = lambda: None
        self._folders: list[str] = []

    @contextmanager
    def temporary_folder(self) -> Iterator[Path]:
        """One that is removed even after a second signal."""
        with tempfile.TemporaryDirectory(prefix="runner-") as folder:
            self._folders.append(folder)
            yield Path(folder)
        self._folders.remove(folder)

    @contextmanager
    def handled(self) -> Iterator[None]:
        """Only the main thread can handle signals, and one that is ignored, as under nohup, stays so."""
        main = threading.current_thread() is threading.main_thread()
        wanted = [each for each in SIGNALS if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]
        before = {each: signal.signal(each, self.handle) for each in wanted if main}
        try:
            yield
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)

    def handle(self, number: int, frame: FrameType | None) -> None:
        if self.received is None:
            self.received = signal.Signals(number)
            self.on_first()
            return
        for each in SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        try:
            self.kill()
            self.on_second()
        finally:
            for folder in self._folders:
                shutil.rmtree(folder, ignore_errors=True)
            os._exit(128 + self.received)
