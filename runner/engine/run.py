"""One scenario from `requires` to its reports."""

import asyncio
import itertools
import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from runner.engine.machine import machine_conditions
from runner.engine.planning import places, report_settings
from runner.engine.planning.plan import Plan
from runner.engine.planning.requires import Unmet, unmet
from runner.engine.planning.schedule import CellSchedule, PlannedCell
from runner.engine.publishing import Publisher
from runner.engine.recovery import resume, sweeping
from runner.engine.running.cell import CellRun, trouble_of
from runner.engine.running.disk import DiskWatch
from runner.engine.running.execution import first_of
from runner.engine.running.interpreter import run_steps
from runner.engine.running.session import Observer, RunSession
from runner.engine.running.signals import Interrupts
from runner.expr import ExprError
from runner.expr.chance import Chance
from runner.judging.across import judge_across
from runner.judging.assertions import Given
from runner.judging.cell import Trouble
from runner.judging.checks import as_event
from runner.judging.verdict import Ending, RunVerdict, ran_every_cell, verdict, without_reports
from runner.process.group import Group
from runner.process.reaper import Reaper
from runner.results.failures import Failure
from runner.results.folder import RunFolder
from runner.results.journal import Journal
from runner.results.records import FORMAT, SETUP, TEARDOWN, Cell, Results
from runner.results.secrets import Own, Written
from runner.results.stored import read_baseline
from runner.services.network.network import Enclosure, Network
from runner.services.whereabouts import Whereabouts
from runner.spec.blame import bug_report
from runner.spec.problems import BadInput

if TYPE_CHECKING:
    from runner.engine.running.bisection import Bisection


def run_plan(plan: Plan, folder: RunFolder, observer: Observer, interrupts: Interrupts, *, resuming: bool) -> Results:
    """Run the scenario, and leave its reports in `folder`. Only BadInput is raised: all else is in the results."""
    with plan.scenario.guarding_secrets():
        if resuming and folder.read().unclean:
            for problem in sweeping.sweep(folder, plan.scenario.env, plan.scenario.secrets, interrupts):
                observer.event({"event": "note", "text": plan.scenario.secrets.mask(problem)})
        if resuming and resume.is_finished(history := folder.read()):
            results = history.results
            observer.event({"event": "note", "text": "the run in this folder is finished, so nothing is run again"})
            Publisher(folder, results).everything()
            return results
        lacking = unmet(plan)
        if not plan.has_own_networks or not all(each.warn for each in lacking):
            return run_here(plan, lacking, folder, observer, interrupts, None, resuming=resuming)
        from runner.engine.enclosing import Lost, run_enclosed

        try:
            return run_enclosed(plan, lacking, folder, observer, interrupts, resuming=resuming)
        except Lost as lost:
            return _broken_off(plan, folder, str(lost))


def _broken_off(plan: Plan, folder: RunFolder, reason: str) -> Results:
    """End the journal of a run whose own process did not. It can be resumed."""
    journal = Journal.reopen(folder, plan.scenario.secrets) if folder.journal.exists() else _begin(plan, folder)
    sweeping.warn_of_remains(journal)
    journal.write("run_ended", status="interrupted", reason=reason, cause=Own("runner"))
    journal.close()
    Publisher(folder, journal.history.results).everything()
    return journal.history.results


def run_here(
    plan: Plan,
    lacking: list[Unmet],
    folder: RunFolder,
    observer: Observer,
    interrupts: Interrupts,
    enclosure: Enclosure | None,
    *,
    resuming: bool,
) -> Results:
    """The run itself, in this process. With an `enclosure`, that has left the machine's network."""
    with Chance(plan.seed, "run").in_use():
        journal = _reopen(plan, folder) if resuming else _begin(plan, folder)
        return _carry_out(ScenarioRun(plan, journal, observer, interrupts, enclosure), lacking)


