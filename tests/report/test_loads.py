"""What a report says of a load's figures."""

import json
from html import unescape
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from runner.results.records import Fault
from tests.report.runs import cell, reports, run_of, table_under, with_load, with_step

SVG = "{http://www.w3.org/2000/svg}"


def part(ops=100, p95=5.0, kinds=None, **more):
    errors = sum((kinds or {}).values())
    latency = {"p50": 1.0, "p95": p95, "p99": 2 * p95, "max": 3 * p95}
    figures = {"ops": ops, "ok": ops - errors, "errors": errors, "error_kinds": kinds or {}, "ops_per_s": ops / 10}
    return figures | {"latency_ms": latency if ops > errors else dict.fromkeys(latency)} | more


def seconds(*oks, offered=None):
    latency = {"p50_ms": 1.0, "p99_ms": 2.0, "max_ms": 3.0}
    return [{"t_s": n, "span_s": 1, "ok": ok, "errors": 0, "offered": offered, **latency} for n, ok in enumerate(oks)]


def of_load(folder, **result):
    return reports(run_of([with_load(cell(), **result)]), folder)


def texts(svg, tag="text"):
    return [element.text for element in ElementTree.fromstring(svg).iter(SVG + tag)]


def test_a_name_has_its_totals_and_the_median_of_its_p95(tmp_path):
    cells = [
        with_load(cell(None, n), by_name={"read": part(p95=p95, kinds={"timeout": n}), "never": part(0)})
        for n, p95 in enumerate([4.0, 90.0, 6.0], 1)
    ]
    files = reports(run_of(cells), tmp_path)
    read, never = table_under(files["results.md"], "By name")
    assert (read["Operations"], read["Errors"], read["p95"]) == ("300", "**6** (2%)", "6ms (4ms-90ms)")
    assert (never["Name"], never["Operations"], never["p95"]) == ("never", "0", "")
    assert "6ms (4ms-90ms)" in files["stdout"]


def test_the_loads_table_has_p95_unless_the_run_did_not_store_it(tmp_path):
    (new,) = table_under(of_load(tmp_path / "new", latency_ms=part()["latency_ms"])["results.md"], "Loads")
    (old,) = table_under(of_load(tmp_path / "old")["results.md"], "Loads")
    assert (new["p95"], "p95" in old) == ("5ms", False)


def test_stages_have_a_table_and_are_marked_beside_the_offered_rate(tmp_path):
    stages = {
        "ramp": part(rate={"from": 0, "to": 200}, start_s=0, end_s=1, offered_per_s=100.0),
        "hold": part(p95=7.0, rate={"from": 200, "to": 200}, start_s=1, end_s=3, offered_per_s=200.0),
        "spike": part(0, rate={"from": 900, "to": 900}, start_s=3, end_s=3, offered_per_s=None),
    }
    files = of_load(tmp_path, by_stage=stages, timeline=seconds(90, 150, 140, offered=200), window={"end_s": 3})
    rows = table_under(files["results.md"], "By stage")
    assert [[row[key] for key in ("Stage", "Shape", "Ran for", "Offered", "p95")] for row in rows] == [
        ["ramp", "0 to 200/s", "1s", "100/s", "5ms"],
        ["hold", "200/s", "2s", "200/s", "7ms"],
        ["spike", "900/s", "**not reached**", "", ""],
    ]
    plot = files["plots/timeline-1.svg"]
    assert {"ramp", "hold", "offered"} <= set(texts(plot)) and "spike" not in plot
    assert {"offered: at most 200/s", "successes: at most 150/s"} <= set(texts(plot, "title"))


def test_a_last_row_that_reaches_into_the_drain_does_not_thin_the_offered_rate(tmp_path):
    first, last = seconds(9, 9, offered=10)
    files = of_load(tmp_path, timeline=[first, last | {"span_s": 1.4, "offered": 30}], window={"end_s": 2})
    assert "offered: at most 30/s" in texts(files["plots/timeline-1.svg"], "title")


def test_a_closed_loop_has_no_offered_rate(tmp_path):
    stages = {"few": part(concurrency={"from": 1, "to": 8}, start_s=0, end_s=2, offered_per_s=None)}
    files = of_load(tmp_path, by_stage=stages, timeline=seconds(5, 6))
    (row,) = table_under(files["results.md"], "By stage")
    assert (row["Shape"], "Offered" in row) == ("1 to 8 workers", False)
    assert "offered" not in files["plots/timeline-1.svg"]


def test_statuses_are_shares_of_the_replies(tmp_path):
    rows = table_under(of_load(tmp_path, by_status={"503": 500, "200": 1500})["results.md"], "By status")
    assert [(row["Status"], row["Replies"]) for row in rows] == [("200", "1,500 (75%)"), ("503", "500 (25%)")]


