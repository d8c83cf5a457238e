"""The tables that link to what `profile` and `attach` kept, and the flame graph of a row's repetitions together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from runner.judging.rows import Row
from runner.report.tables.cells import Namer
from runner.report.tables.table import Entry, Line, Table, axis_columns, brief, table
from runner.report.units import share, shown
from runner.results.folder import RunFolder
from runner.results.records import Profile, Results
from runner.results.stacks import Stacks, read_folded

_GONE = "its file is not in this folder"


@dataclass(frozen=True)
class RowProfile:
    """One step's profiles over the repetitions of a row. `stacks` has the samples of the `kept` ones."""

    row: Row
    profiles: list[Profile]
    kept: int
    stacks: Stacks
    file: str

    @property
    def subject(self) -> str:
        return ", ".join(self.profiles[0].targets) or "its command"

    @property
    def title(self) -> str:
        first = self.profiles[0]
        return ", ".join(filter(None, [self.row.label, f"{first.step}: {self.subject}", f"with {first.profiler}"]))


def row_profiles(rows: Sequence[Row], run: RunFolder) -> list[RowProfile]:
    found: list[RowProfile] = []
    for row in rows:
        alike: dict[tuple[str, ...], list[Profile]] = {}
        for each in (profile for cell in row.cells for profile in cell.profiles):
            alike.setdefault((each.step, each.profiler, *each.targets), []).append(each)
        for profiles in alike.values():
            paths = [run.path / each.file for each in profiles if each.file]
            parts = [part for path in paths if path.is_file() and (part := read_folded(path))]
            words = re.sub(r"[^A-Za-z0-9]+", "-", f"{row.label} {profiles[0].step}").strip("-")[:80]
            file = f"profiles/{len(found) + 1}-{words}.svg"
            found.append(RowProfile(row, profiles, len(parts), sum(parts, Stacks()), file))
    return found


def profile_table(found: Sequence[RowProfile]) -> Table:
    caption = "A flame graph has all the repetitions of its row. The top function is the one that was itself running."
    return table("Profiles", map(_profile_line, found), caption=caption)


def _profile_line(each: RowProfile) -> Line:
    first, total = each.profiles[0], each.stacks.total()
    line = axis_columns(each.row.matrix) | {"Step": first.step, "Of": brief(each.subject), "With": first.profiler}
    if not total:
        problem = next((profile.problem for profile in each.profiles if profile.problem), _GONE)
        return line | {"Samples": Entry("0", number=True), "Flame graph": Entry("none", f"({problem})", "warn")}
    running = Stacks()
    for stack, count in each.stacks.items():
        running[stack[-1:]] += count
    (top,), count = running.most_common(1)[0]
    partly = f"(from {each.kept:,} of {len(each.profiles):,})" if each.kept < len(each.profiles) else ""
    return line | {
        "Samples": Entry(f"{total:,}", partly, number=True),
        "Flame graph": Entry(each.file, link=each.file),
        "Top function": Entry(brief(top), f"({share(count, total)})", code=True),
    }


def attachment_table(results: Results, name: Namer, run: RunFolder) -> Table:
    def lines() -> Iterator[Line]:
        for cell in results.phases():
            for each in cell.attachments:
                line: Line = {"Cell": name(cell), "Step": each.step}
                if each.file and (run.path / each.file).is_file():
                    file = Entry(each.file.rpartition("/")[2], link=each.file)
                    yield {**line, "File": file, "Size": Entry(shown(each.bytes, "size_bytes"), number=True)}
                else:
                    yield {**line, "File": Entry(brief(each.path), f"(not kept: {each.problem or _GONE})", "warn")}

    return table("Attachments", lines())


def without_links(linked: Table) -> Table:
    return replace(linked, rows=[[replace(entry, link="") for entry in row] for row in linked.rows])


def profiling_notes(results: Results) -> list[str]:
    """For the figures that have no room for a mark of their own, such as those in plots."""
    steps = list(dict.fromkeys(profile.step for cell in results.phases() for profile in cell.profiles))
    if not steps:
        return []
    return [
        f"A profiler ran during {brief(', '.join(steps))}. It slows what it samples and takes CPU time itself, so all "
        "that was measured meanwhile, in tables, checks and plots, may differ from a run without it."
    ]