def _carry_out(run: "ScenarioRun", lacking: list[Unmet]) -> Results:
    plan, observer, interrupts = run.plan, run.observer, run.interrupts
    observer.begin(run.journal.history)
    run.journal.listeners.append(observer.event)
    interrupts.on_second = run.abandon
    try:
        for text in [*plan.warnings, *(each.text for each in lacking if each.warn)]:
            run.journal.write("warning", text=text)
        for service, foreseen in places.foreseen(plan).items():
            Whereabouts(run.journal).note(service, foreseen)
        if missing := [each.text for each in lacking if not each.warn]:
            run.setup_failure = f"requirement not met: {'; '.join(missing)}"
        elif not interrupts.received:
            try:
                asyncio.run(run.all())
            except SystemExit as error:  # from a plugin's task or callback
                run.internal_error = bug_report(error)
        run.finish()
    finally:
        interrupts.on_second = lambda: None
        run.journal.close()
    if run.refusal:
        raise run.refusal
    return run.journal.history.results


def _begin(plan: Plan, folder: RunFolder) -> Journal:
    scenario = plan.scenario
    plan.place(folder.path)
    try:
        report = plan.report(folder)
    except OSError as error:
        raise BadInput(f"cannot write to {folder.path}: {error.strerror}; choose another --out") from None
    return Journal.create(
        folder,
        scenario.secrets,
        format=FORMAT,
        id=plan.scope["run"]["id"],
        seed=plan.seed,
        seed_used=plan.uses_seed,
        scenario=plan.name,
        layer=plan.layer,
        description=plan.description,
        tags=scenario.document.tags,
        started_at=datetime.now(UTC).isoformat(timespec="seconds"),
        params=plan.params_event,
        thresholds=plan.thresholds,
        conditions=machine_conditions(),
        planned=plan.planned,
        report=report,
        identity=resume.identity(plan)
        | {"env_file": scenario.env_file and str(scenario.env_file), "only": Written(dict(plan.options.only))},
    )


def _reopen(plan: Plan, folder: RunFolder) -> Journal:
    journal = Journal.reopen(folder, plan.scenario.secrets)
    earlier_seed = journal.history.results.seed
    if earlier_seed is not None:
        plan.seed = earlier_seed
    plan.place(folder.path, journal.history.results.id)
    done = len(journal.history.finished - {SETUP, TEARDOWN})
    when = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    note = f"The run was broken off after {done} finished cell{'s' * (done != 1)}, and resumed at {when}."
    conditions = journal.history.results.conditions
    if changed := [name for name, value in machine_conditions().items() if conditions.get(name) != value]:
        note += f" These conditions had changed by then: {', '.join(changed)}."
    if earlier_seed is None and plan.uses_seed:
        note += " It had no seed until then, so what was chosen before cannot be replayed."
    kept = Own(_set_aside(folder, journal.history.to_repeat()))
    journal.write("resumed", note=note, kept=kept, seed=plan.seed, seed_used=plan.uses_seed)
    return journal


def _set_aside(folder: RunFolder, attempts: list[Cell]) -> str:
    """Move the files of what will be done again to a new folder under `cells`, and give its name."""
    kept = next(name for n in itertools.count(1) if not folder.cell(name := f"earlier-{n}").exists())
    for attempt in attempts:
        with suppress(OSError):  # a crash may have come before the folder was made
            folder.cell(kept).mkdir(exist_ok=True)
            folder.cell(attempt.key).rename(folder.cell(kept) / attempt.key)
    return kept


