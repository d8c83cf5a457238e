"""A stored journal, with its events sorted by the attempt at a cell to which they belong."""

import json
from dataclasses import dataclass, field, fields

from runner.judging.cell import Trouble
from runner.results.folder import RunFolder
from runner.results.history import Event, History
from runner.results.records import SETUP, TEARDOWN, Check, Results


@dataclass
class Entry:
    """One line of the journal. To rewrite the journal is to change `event`, and to put others in front of it."""

    event: Event
    before: list[Event] = field(default_factory=list)
    dropped: bool = False


@dataclass
class Attempt:
    """Setup, a cell or teardown, run once. It is `superseded` if a resumed run did it again."""

    key: str
    entries: list[Entry] = field(default_factory=list)
    superseded: bool = False

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.event["event"] == kind and not entry.dropped]

    @property
    def end(self) -> Entry | None:
        """None if the runner died first."""
        return next(iter(self.of_kind("cell_ended")), None)

    @property
    def status(self) -> str:
        return str(self.end.event["status"]) if self.end else "interrupted"

    def troubles(self) -> list[Trouble]:
        """All that went wrong. An older journal has only the outcome, which then stands as it is."""
        assert self.end
        ended = self.end.event
        if "troubles" in ended:
            return [Trouble(**each) for each in ended["troubles"]]
        if ended["status"] == "passed":
            return []
        first = Trouble(
            ended["status"],
            ended["reason"],
            allowed=ended.get("dnf_allowed", False),
            at_setup=ended.get("setup_failed", False),
            is_check=ended.get("reason_is_check", False),
            aborted=ended.get("aborted", False),
        )
        return [first, *(Trouble(first.status, reason, allowed=first.allowed) for reason in ended["later_errors"])]


class StoredJournal:
    """`RunFolder.read` must have accepted the folder, so that each line is known to be an event."""

    def __init__(self, folder: RunFolder) -> None:
        with folder.journal.open("rb") as file:
            self.entries = [Entry(json.loads(line)) for line in file if line.endswith(b"\n")]
        self.attempts: list[Attempt] = []
        self.across: Entry | None = None  # the checks on rows and the comparisons, if the run came that far
        self.end: Entry | None = None
        latest: dict[str, Attempt] = {}
        for entry in self.entries:
            match entry.event["event"]:
                case "cell_started":
                    self.attempts.append(Attempt(entry.event["cell"]))
                    latest[entry.event["cell"]] = self.attempts[-1]
                case "resumed":
                    self._resume()
                case "judged":
                    self.across = entry
                case "run_ended":
                    self.end = entry
            if entry.event.get("cell") in latest:
                latest[entry.event["cell"]].entries.append(entry)

    def _resume(self) -> None:
        self.across = self.end = None
        for attempt in self.attempts:
            if attempt.key in (SETUP, TEARDOWN) or attempt.status == "interrupted":
                attempt.superseded = True

    def with_setups(self) -> list[tuple[Attempt, Attempt | None]]:
        """Each cell that counts, with the setup that it ran under."""
        found, setup = [], None
        for attempt in self.attempts:
            if attempt.key == SETUP:
                setup = attempt
            elif attempt.key != TEARDOWN and not attempt.superseded:
                found.append((attempt, setup))
        return found

    def add(self, event: str, /, **more: object) -> Entry:
        self.entries.append(Entry({"event": event, "time": self.entries[-1].event.get("time"), **more}))
        return self.entries[-1]

    def events(self) -> list[Event]:
        return [event for entry in self.entries for event in (*entry.before, *([] if entry.dropped else [entry.event]))]

    def results(self) -> Results:
        history = History()
        for event in self.events():
            # The fold adds to the lists and mappings of the run's first event, so it gets a copy of that.
            history.apply(json.loads(json.dumps(event)) if event["event"] == "run_started" else event)
        return history.results


def check_in(event: Event) -> Check:
    return Check(**{each.name: event[each.name] for each in fields(Check) if each.name in event})
