"""What a report shows means what was measured."""

import csv

import pytest
from markdown_it import MarkdownIt

from runner.expr.bounds import Bound
from runner.report.formats import step_summary
from runner.report.plots.timeline import _marks
from runner.report.tables.verdict import read_by
from runner.report.units import share, shown
from runner.results.folder import RunFolder
from runner.results.records import Check, Fault
from runner.spec.problems import BadInput
from tests.judging.results import INF, cells_of
from tests.report.runs import cell, reports, run_of, table_under, with_load


@pytest.mark.parametrize(
    ("value", "name", "text"),
    [
        (99.996, "up_percent", "99.996%"),
        (99.9999999, "up_pct", "99.9999999%"),
        (100.004, "up_pct", "100.004%"),
        (100.0, "up_pct", "100%"),
        (1e-9, "down_pct", "1e-09%"),
        (0.99996, "availability", "0.99996"),
        (1 - 2**-53, "availability", "0.9999999999999999"),
        (12.34567, "n", "12.35"),
        (3, "ops_per_ms", "3/ms"),
    ],
)
def test_rounding_never_makes_a_number_all_or_nothing(value, name, text):
    assert shown(value, name) == text


def test_a_share_is_all_or_nothing_only_if_it_is():
    assert [share(part, 10**6) for part in (0, 1, 999_999, 10**6, 1_000_400)] == [
        "0%",
        "0.0001%",
        ">99.9%",
        "100%",
        "100.04%",
    ]


@pytest.mark.parametrize(
    ("verdict", "value", "text"),
    [("fail", 1234.5651, "1234.5651"), ("pass", 1234.5651, "1234.57"), ("pass", 12344.999, "12344.999")],
)
def test_a_check_does_not_round_what_it_read_to_its_limit(verdict, value, text):
    assert read_by(Check("c", "c", verdict, {"x": value})) == f"x = {text}"


def test_a_ratio_is_of_the_figures_in_its_row(tmp_path):
    cells = cells_of([57.1, 57, 120], "t_ms", build="a") + cells_of([67.8, 68, 58], "t_ms", build="b")
    cells += cells_of([57.09, 57, 120], "t_ms", build="c") + cells_of([0, 3, 30], "t_ms", build="d")
    files = reports(run_of(cells, report={"compare": {"axis": "build"}}), tmp_path)
    rows = [
        (row["Baseline"], row["Result"], row["Ratio (95% interval)"].split(" (")[0])
        for row in table_under(files["results.md"], "Comparison")
    ]
    assert rows == [
        ("73.1ms", "64.4ms", "0.881×"),
        ("73.1ms", "73.1ms", "0.9999×"),
        ("78ms", "11ms", "difference -67ms"),
    ]
    assert "<title>64.4ms</title>" in files["plots/repetitions-1.svg"]


def test_tables_show_infinity_bounds_and_too_few_numbers_for_what_they_are(tmp_path):
    samples = {"a": [1, INF, INF], "b": [Bound(20)] * 3, "c": [1, None, None], "d": [INF, -INF]}
    cells = [each for build, values in samples.items() for each in cells_of(values, build=build)]
    for name, report in (("alone", {}), ("compared", {"compare": {"axis": "build"}})):
        files = reports(run_of(cells, report=report), tmp_path / name)
        values = [row["t_s"] for row in table_under(files["results.md"], "Values")]
        assert values == ["∞ (1s-∞)", "≥20s", "**no data** (only 1 of 3: 1s)", "no data (-∞ to ∞)"]
        assert "nan" not in files["plots/repetitions-1.svg"]
    lines = list(csv.DictReader(files["results.csv"].splitlines()))
    assert (lines[1]["t_s"], lines[1]["bounds"], lines[3]["bounds"]) == ("inf", "", '{"t_s": "at_least"}')


@pytest.mark.parametrize(("limit", "text"), [("to", "≥20/s"), ("server", "20/s")])
def test_the_capacity_table_marks_a_bound(tmp_path, limit, text):
    files = reports(run_of([with_load(cell(), trials=[], max_rate=20, limited_by=limit)]), tmp_path)
    assert table_under(files["results.md"], "Capacity")[0]["Highest rate that held"] == text


def test_the_thresholds_table_says_what_nothing_reads_and_rounds_no_limit(tmp_path):
    thresholds = {
        "p99_ms": {"value": 50, "basis": "x", "read": False},
        "p50_ms": {"value": 12.345, "basis": "x", "read": True},
        "old_s": {"value": 0.5, "basis": "x"},
    }
    rows = table_under(reports(run_of([cell()], thresholds=thresholds), tmp_path)["results.md"], "Thresholds")
    assert [(row["Value"], row["Note"]) for row in rows] == [
        ("50ms", "**not enforced: no check reads it**"),
        ("12.3ms (12.345)", ""),
        ("500ms", ""),
    ]


def test_a_fault_is_one_row_and_one_mark(tmp_path):
    faults = [Fault("kill", "db, web", at_s, targets=["db", "web"]) for at_s in (1.0, 1.001)]
    effects = [
        vars(fault) | {"at_s": fault.at_s + 1e-4, "in_window": True, "outage_s": n} for n, fault in enumerate(faults, 1)
    ]
    only = with_load(cell(faults=faults), faults=effects)
    rows = table_under(reports(run_of([only]), tmp_path)["results.md"], "Faults")
    assert [(row["Target"], row["Outage"]) for row in rows] == [("db, web", "1s"), ("db, web", "2s")]
    assert [mark.at for mark in _marks(only, RunFolder(tmp_path))] == [1.0, 1.001]


@pytest.mark.parametrize("announced", [True, False])
def test_reports_share_the_step_summary(tmp_path, announced):
    file, log = tmp_path / "summary.md", "é" * 50 + "\n"
    body = "text\n\n" + f"<details><summary>log</summary>\n\n```text\n{log * 30}```\n\n</details>\n\n" * 300
    count = 12 if announced else 4
    for n in range(count):
        step_summary.append(file, f"# run {n}\n\n{body}", count - n - 1 if announced else 0)
    text = file.read_text()
    assert file.stat().st_size < 2**20
    assert text.count("<details>") == text.count("</details>")
    assert sum(token.type == "heading_open" for token in MarkdownIt().disable("inline").parse(text)) == count


def test_a_full_step_summary_is_left_as_it_is(tmp_path):
    file = tmp_path / "summary.md"
    file.write_bytes(b"x" * 1_040_000)
    with pytest.raises(BadInput, match="full"):
        step_summary.append(file, "# run\n" * 2000, 0)
    assert file.stat().st_size == 1_040_000
