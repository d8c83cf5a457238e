"""What a trend says: its steps, its series, and what a reader must not take for calm."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runner.judging.rows import matrix_label
from runner.judging.trend.groups import Group
from runner.judging.trend.series import Change, Point, Series, changes_of
from runner.judging.trend.steps import MIN_LEVEL
from runner.report.tables.table import Entry, Line, Table, brief, table
from runner.report.units import counted, denoised, proportion, shown
from runner.results.archive import ArchivedRun

_TONES = {"worse": "bad", "better": "good", "changed": "warn"}
_REST = "the output of --json"


@dataclass(frozen=True)
class Overview:
    """`titles` has a name for each group, in their order."""

    headline: str
    tally: str
    tone: str
    titles: list[str]
    steps: Table
    latest: Table
    warnings: list[str]


def overview(groups: Sequence[Group], all_series: Sequence[Series]) -> Overview:
    titles = _titles(groups)
    # With one group, its title need not stand in every line.
    where = {id(group): title if len(groups) > 1 else "" for group, title in zip(groups, titles, strict=True)}
    changes = changes_of(all_series)
    verdicts = Counter(change.verdict for change in changes)
    short = sum(len(series.points) < 2 * MIN_LEVEL for series in all_series)
    headline = ", ".join(f"{counted(count, 'step')} {verdict}" for verdict, count in verdicts.items())
    tally = f"{counted(sum(len(group.runs) for group in groups), 'run')}, {len(all_series):,} series."
    if short:
        tally += f" Too short to show a step, with under {2 * MIN_LEVEL} points: {short:,} series."
    warnings = list(_warnings(groups, all_series, where))
    unjudged = short == len(all_series)
    return Overview(
        headline.replace("changed", "of unknown direction") or ("too few points" if unjudged else "no step found"),
        tally,
        "bad" if verdicts["worse"] else "warn" if warnings or unjudged or verdicts["changed"] else "good",
        titles,
        table("Steps", (_step(change, where[id(change.series.group)]) for change in changes), rest=_REST),
        table("Series", (_latest(series, where[id(series.group)]) for series in all_series), rest=_REST),
        warnings,
    )


def _titles(groups: Sequence[Group]) -> list[str]:
    """The scenario, and what sets the group apart from the others of that scenario."""
    facts = [
        {"layer": f"layer {group.layer or 'none'}", "host": group.host or "any host", "hardware": group.hardware}
        | {f"params.{name}": f"{name}={brief(shown(value))}" for name, value in group.params.items()}
        | {f"places.{service}": f"{service}: {place}" for service, place in group.places.items()}
        for group in groups
    ]
    counts = Counter(group.scenario for group in groups)
    shared = Counter(
        (group.scenario, *fact) for group, known in zip(groups, facts, strict=True) for fact in known.items()
    )
    titles = []
    for group, known in zip(groups, facts, strict=True):
        own = [text for name, text in known.items() if shared[group.scenario, name, text] < counts[group.scenario]]
        titles.append(f"{group.scenario} ({', '.join(own)})" if own else group.scenario)
    return titles


def subject(series: Series) -> str:
    return ", ".join(filter(None, [series.value, matrix_label(series.matrix)]))


def when(run: ArchivedRun) -> str:
    return run.started.strftime("%Y-%m-%d %H:%M")


def size_of(change: Change) -> str:
    if change.ratio is not None:
        return f"{proportion(denoised(change.ratio), 3)}×"
    difference = change.after.median - change.before.median
    return f"{'+' if difference > 0 else ''}{shown(difference, change.series.value)}"


def _place(point: Point) -> Entry:
    return Entry(point.commit, when(point.run), code=True) if point.commit else Entry(when(point.run))


def _step(change: Change, group: str) -> Line:
    series, last, first = change.series, change.before.points[-1], change.after.points[0]
    notes = [f"{name}: {old or '–'} → {new or '–'}" for name, (old, new) in change.conditions.items()]
    if last.commit and last.commit == first.commit:
        notes.insert(0, "the commit is the same")
    if first.failed or last.failed:
        notes.insert(0, f"the run {'after' if first.failed else 'before'} it failed")
    return {
        "Runs of": group,
        "Value": subject(series),
        "Verdict": Entry(change.verdict, tone=_TONES[change.verdict]),
        "Change": Entry(size_of(change), number=True),
        "From": Entry(shown(change.before.median, series.value), number=True),
        "To": Entry(shown(change.after.median, series.value), number=True),
        "Last before": _place(last),
        "First after": _place(first),
        "Note": brief("; ".join(notes)),
    }


def _latest(series: Series, group: str) -> Line:
    return {
        "Runs of": group,
        "Value": subject(series),
        "Points": Entry(f"{len(series.points):,}", number=True),
        "Steps": Entry(f"{len(series.changes):,}", number=True),
        "Level": Entry(shown(series.levels[-1].median, series.value) if series.levels else "–", number=True),
        "Latest run": Entry("–" if series.silent else shown(series.points[-1].number, series.value), number=True),
    }


def _warnings(groups: Sequence[Group], all_series: Sequence[Series], where: dict[int, str]) -> Iterator[str]:
    for series in all_series:
        if silent := series.silent:
            name = " in ".join(filter(None, [subject(series), where[id(series.group)]]))
            runs = "run" if len(silent) == 1 else f"{len(silent):,} runs"
            yield f"{name} has no point in the last {runs}: it {silent[-1].reason}."
    measured = {id(series.group) for series in all_series}
    for group in groups:
        if id(group) not in measured:
            yield f"No run of {where[id(group)] or group.scenario} gave a recorded number."
    kinds = Counter(
        (each.scenario, each.layer, each.hardware, shown(each.params), shown(each.places)) for each in groups
    )
    if any(count > 1 for count in kinds.values()):
        yield "Some runs are kept apart only by their host's name. If those machines are alike, give --any-host."