class ScenarioRun:
    """Setup, the cells and teardown, and then the verdict and the reports."""

    def __init__(
        self, plan: Plan, journal: Journal, observer: Observer, interrupts: Interrupts, enclosure: Enclosure | None
    ) -> None:
        self.plan, self.journal, self.observer, self.interrupts = plan, journal, observer, interrupts
        self.enclosure = enclosure
        self.publisher = Publisher(journal.folder, journal.history.results)
        self.started = time.monotonic() - (journal.history.results.elapsed_s or 0)
        self.setting_up = True
        self.setup_failure: str | None = None
        self.internal_error: str | None = None
        self.refusal: BadInput | None = None
        self.bisection: Bisection | None = None

    async def all(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            async with Reaper() as reaper:
                self.interrupts.kill = lambda: self._kill(reaper)
                session = self._session(reaper)
                async with session.resources:
                    if self.enclosure:
                        session.network = await session.resources.enter_async_context(Network(self.enclosure))
                        await session.network.mirror_loopback(session.env)
                    if lacking := await self._try_places(session):
                        self.setup_failure = f"requirement not met: {'; '.join(lacking)}"
                        return
                    # Setup and teardown share one CellRun, so what setup starts lives through all the cells.
                    outer = CellRun(session, SETUP, self.plan.scope)
                    self.interrupts.on_first = lambda: loop.call_soon_threadsafe(self._interrupt, outer)
                    if self.interrupts.received:
                        self._interrupt(outer)
                    await self._phases(outer)
        except Exception as error:
            self.internal_error = trouble_of(error).reason
        finally:
            self.interrupts.on_first = lambda: None

    async def _try_places(self, session: RunSession) -> list[str]:
        """Connecting may take long, and a signal must not have to wait for it."""
        loop, trial = asyncio.get_running_loop(), asyncio.ensure_future(places.lacking(self.plan, session.hosts))
        self.interrupts.on_first = lambda: loop.call_soon_threadsafe(trial.cancel)
        await asyncio.wait([trial])
        return ["the run was interrupted"] if trial.cancelled() else trial.result()

    def _kill(self, reaper: Reaper) -> None:
        reaper.end_now()
        if self.enclosure:
            self.enclosure.outside.end_now()

    def _session(self, reaper: Reaper) -> RunSession:
        scenario = self.plan.scenario
        session = RunSession(
            self.journal,
            self.observer,
            reaper,
            self.plan.tree,
            self.plan.root.get("services", {}),
            scenario.env,
            self.plan.reads,
            seed=self.plan.seed,
            cluster=self.plan.options.cluster,
            param_variables={name: param.env for name, param in scenario.document.params.items()},
            credentials=scenario.document.credentials.paths,
            signalled=lambda: self.interrupts.received is not None,
        )
        session.disk = session.resources.enter_context(DiskWatch(self.journal.folder.path))
        return session

    def _interrupt(self, outer: CellRun) -> None:
        assert self.interrupts.received
        outer.session.interrupted.set()
        name = self.interrupts.received.name
        self.journal.write("note", text=f"{name}: ending the steps and tearing down; a second one kills at once")
        if outer.inner or self.setting_up:
            outer.note_trouble(Trouble("interrupted", f"interrupted by {name}"))

    async def _phases(self, outer: CellRun) -> None:
        passed = False
        try:
            outer.begin(SETUP, {})
            await run_steps(outer, outer.frame, self.plan.tree.setup)
            if outer.outcome.status == "passed":
                with Chance(self.plan.seed, "sources").in_use():
                    await self._prepare(outer)
            await outer.services.catch_up()  # what they wrote until now is no part of the first cell's logs
            self._note_variables()
            passed = outer.conclude(closed=False)
            self.setting_up = False
            if passed:
                await self._cells(outer)
            else:
                setup = self.journal.history.cells[SETUP]
                self.setup_failure = f"setup failed: {setup.reason}"
        finally:
            outer.inner = None
            outer.begin(TEARDOWN, {})
            await run_steps(outer, outer.frame, self.plan.tree.teardown, all_always=True)
            await outer.close()
            if outer.conclude() and passed and all(cell.ok for cell in self.journal.history.results.cells):
                outer.remove_scratch()

    async def _prepare(self, outer: CellRun) -> None:
        """Builds, corpus and the report's conditions, all of which may read what setup made."""
        try:
            if self.plan.has_sources:
                task = asyncio.ensure_future(self._sources(outer))
                await first_of(task, outer.ended.wait())
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task
            if outer.outcome.status == "passed":
                conditions = report_settings.conditions(self.plan.root.get("report", {}), outer.frame.scope)
                self.journal.write("conditions", conditions=conditions)
        except BadInput as error:
            self.refusal = error
            outer.note_trouble(Trouble("error", str(error)))
        except (Failure, ExprError, OSError) as error:
            outer.note_trouble(trouble_of(error))

    async def _sources(self, outer: CellRun) -> None:
        from runner.builds.prepare import prepare

        processes = outer.processes
        if self.enclosure:  # builds fetch, so they stay on the machine's network
            processes = Group(self.enclosure.outside)
            outer.closers.append(processes.close)
        prepared = await prepare(
            self.plan.root,
            outer.frame.scope,
            self.plan.scenario.folder,
            env=outer.session.env,
            processes=processes,
            logs=self.journal.folder.cell(SETUP),
            say=lambda text: self.journal.write("note", text=text),
            warn=lambda text: self.journal.write("warning", text=text),
            rebuild=self.plan.options.rebuild,
            ends=resume.bisect_ends(self.plan, self.journal.history),
        )
        identity = resume.digest(prepared.identity)
        if self.journal.history.identity.get("sources", identity) != identity:
            raise BadInput(
                f"cannot resume {self.journal.folder.path}: its builds or corpus have changed; start a new run"
            )
        outer.frame.given.update(prepared.values)
        if self.plan.options.bisect:
            from runner.engine.running.bisection import Bisection

            self.journal.write("planned", identity={"sources": identity})
            self.bisection = Bisection(self.plan, self.journal, prepared)
        else:
            self.plan.expand(prepared.values)
            self.journal.write("planned", planned=self.plan.planned, identity={"sources": identity})
        self.journal.write("conditions", conditions=prepared.conditions)

    async def _cells(self, outer: CellRun) -> None:
        if self.bisection:
            while chosen := await self.bisection.next_cell(outer):
                await self._cell(outer, chosen)
            return
        schedule = CellSchedule(self.plan.rows)
        while planned := schedule.next_cell(self.journal.history):
            if self.interrupts.received or self.journal.error or outer.ended.is_set():
                return
            await self._cell(outer, planned)
        if schedule.settled_after:
            self.journal.write("settled", repetitions=schedule.settled_after)
            self.journal.write("note", text=f"the comparisons are settled after {schedule.settled_after} repetitions")

    async def _cell(self, outer: CellRun, planned: PlannedCell) -> None:
        given = {"matrix": planned.row.values, **planned.given}
        outer.inner = cell = CellRun(outer.session, planned.key, given, planned.repetition, outer)
        cell.begin(planned.key, planned.row.labels, planned.repetition)
        try:
            await run_steps(cell, cell.frame, self.plan.tree.steps)
        finally:
            await cell.close()
        outer.inner = None
        self._note_variables()
        if cell.conclude():
            cell.remove_scratch()
        self.publisher.now_and_then()

    def _note_variables(self) -> None:
        """Journal the variables that were read for the first time, before the cell that read them counts as done."""
        known = self.journal.history.identity.get("env", {})
        if new := resume.variables_read(self.plan, self.plan.scenario.variables.asked - known.keys()):
            self.journal.write("inputs", identity=new)

    def finish(self) -> None:
        results = self.journal.history.results
        if results.cells and not self.setup_failure and ran_every_cell(results) and not self.bisection:
            try:
                self._judge(results)
            except Exception as error:
                self.internal_error = self.internal_error or trouble_of(error, "report").reason
        sweeping.warn_of_remains(self.journal)
        self._end(verdict(results, self._ending()))
        if problem := self.publisher.everything():
            self._end(without_reports(results, problem))
            self.publisher.results_only()

    def _judge(self, results: Results) -> None:
        plan = self.plan
        values = {json.dumps(row.labels): row.values for row in plan.rows}
        assertions = report_settings.stored_checks(plan.root.get("report", {}))
        given = Given(assertions, plan.scenario.params, plan.scope["thresholds"], lambda row: values[json.dumps(row)])
        baseline = read_baseline(results, self.journal.folder)
        checks, comparisons = judge_across(results, given, baseline, plan.options.only)
        self.journal.write("judged", checks=[as_event(check) for check in checks], comparisons=comparisons)

    def abandon(self) -> None:
        """After a second signal: say so, and leave what there is."""
        if self.journal.history.results.status == "running":
            sweeping.warn_of_remains(self.journal)
            self._end(RunVerdict("interrupted", "ended at once by a second signal", "signal"))
        self.publisher.everything(plots=False)

    def _end(self, found: RunVerdict) -> None:
        elapsed_s, cause = round(time.monotonic() - self.started, 3), found.cause and Own(found.cause)
        # A failed cell hides an internal error from the verdict, and `runner judge` may lift that cell's failure.
        more = {"cause": cause, "elapsed_s": elapsed_s, "internal_error": self.internal_error}
        self.journal.write("run_ended", status=found.status, reason=found.reason, **more)

    def _ending(self) -> Ending:
        received, error = self.interrupts.received, self.journal.error
        return Ending(
            signal=received.name if received else None,
            unwritten=f"cannot write to {self.journal.folder.path}: {error.strerror}" if error else None,
            refusal=str(self.refusal) if self.refusal else None,
            setup_failure=self.setup_failure,
            internal_error=self.internal_error,
        )
