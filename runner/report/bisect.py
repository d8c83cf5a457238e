"""What a bisect says, and its files. The cells' own reports are in the run folder within."""

import json
from collections.abc import Iterator

from runner.judging.bisecting.outcome import Outcome, outcome
from runner.judging.bisecting.replay import Replay, symptoms_of
from runner.judging.bisecting.search import Blank
from runner.report.escaping import one_line
from runner.report.formats.templates import render
from runner.report.plots.commits import commits_plot, readings
from runner.report.tables.table import Entry, Line, table
from runner.report.units import counted, shown
from runner.results.folder import RunFolder

RUN = "run"
JSON, HTML, MARKDOWN, PLOT = "bisect.json", "report.html", "results.md", "commits.svg"
_MOST_NAMED = 10


def write(replay: Replay, folder: RunFolder) -> None:
    found, plot = outcome(replay), commits_plot(replay)
    folder.write(JSON, json.dumps(found, indent=2) + "\n")
    headline, *lines = sentences(replay)
    data = {"results": replay.history.results, "found": found, "headline": headline, "lines": lines, "plot": plot}
    data |= {"commits": table("Commits", _commit_lines(replay, found), rest=f"{RUN}/results.json")}
    if plot:
        folder.write(PLOT, plot.svg)
    folder.write(HTML, render("bisect.html", data))
    folder.write(MARKDOWN, render("bisect.md", data))


def sentences(replay: Replay) -> list[str]:
    """The first is the headline."""
    found, answer = outcome(replay), replay.answer
    names = {commit["sha"]: one_line(f"{commit['sha'][:12]} {commit['subject']}") for commit in replay.commits}
    candidates = found["candidates"]
    if not answer:
        lines = ["NOT FINISHED", f"No commit is blamed, since the run ended early: {found['reason']}."]
    elif found["commit"]:
        lines = [f"FOUND {names[found['commit']]}", f"Against its parent, {_change(found)}.", *_cautions(replay, found)]
    elif candidates:
        lines = [f"RANGE of {counted(len(candidates), 'commit')}", _sentence(found["reason"])]
        lines.append(f"Over the range, {_change(found)}.")
        lines += [f"Candidate: {names[sha]}" for sha in candidates[:_MOST_NAMED]]
        lines += [f"The last of them is {names[candidates[-1]]}"] if candidates[_MOST_NAMED:] else []
    else:
        lines = ["NONE", _sentence(found["reason"])]
        lines += [f"From the good commit to the bad one, {_change(found)}."] if answer.change else []
        lines += [] if found["value"] else _failures_at_both_ends(replay)
    for place, reason in sorted(replay.search.skipped.items())[:_MOST_NAMED]:
        lines.append(f"Skipped {replay.commits[place]['sha'][:12]}: {one_line(reason)}")
    if (teardown := replay.history.results.teardown) and not teardown.ok:
        lines.append(f"Its teardown failed: {one_line(teardown.reason or teardown.status)}")
    measured = sum(bool(cells) for cells in replay.cells.values())
    tally = f"It took {counted(found['cells'], 'cell')}, on {measured} of {counted(len(replay.commits), 'commit')}"
    return [*lines, f"{tally}, and skipped {len(found['skipped'])}." if found["skipped"] else f"{tally}."]


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:] + ("" if text.endswith("?") else ".")


def _change(found: Outcome) -> str:
    if failures := found["failures"]:
        counts = f"{failures['after']} of {failures['of']} cells, and before in {failures['before']}"
        return f"{found['symptom'] or 'something fails'} in {counts}"
    if found["ratio"] and found["interval"]:
        low, high = (f"{each - 1:+.1%}" for each in found["interval"])
        return f"{found['value']} changed by {found['ratio'] - 1:+.1%} ({low} to {high})"
    return f"{found['value']} changed by {shown(found['difference'], found['value'] or '')}"


def _failures_at_both_ends(replay: Replay) -> list[str]:
    """What no commit can be blamed for. It often means that the scenario is wrong."""
    good, bad = (replay.cells.get(place, []) for place in (0, len(replay.commits) - 1))
    seen = [each.seen for each in map(symptoms_of, [*good, *bad]) if not isinstance(each, Blank)]
    if not (good and bad and seen):
        return []
    always = sorted(frozenset.intersection(*seen))[:_MOST_NAMED]
    lines = [f"At both ends, in every cell, {one_line(symptom)}." for symptom in always]
    if lines and good[0].reason and not good[0].reason_is_check:
        lines.append(f"At the good commit: {one_line(good[0].reason)}")
    return lines


def _cautions(replay: Replay, found: Outcome) -> Iterator[str]:
    assert replay.answer and replay.answer.span
    whole, interval = replay.answer.whole, found["interval"]
    if whole and whole.ratio and whole.interval and interval:
        rest = "."
        if whole.interval[0] > interval[1] > 1 or whole.interval[1] < interval[0] < 1:
            rest = ", so other commits add to it: bisect on each side of this one."
        yield f"From the good commit to the bad one it changed by {whole.ratio - 1:+.1%}{rest}"
    if merged := replay.commits[replay.answer.span[1]]["parents"][1:]:
        yield f"It is a merge. To look within its branch, give --bad {merged[0][:12]}, and its start as --good."


def _commit_lines(replay: Replay, found: Outcome) -> Iterator[Line]:
    for place, commit in enumerate(replay.commits):
        cells, skipped = replay.cells.get(place, []), replay.search.skipped.get(place)
        if not cells and not skipped and commit["sha"] not in found["candidates"]:
            continue
        note = Entry({0: "good", len(replay.commits) - 1: "bad"}.get(place, ""))
        if commit["sha"] in found["candidates"]:
            note = Entry("found" if found["commit"] else "candidate", tone="bad")
        figure = readings(replay, place)[1]
        text = "" if figure is None else shown(figure, found["value"]) if found["value"] else f"{figure:.0f}%"
        yield {
            "#": Entry(str(place), number=True),
            "Commit": Entry(commit["sha"][:12], code=True),
            "Subject": commit["subject"],
            "Cells": Entry(str(len(cells)), number=True),
            f"Median {found['value']}" if found["value"] else "Failed": Entry(text, number=True),
            "Role": note,
            "Skipped because": skipped or "",
        }
