"""Progress as plain lines on stderr. Each starts with the layer."""

import time
from collections.abc import Mapping, Sequence

from runner.cli.output import tell
from runner.engine.running.session import Observer
from runner.expr import to_text
from runner.report.escaping import one_line
from runner.report.units import counted, plain
from runner.results.history import Event, History
from runner.results.records import FAILING_VERDICTS, SETUP, TEARDOWN, Results
from runner.steps.base import Progress

LINE_EVERY_S = 5
MAX_PARTS_SHOWN = 12


def cell_label(matrix: Mapping[str, object], repetition: int, repeated: bool) -> str:
    parts = [f"{axis}={to_text(value)}" for axis, value in matrix.items()]
    if repeated:
        parts.append(f"rep {repetition}")
    return " ".join(parts)


def figures(progress: Progress) -> str:
    parts = []
    if progress.ops_per_s is not None:
        parts.append(f"{plain(progress.ops_per_s, 2)}/s")
    if progress.p99_ms is not None:
        parts.append(f"p99 {plain(progress.p99_ms, 3)} ms")
    if progress.errors is not None:
        parts.append(counted(progress.errors, "error"))
    return ", ".join(parts)


def first_parts(parts: Sequence[str]) -> list[str]:
    more = len(parts[MAX_PARTS_SHOWN:])
    return [*parts[:MAX_PARTS_SHOWN], f"and {more:,} more"] if more else list(parts)


class Lines(Observer):
    def __init__(self) -> None:
        self.results = Results()
        self.deferred: Mapping[str, Event] = {}  # those that are not done yet
        self.place = ""  # the cell that runs now
        self.done = self.total = 0
        self._repeated = False
        self._due: dict[str, float] = {}

    def begin(self, history: History) -> None:
        self.results, self.deferred = history.results, history.deferred
        self.done = len(history.finished - {SETUP, TEARDOWN})
        self._count()
        self.line(f"{self.results.scenario}: {'resumed' if self.done else 'started'}")

    def line(self, text: str, style: str = "") -> None:
        tell(self.headed(text))

    def headed(self, text: str) -> str:
        layer = f"[{self.results.layer}] " if self.results.layer else ""
        place = f"{self.place}: " if self.place else ""
        return one_line(layer + place + text)

    def step_started(self, name: str, text: str, parts: Sequence[str]) -> None:
        self._due[name] = time.monotonic() + LINE_EVERY_S
        self.line(text)
        for part in first_parts(parts):
            self.line(f"- {part}")

    def step_ended(self, name: str) -> None:
        self._due.pop(name, None)

    def progress(self, step: str, progress: Progress) -> None:
        if time.monotonic() >= self._due.get(step, 0):
            self._due[step] = time.monotonic() + max(LINE_EVERY_S, min(progress.elapsed_s / 10, 60))
            of = f" of {progress.total_s:.0f}" if progress.total_s else ""
            self.line(f"{step}: {progress.phase} {progress.elapsed_s:.0f}{of} s, {figures(progress)}".rstrip(", "))

    def event(self, event: Event) -> None:
        match event["event"]:
            case "planned":
                self._count()
            case "cell_started":
                self.place = self._place_of(event)
            case "step_started":
                self.step_started(event["name"], f"{event['verb']} {event['description']}", event.get("parts", ()))
            case "step":
                self.step_ended(event["name"])
            case "check" if event["verdict"] != "skipped":
                self._checked(event)
            case "note":
                self.line(event["text"])
            case "warning":
                self.line(f"warning: {event['text']}", "yellow")
            case "cell_ended":
                self._cell_ended(event)

    def _count(self) -> None:
        self.total = sum(row["repetitions"] for row in self.results.planned)
        self._repeated = self.total > len(self.results.planned)

    def _place_of(self, event: Event) -> str:
        if event["cell"] in (SETUP, TEARDOWN):
            return str(event["cell"])
        label = cell_label(event["matrix"], event["repetition"], self._repeated)
        return f"{self.done + 1}/{self.total} {label}".strip() if label or self.total > 1 else ""

    def _checked(self, event: Event) -> None:
        word = event["verdict"].replace("_", " ")
        if event["verdict"] in FAILING_VERDICTS:
            self.line(f"{word.upper()}: {event['name']}", "red")
        else:
            self.line(f"{word}: {event['name']}")

    def _cell_ended(self, event: Event) -> None:
        is_cell = event["cell"] not in (SETUP, TEARDOWN)
        if event["status"] != "passed":
            self.line(f"{event['status'].upper()}: {event['reason']}", "bold red")
        elif is_cell:
            self.line(f"passed in {event['elapsed_s']:.1f} s", "green")
        if is_cell:
            self.done += 1
        self.place = ""
