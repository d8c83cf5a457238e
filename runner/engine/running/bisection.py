"""The cells of a bisect: each is of the commit that the search wants next, which is built when it is first wanted."""

import asyncio
from contextlib import suppress
from typing import Any

from runner.builds.build import Build, Builder, Unbuildable
from runner.builds.prepare import Prepared
from runner.builds.selection import Ref
from runner.builds.source import Commit
from runner.engine.planning.matrix import Choice, MatrixRow
from runner.engine.planning.plan import Plan
from runner.engine.planning.schedule import PlannedCell
from runner.engine.running.cell import CellRun
from runner.engine.running.execution import first_of
from runner.expr.marks import Mark
from runner.judging.bisecting.replay import Replay, cell_key
from runner.results.journal import Journal
from runner.results.secrets import Own


class Bisection:
    def __init__(self, plan: Plan, journal: Journal, prepared: Prepared) -> None:
        assert plan.options.bisect and prepared.builder
        self._plan, self._journal, self._sources = plan, journal, prepared.values
        self._builder: Builder = prepared.builder
        if not journal.history.bisect:
            better, tolerance = plan.options.bisect.rules(plan.root, plan.scope)
            value = plan.options.bisect.value
            commits = [
                {"sha": Own(each["sha"]), "parents": list(map(Own, each["parents"])), "subject": each["subject"]}
                for each in prepared.commits
            ]
            journal.write("bisect", commits=commits, value=value and Own(value), better=better, tolerance=tolerance)
        self._replay = Replay(journal.history)
        self._builds: dict[str, Build] = {}

    async def next_cell(self, outer: CellRun) -> PlannedCell | None:
        """None when there is an answer, or the run is to end."""
        replay = self._replay
        while not (outer.session.signalled() or outer.ended.is_set() or self._journal.error):
            replay.catch_up()
            if replay.answer:
                break
            sha = replay.commits[replay.wanted]["sha"]
            if sha in self._builds:
                return self._cell(self._builds[sha], len(replay.cells[replay.wanted]) + 1)
            building = asyncio.ensure_future(self._build(sha, outer))
            await first_of(building, outer.session.interrupted.wait())
            building.cancel()
            with suppress(asyncio.CancelledError):
                await building
        return None

    async def _build(self, sha: str, outer: CellRun) -> None:
        try:
            self._builds[sha] = await self._builder.build(Ref(sha[:12], sha), Commit(sha, sha))
        except Unbuildable as failure:
            if not outer.session.signalled():  # the signal may be what ended the compiler
                self._journal.write("unbuilt", sha=Own(sha), reason=str(failure))
                self._journal.write("note", text=f"skipping {sha[:12]}: {failure}")

    def _cell(self, build: Build, repetition: int) -> PlannedCell:
        given: dict[str, Any] = {"builds": [build.value]}
        self._plan.expand(self._sources | given)
        row = self._plan.rows[0]
        if build.ref.name not in row.labels.values():  # a scenario may read `builds[0]`, and have no such axis
            row = MatrixRow({"commit": Choice(build.value, Mark.NONE, build.ref.name), **row.choices}, 1)
        so_far = self._journal.history.results.cells
        labels = {str(each): each for each in [*(cell.matrix for cell in so_far), row.labels]}
        counts = {
            key: sum(cell.matrix == each for cell in so_far) + (each == row.labels) for key, each in labels.items()
        }
        self._journal.write("planned", planned=[{"matrix": labels[key], "repetitions": n} for key, n in counts.items()])
        key = cell_key(len(so_far) + 1, build.commit.sha, repetition)
        return PlannedCell(key, row, repetition, given)
