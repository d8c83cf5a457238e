"""Results built by hand, for the cases that are slow or awkward to bring about with real processes."""

import re

from runner.judging.across import judge_across
from runner.judging.assertions import Given
from runner.report.formats.summary import summary
from runner.report.write import write
from runner.results.folder import RunFolder
from runner.results.records import Cell, Ran, Results
from runner.results.stored import read_baseline


def cell(values=None, repetition=1, status="passed", matrix=None, **fields):
    matrix = matrix or {}
    key = "-".join(map(str, [*matrix.values(), repetition]))
    return Cell(key, matrix, repetition, status, **{"reason": None, "values": values or {}} | fields)


def series(name, samples, **matrix):
    """A cell for each repetition's sample."""
    return [cell({name: sample}, n, matrix=matrix) for n, sample in enumerate(samples, 1)]


def run_of(cells, **fields):
    status = "passed" if all(each.ok for each in cells) else "failed"
    given = {
        "scenario": "demo",
        "layer": "synthetic",
        "status": status,
        "id": "1",
        "started_at": "2026-01-01T00:00:00Z",
    }
    return Results(cells=cells, **given | fields)


def with_step(target, name, verb, **result):
    target.history.append(Ran(name, verb, "", result.setdefault("status", "ok"), 0, 1))
    target.steps[name] = result
    return target


def with_load(target, name="writes", ops=1000, errors=0, p99=9.5, **more):
    latency = {"min": 0.1, "mean": 1, "p50": 0.3, "p90": 2, "p99": p99, "p999": p99, "max": p99}
    counts = {"ops": ops, "ok": ops - errors, "errors": errors, "ops_per_s": (ops - errors) / 10}
    return with_step(target, name, "load", **counts | {"latency_ms": latency} | more)


def judge(results, run, only=None):
    return judge_across(results, Given.stored_in(results), read_baseline(results, run), only)


def reports(results, folder, template=None):
    """The text of every file that is written, by name, and the terminal's as `stdout`."""
    run = RunFolder(folder)
    checks, results.comparisons = judge(results, run)
    results.checks += checks
    before = set(folder.rglob("*"))
    write(results, run, template)
    files = [path for path in set(folder.rglob("*")) - before if path.is_file()]
    return {run.link(path): path.read_text() for path in files} | {"stdout": summary(results, run)}


def table_under(markdown, title):
    """The rows of the table under a heading, each a mapping from its headings."""
    section = re.search(rf"^#+ {re.escape(title)}.*\n\n((?:\|.*\n)+)", markdown, re.MULTILINE)
    assert section, markdown
    headings, _, *rows = (
        [part.strip() for part in re.split(r"(?<!\\)\|", line)[1:-1]] for line in section[1].splitlines()
    )
    return [dict(zip(headings, row, strict=True)) for row in rows]
