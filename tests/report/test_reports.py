import csv
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from runner.judging.compare import Comparison
from runner.results.records import Check, Fault
from tests.report.runs import cell, reports, run_of, series, table_under, with_load
from tests.support import ROOT, need

STORED = Path(__file__).with_name("format-1")
NASTY = "=cmd|<script>alert(1)</script> *b* [l](x) `c`\x1b]0;t\x07 & é"


def test_a_row_is_the_median_with_its_range_and_says_how_many_gave_a_number(tmp_path):
    cells = series("push_s", [1, 2, 90], build="a") + series("push_s", [0.0003] * 2, build="b")
    cells += [cell({"push_s": 777}, 3, "invalid", {"build": "b"}, reason="corrupt")]
    cells += [cell({"push_s": 555}, 1, "dnf", {"build": "c"}, reason="too slow", dnf_values=["push_s"])]
    files = reports(run_of(cells), tmp_path)
    shown = [row["push_s"] for row in table_under(files["results.md"], "Values")]
    assert shown[0] == "2s (1s-1m30s)"
    assert shown[1].startswith("0.3ms") and "2 of 3" in shown[1]
    assert "DNF" in shown[2] and "9m15s" not in shown[2]
    assert "9m15s" in files["results.md"]
    assert not [name for name, text in files.items() if ">777" in text or ",777" in text or "12m57s" in text]


def test_the_share_of_errors_stands_beside_the_percentiles(tmp_path):
    (row,) = table_under(reports(run_of([with_load(cell(), errors=333)]), tmp_path)["results.md"], "Loads")
    assert ("33.3%" in row["Errors"], row["p50"]) == (True, "0.3ms")


def test_many_faults_are_folded_away_only_if_no_load_met_one(tmp_path):
    restarts = [Fault("restart", "daemon", float(at_s)) for at_s in range(1, 14)]
    alone = reports(run_of([cell(faults=restarts)]), tmp_path / "alone")["results.md"]
    assert "## Faults\n\n<details><summary>13 rows" in alone
    effect = {"kind": "restart", "target": "daemon", "at_s": 1.0, "in_window": True, "errors": 1, "outage_s": 0.5}
    met = reports(run_of([with_load(cell(faults=restarts), faults=[effect])]), tmp_path / "met")["results.md"]
    assert "## Faults\n\n| At |" in met


@pytest.mark.parametrize(("verdict", "word"), [("pass", "pass"), ("fail", "FAIL")])
def test_a_check_skipped_in_some_cells_shows_what_it_read_in_the_others(tmp_path, verdict, word):
    checks = [
        Check("kept", "lost == 0", "skipped", reason="not asked"),
        Check("kept", "lost == 0", verdict, {"lost": 7}),
    ]
    cells = [cell(None, 1, "passed", {"mode": mode}, checks=[check]) for mode, check in zip("ab", checks, strict=True)]
    ran, skipped = table_under(reports(run_of(cells), tmp_path)["results.md"], "Checks")
    assert word in ran["Verdict"] and "1 of 2" in ran["Verdict"]
    assert "lost = 7" in ran["Values read"] and "mode=b" in ran["Values read"]
    assert "skipped" in skipped["Verdict"] and skipped["Values read"] == "not asked"


def test_junit_has_a_case_for_each_check_and_known_gaps_are_skips(tmp_path):
    verdicts = {"pass": None, "fail": "failure", "no_data": "failure", "gap_closed": "failure"}
    verdicts |= {"known_gap": "skipped", "skipped": "skipped"}
    checks = [Check(name, "x", name, known_gap="why" if "gap" in name else None) for name in verdicts]
    root = ElementTree.fromstring(reports(run_of([cell(status="failed", checks=checks)]), tmp_path)["junit.xml"])
    cases = {case.get("name"): [c.tag for c in case if c.tag != "system-out"] for case in root.iter("testcase")}
    assert {name: cases[name] for name in verdicts} == {name: [tag] if tag else [] for name, tag in verdicts.items()}
    suite = next(root.iter("testsuite"))
    assert (int(suite.get("tests")), suite.get("failures"), suite.get("skipped")) == (7, "4", "2")


