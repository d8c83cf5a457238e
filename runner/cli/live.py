"""Progress on a terminal: the steps under way, each with its bar, below the lines that stay."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from runner.cli.progress import Lines, figures, first_parts
from runner.report.escaping import one_line
from runner.results.history import Event, History
from runner.steps.base import Progress

MAX_STEPS_SHOWN = 8


@dataclass
class _Running:
    text: str
    parts: list[str]
    since: float = field(default_factory=time.monotonic)  # of the step, or else of its latest progress
    progress: Progress = field(default_factory=lambda: Progress("", 0))


class LiveDisplay(Lines):
    """Rich draws from its own thread. Users' text is always wrapped in Text, so that brackets are never markup."""

    def __init__(self) -> None:
        super().__init__()
        self.console = Console(stderr=True, highlight=False)
        self._steps: dict[str, _Running] = {}
        self._live = Live(console=self.console, get_renderable=self._draw, transient=True, redirect_stdout=False)

    def begin(self, history: History) -> None:
        super().begin(history)
        self._live.start()

    def stop(self) -> None:
        with suppress(OSError):  # the terminal may be gone
            self._live.stop()

    def line(self, text: str, style: str = "") -> None:
        with suppress(OSError):
            self.console.print(Text(self.headed(text), style))

    def step_started(self, name: str, text: str, parts: Sequence[str]) -> None:
        self._steps[name] = _Running(one_line(text), [one_line(part) for part in first_parts(parts)])

    def step_ended(self, name: str) -> None:
        self._steps.pop(name, None)

    def progress(self, step: str, progress: Progress) -> None:
        if running := self._steps.get(step):
            running.progress, running.since = progress, time.monotonic()

    def event(self, event: Event) -> None:
        super().event(event)
        if event["event"] == "run_ended":
            self.stop()

    def _draw(self) -> Group:
        parts: list[Text | Table] = [Text(self.headed(self.results.scenario), "bold", no_wrap=True)]
        for running in list(self._steps.values())[-MAX_STEPS_SHOWN:]:
            progress = running.progress
            elapsed = progress.elapsed_s + time.monotonic() - running.since
            if not progress.phase:
                parts.append(Text(f"  {elapsed:4.0f} s  {running.text}", no_wrap=True, overflow="ellipsis"))
                continue
            clock = f"{max(progress.total_s - elapsed, 0):.0f} s left" if progress.total_s else f"{elapsed:.0f} s"
            row = Table.grid(padding=(0, 2))
            bar = ProgressBar(progress.total_s, elapsed, width=20)
            row.add_row(Text(" " * 8), bar, Text(f"{progress.phase}, {clock}"), Text(figures(progress)))
            parts += [Text(f"{' ' * 10}{running.text}", no_wrap=True, overflow="ellipsis"), row]
            parts += [Text(f"{' ' * 12}{part}", "dim", no_wrap=True, overflow="ellipsis") for part in running.parts]
        return Group(*parts)
