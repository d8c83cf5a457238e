"""Everything that a template is given, worked out once for all formats."""

from dataclasses import dataclass

from runner.expr.values import is_number
from runner.judging.cell import without_invalid_numbers
from runner.judging.compare import Comparison, Rules
from runner.judging.rows import Row, rows_of
from runner.report.regression import gate_warnings
from runner.report.tables import kept_files, loads, measurements, verdict
from runner.report.tables.audits import audit_table
from runner.report.tables.cells import cell_namer
from runner.report.tables.differences import Differences, differences
from runner.report.tables.judged import judged_notes
from runner.report.tables.table import Entry, Line, Table, brief, table
from runner.report.tables.values import value_tables
from runner.report.tables.verdict import ListedFailure
from runner.report.tables.workloads import workload_table
from runner.report.units import duration, exact, shown
from runner.results.folder import RunFolder
from runner.results.records import Results
from runner.results.settings import Threshold
from runner.results.stored import BASELINE, read_stored


@dataclass(frozen=True)
class View:
    """The fields are the templates' variables, which users rely on: add, but never rename."""

    results: Results
    rows: list[Row]
    title: str
    verdict: str
    tally: str
    reason: str
    failures: list[ListedFailure]
    more_failures: int
    warnings: list[str]
    notes: list[str]
    tables: list[Table]
    comparison: Differences | None
    numberless: Table
    loads: Table
    workloads: Table
    names: Table
    stages: Table
    statuses: Table
    errors: Table
    measures: Table
    machines: Table
    searches: Table
    trials: Table
    faults: Table
    audits: Table
    checks: Table
    gaps: Table
    thresholds: Table
    services: Table
    params: Table
    conditions: Table
    profiles: Table
    attachments: Table
    row_profiles: list[kept_files.RowProfile]


def view(results: Results, run: RunFolder) -> View:
    results = without_invalid_numbers(results)
    rows, name = rows_of(results), cell_namer(results)
    checks = verdict.checks_of(results, name)
    failures = verdict.failures(results, name)
    more_failures = len(failures[verdict.MAX_FAILURES :])
    repeated = verdict.reason_is_a_failure(results) and not more_failures
    measured = rows + [Row({"phase": c.key}, 1, [c]) for c in (results.setup, results.teardown) if c]
    profiles = kept_files.row_profiles(measured, run)
    return View(
        results=results,
        rows=rows,
        title=verdict.title(results),
        verdict=verdict.RUN_WORDS[results.status],
        tally=verdict.tally(results, rows, checks),
        reason="" if repeated else results.reason or "",
        failures=failures[: verdict.MAX_FAILURES],
        more_failures=more_failures,
        warnings=[*gate_warnings(results), *measurements.warnings_of(results, name)],
        notes=[
            *judged_notes(results),
            *results.report.get("notes", []),
            *replay_notes(results),
            *kept_files.profiling_notes(results),
        ],
        tables=value_tables(results, rows, run),
        comparison=_comparison(results, run),
        numberless=verdict.numberless_table(results, rows, name),
        loads=loads.load_table(measured, run),
        workloads=workload_table(measured, run),
        names=loads.name_table(measured, run),
        stages=loads.stage_table(measured, run),
        statuses=loads.status_table(measured, run),
        errors=loads.error_table(measured, run),
        measures=loads.measure_table(measured, run),
        machines=measurements.machine_table(results, name, run),
        searches=measurements.search_table(measured),
        trials=measurements.trial_table(results, name, run),
        faults=measurements.fault_table(results, name, run),
        audits=audit_table(measured, run),
        checks=verdict.check_table(checks),
        gaps=verdict.gap_table(checks),
        thresholds=table("Thresholds", (_threshold(name, each) for name, each in results.thresholds.items())),
        services=measurements.usage_table(rows),
        params=table("Params", map(_param, results.params.items())),
        conditions=_conditions(results),
        profiles=kept_files.profile_table(profiles),
        attachments=kept_files.attachment_table(results, name, run),
        row_profiles=profiles,
    )


def replay_notes(results: Results) -> list[str]:
    if not results.seed_used:
        return []
    return [f"To replay this run's random choices, though not its timing, run it again with --seed {results.seed}"]


def _comparison(results: Results, run: RunFolder) -> Differences | None:
    if not results.comparisons:
        return None
    settings = results.report["compare"]
    earlier = read_stored(run.path / BASELINE) if "run" in settings else None
    comparisons = [Comparison(**each) for each in results.comparisons]
    return differences(comparisons, Rules.of(settings).tolerance, results, earlier)


def _threshold(name: str, threshold: Threshold) -> Line:
    """A limit is never rounded: where its unit's form cuts digits, they follow."""
    value, basis, read = threshold["value"], threshold["basis"], threshold.get("read", True)
    text = shown(value, name)
    rounded = is_number(value) and _digits(exact(value)) != _digits(text)
    provisional = basis.strip().lower().startswith("provisional")
    return {
        "Threshold": name,
        "Value": Entry(text, f"({exact(value)})" if rounded else "", number=True),
        "Basis": Entry(basis, tone="warn" if provisional else ""),
        "Note": "" if read else Entry("not enforced: no check reads it", tone="warn"),
    }


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text)).strip("0")


def _param(param: tuple[str, object]) -> Line:
    name, value = param
    return {
        "Param": name,
        "Value": Entry(brief(value if isinstance(value, str) and value else exact(value)), code=True),
    }


def _conditions(results: Results) -> Table:
    facts = [("Started", results.started_at), *results.conditions.items()]
    if results.elapsed_s is not None:
        facts.insert(1, ("Took", duration(results.elapsed_s)))
    return table("Conditions", ({"Condition": name, "Value": brief(shown(value))} for name, value in facts))