def test_a_cell_that_ended_in_an_error_fails_junit_although_no_check_did(tmp_path):
    root = ElementTree.fromstring(reports(run_of([cell(status="error", reason="boom")]), tmp_path)["junit.xml"])
    assert [*root.iter("error"), *root.iter("failure")]


def test_users_text_stays_text_in_every_format(tmp_path):
    checks = [Check(NASTY, NASTY, "fail", {NASTY: NASTY})]
    only = cell({NASTY: NASTY}, 1, "failed", {"axis": NASTY}, reason=NASTY, checks=checks, log_tail=f"```\n{NASTY}")
    results = run_of([with_load(only, NASTY)], scenario=NASTY, description=NASTY, report={"notes": [NASTY]})
    files = reports(results, tmp_path)
    rendered = MarkdownIt().enable("table").render(files["results.md"])
    for page in (rendered, files["report.html"]):
        assert "&lt;script&gt;" in page
        assert not [mark for mark in ("<script>alert", "<em>b", 'href="x"') if mark in page]
    assert any("<script>" in case.get("name") for case in ElementTree.fromstring(files["junit.xml"]).iter("testcase"))
    assert not [field for row in csv.reader(files["results.csv"].splitlines()) for field in row if field[:1] == "="]
    assert not [name for name, text in files.items() if "\x1b" in text]


def test_a_template_extends_the_bundled_one_by_block(cli):
    cli.write("mine.md.j2", '{% extends "results.md.j2" %}{% block notes %}n is {{ rows[0].medians.n }}{% endblock %}')
    outcome = cli.run("steps: [record: {n: 4}]\nreport: {template: mine.md.j2}")
    (cli.folder / "mine.md.j2").unlink()
    cli("report", outcome.folder, code=0)
    assert "n is 4" in outcome.markdown and "## Conditions" in outcome.markdown
    assert (
        "bad.md.j2:2"
        in cli("report", outcome.folder, "--template", cli.write("bad.md.j2", "a\n{{ x }}"), code=2).stderr
    )


@pytest.fixture
def stored(cli):
    """A run folder of format 1, as a release wrote it, reported again by this version."""
    folder = shutil.copytree(STORED, cli.folder / "run")
    cli("report", folder, code=0)
    return folder


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    return len(whole) == len(part) and all(map(contains, whole, part)) if isinstance(part, list) else whole == part


def test_a_run_folder_of_format_1_opens_whole(stored):
    assert contains(
        json.loads((stored / "results.json").read_text()), json.loads((STORED / "results.json").read_text())
    )
    markdown = (stored / "results.md").read_text()
    for heading in ("What failed", "Loads", "Faults", "Comparison", "Known gaps", "Over time", "Percentiles"):
        assert f"# {heading}" in markdown
    assert all(ElementTree.parse(plot).getroot().tag.endswith("svg") for plot in (stored / "plots").iterdir())


def test_results_json_fits_its_schema_and_the_schema_describes_all_of_it(stored):
    results = json.loads((stored / "results.json").read_text())
    schema = json.loads((ROOT / "schemas/results.schema.json").read_text())
    jsonschema.validate(results, schema)
    first, definitions = results["cells"][0], schema["$defs"]
    assert results.keys() == schema["properties"].keys()
    comparison = vars(Comparison(**results["comparisons"][0]))
    for record, name in ((first, "cell"), (first["checks"][0], "check"), (comparison, "comparison")):
        assert record.keys() == definitions[name]["properties"].keys()


def test_the_page_draws_in_a_browser_from_one_file(stored, tmp_path):
    need("chromium")
    probe = "<script>document.title = JSON.stringify([[...document.querySelectorAll('svg')].filter(s => s.clientHeight > 50).length, document.documentElement.scrollWidth <= innerWidth, document.querySelectorAll('[src], link[href]:not([href^=data])').length])</script>"  # noqa: E501
    page = tmp_path / "alone.html"
    page.write_text((stored / "report.html").read_text() + probe)
    quiet = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile", *quiet, "--dump-dom"]
    dom = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, check=True).stdout
    assert f"<title>[{len(list((stored / 'plots').iterdir()))},true,0]</title>" in dom
    assert "kill web" in dom
