"""Only a parsed expression reads a name, and a value keeps the marks of what was read for it."""

import json

import pytest

from tests.engine.in_process import run

NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
REQUEST = {"id": "r", "request": {"http": "${{ params.url }}"}}


@pytest.mark.parametrize(
    ("steps", "passed"),
    [
        ([REQUEST, {"shell": "true # r.status_code"}], False),
        ([REQUEST, {"assert": "'r.status_code' != ''"}], False),
        ([REQUEST, {"assert": {"that": "true", "name": "${{ r.status_code }}"}}], False),
        ([REQUEST, {"assert": "r['status_code'] == 404"}], True),
        ([REQUEST, {"call": "other"}], False),
        ([{"id": "c", "call": "get"}, {"assert": "c.r.status_code == 404"}], True),
        (
            [
                {"id": "l", "for_each": {"in": [1], "steps": [REQUEST]}},
                {"assert": "l.items | map(attribute='r.status_code') | list == [404]"},
            ],
            True,
        ),
    ],
)
def test_an_error_status_passes_only_if_an_expression_reads_it(tmp_path, serve, steps, passed):
    routines = {"get": [dict(REQUEST)], "other": [dict(REQUEST), {"assert": "r.status_code == 404"}]}
    scenario = {"params": {"url": serve(NOT_FOUND).url}, "routines": routines, "steps": steps}
    assert run(tmp_path, scenario).passed is passed


THRESHOLDS = """
    include: shared.yaml
    description: under ${{ thresholds.told }}
    thresholds:
      base: {value: 1, basis: b}
      checked: {value: "${{ thresholds.base * 2 }}", basis: b}
      medians: {value: 1, basis: b}
      told: {value: 1, basis: b}
      commented: {value: 1, basis: b}
    routines: {never_called: [assert: thresholds.commented > 0]}
    steps:
      - shell: "true # thresholds.commented"
      - assert: thresholds.checked == 2
      - record: {n: 1}
    report: {assert: row.n <= thresholds.medians}
"""


def test_a_threshold_that_nothing_reads_is_called_out(cli):
    cli.write("shared.yaml", "thresholds: {offered: {value: 1, basis: b}}")
    outcome = cli.run(THRESHOLDS)
    unread = [name for name, each in outcome.results["thresholds"].items() if not each["read"]]
    assert unread == ["offered", "told", "commented"]
    assert "not enforced" in outcome.markdown
    dry = cli("run", "scenario.yaml", "--dry-run", code=0)
    for said in (json.dumps(outcome.results["warnings"]), cli("validate", "scenario.yaml", code=0).stderr, dry.stderr):
        assert said.count("nothing reads the threshold") == 2
        assert "'told'" in said
        assert "'commented'" in said


def test_only_what_comes_from_a_dnf_is_kept_out_of_medians(tmp_path):
    results = run(
        tmp_path,
        """
        routines:
          both:
            - {id: quick, sleep: 0s}
            - {id: slow, sleep: 1m, timeout: 50ms, allow_dnf: true}
        steps:
          - id: l
            for_each: {in: [1, 2], steps: [{id: c, call: both}]}
          - always: true
            let: {c: "l.items[0].c", name: "'slow'", box: {t: "${{ l.items[0].c.slow.elapsed_s }}", n: 1}}
          - always: true
            record:
              quick: c.quick.elapsed_s
              beside: box.n
              slow: c.slow.elapsed_s
              by_name: c[name].elapsed_s
              boxed: box.t
              again: values.slow * 2
              passes: l.items | length
              mapped: l.items | map(attribute='c.quick.elapsed_s') | sum
          - {always: true, if: c.slow.status == 'dnf', record: {penalty: 60}}
        """,
    )
    assert results.passed
    assert results.cells[0].dnf_values == ["slow", "by_name", "boxed", "again", "passes", "mapped", "penalty"]


def test_a_threshold_that_is_only_kept_is_not_enforced(cli):
    enforced = ["chained", "called", "looped", "recorded", "maybe"]
    idle = ["unused", "shown", "replaced", "namesake", "tabled"]
    thresholds = {name: {"value": 1, "basis": "b"} for name in enforced + idle}
    steps = [
        {"let": {"a": "thresholds.chained", "unused": "thresholds.unused", "b": "thresholds.replaced"}},
        {"let": {"b": "a + 1", "shown": "thresholds.shown", "m": "thresholds.maybe"}},
        {"if": "b > 5", "let": {"m": 1}},
        {"id": "c", "call": "limits"},
        {"id": "l", "for_each": {"in": [1], "steps": [{"let": {"each": "thresholds.looped"}}]}},
        {"table": {"name": "t", "columns": {"limit": "thresholds.tabled", "shown": "shown"}}},
        {"record": {"shown": "shown", "margin": "thresholds.recorded"}},
        {"assert": ["b + m > c.limit", "l.items | map(attribute='each') | max == 1"]},
    ]
    routines = {"limits": [{"let": {"limit": "thresholds.called", "b": "thresholds.namesake"}}]}
    scenario = {"thresholds": thresholds, "routines": routines, "steps": steps, "report": {"assert": "row.margin > 0"}}
    cli.write("kept.yaml", json.dumps(scenario))
    found = cli.run("kept.yaml").results["thresholds"]
    assert [name for name, each in found.items() if not each["read"]] == idle