def test_a_measure_is_shown_in_the_unit_of_its_name(tmp_path):
    summary = {"count": 9, "min": 1, "mean": 2, "p50": 2, "p95": 2048, "p99": 4096, "max": 4096}
    (row,) = table_under(of_load(tmp_path, measures={"page_bytes": summary})["results.md"], "Measures")
    assert (row["Count"], row["p95"]) == ("9", "2.00 KiB")


def test_an_error_has_its_names_and_an_example_that_stays_text(tmp_path):
    example = "<img src=x> | `a` ![i](http://x/) @team \x1b[2J\n# no"
    by_name = {"fine": part(), "seldom": part(kinds={"expect": 1}), "often": part(kinds={"expect": 2})}
    files = of_load(tmp_path, errors=3, error_kinds={"expect": 3}, error_examples={"expect": example}, by_name=by_name)
    assert table_under(files["results.md"], "Errors")[0]["In"] == "often, seldom"
    rendered = MarkdownIt().enable("table").render(files["results.md"])
    for page in (rendered, files["report.html"]):
        assert "<code><img src=x> | `a` ![i](http://x/) @team \\x1b[2J" in unescape(page)
        assert "<img src=x>" not in page
    assert "@team \\x1b[2J # no" in files["stdout"]


def test_names_are_plotted_slowest_first_and_the_caption_counts_those_left_out(tmp_path):
    by_name = {f"n{n}": part(p95=n + 2.0) for n in range(70)} | {"dead": part(kinds={"timeout": 100})}
    files = of_load(tmp_path, by_name=by_name)
    assert [text for text in texts(files["plots/names-1.svg"]) if text in by_name] == [
        f"n{n}" for n in range(69, 9, -1)
    ]
    assert "n69: p95 71ms" in texts(files["plots/names-1.svg"], "title")
    assert "The slowest 60 of 70 names." in files["results.md"] and "not drawn: 1." in files["results.md"]


def test_a_mapping_that_was_too_large_for_results_json_is_read_from_its_file(tmp_path):
    (tmp_path / "names.json").write_text(json.dumps({"read": part()}))
    stored = of_load(tmp_path, by_name={"file": "names.json", "bytes": 20000})
    assert [row["Name"] for row in table_under(stored["results.md"], "By name")] == ["read"]
    alike = of_load(tmp_path / "alike", by_name={"file": part(), "bytes": part()})
    assert [row["Name"] for row in table_under(alike["results.md"], "By name")] == ["file", "bytes"]


def test_what_has_nothing_to_say_is_left_out(tmp_path):
    empty = {"by_stage": {}, "by_status": {}, "measures": {}, "error_kinds": {}, "by_name": {}}
    files = of_load(tmp_path, ops=1, timeline=seconds(1), percentiles=[{"percentile": 100, "ms": 1.0}], **empty)
    headings = [line for line in files["results.md"].splitlines() if line.startswith("##")]
    assert headings == ["## Loads", "## Conditions"]


@pytest.mark.parametrize(("readings", "drawn"), [([3, 3, 3], False), ([3, 4, 3], True), ([3, None, 3], True)])
def test_a_series_that_never_changed_is_a_line_of_the_caption(tmp_path, readings, drawn):
    samples = [{"t_s": n, "value": {"queued": value}} for n, value in enumerate(readings)]
    only = with_step(with_load(cell(), timeline=seconds(5, 6)), "stats", "scrape", samples=samples)
    files = reports(run_of([only]), tmp_path)
    assert ("stats: queued" in texts(files["plots/timeline-1.svg"])) == drawn
    assert ("stats: queued = 3" in files["results.md"]) != drawn


def test_a_fault_that_two_loads_met_is_listed_once(tmp_path):
    effect = {"kind": "kill", "target": "web", "at_s": 1.0, "in_window": True, "outage_s": 0.5}
    only = cell(faults=[Fault("kill", "web", 1.0)])
    for name, errors in (("reads", 1), ("writes", 2)):
        with_load(only, name, faults=[effect | {"errors": errors}])
    rows = table_under(reports(run_of([only]), tmp_path)["results.md"], "Faults")
    assert [(row["Event"], row["Load"], row["Errors"]) for row in rows] == [("kill", "reads", "1"), ("", "writes", "2")]


def test_an_audit_shows_its_corrupt_records(tmp_path):
    only = with_step(cell(), "found", "audit", acked=9, lost=0, corrupt=2)
    (row,) = table_under(reports(run_of([only]), tmp_path)["results.md"], "Audits")
    assert (row["Lost"], row["Corrupt"]) == ("0", "**2**")


def test_an_audits_explanation_comes_after_the_counts_of_every_model(tmp_path):
    only = with_step(cell(), "reads", "audit", model="register", valid=None, reason="out of time", ops=4)
    with_step(only, "adds", "audit", model="set", valid=True, acked=9)
    first, _ = table_under(reports(run_of([only]), tmp_path)["results.md"], "Audits")
    assert list(first) == ["Audit", "Model", "Valid", "Operations", "Acked", "Why not"]
