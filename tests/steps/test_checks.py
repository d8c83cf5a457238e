"""What a check's `show` adds to the reports."""

import json
from xml.etree import ElementTree


def test_shown_values_follow_those_read_and_elapsed_s_is_the_junit_time(cli):
    outcome = cli.run(
        """
        params: {token: {default: hunter2-hunter2, secret: true}}
        steps:
          - {id: test, run: {command: [echo, '{"failures": 1, "time": 1.25, "said": "too slow"}'], parse: json}}
          - assert:
              - name: timed
                that: test.value.failures == 0
                show: {elapsed_s: test.value.time, said: test.value.said, absent: test.value.other, empty: none}
              - {name: untimed, that: true, show: {elapsed_s: test.value.said, size: params.token | length}}
              - {name: negative, that: true, show: {elapsed_s: -1}}
        """,
        code=1,
    )
    timed, untimed, _ = outcome.cell["checks"]
    assert timed["observed"] == {"test.value.failures": 1, "elapsed_s": 1.25, "said": "too slow"}
    assert (untimed["verdict"], untimed["observed"]["size"]) == ("pass", "***")
    assert 'said = "too slow"' in outcome.stdout
    cases = ElementTree.parse(outcome.folder / "junit.xml").iter("testcase")
    assert [case.get("time") for case in cases] == ["1.250", "0.000", "0.000"]


def test_a_mistake_under_show_is_an_error_like_any_other(cli):
    assert "unknown name 'typo'" in cli.refused("steps:\n  - assert: {that: true, show: {a: typo}}")
    cell = cli.run("steps:\n  - assert: {that: true, show: {a: cell.dir | int}}", code=1).cell
    assert (cell["status"], cell["checks"][0]["verdict"]) == ("error", "fail")


def test_a_threshold_that_is_only_shown_is_not_enforced(cli):
    outcome = cli.run("""
        thresholds: {limit_s: {value: 1, basis: provisional}}
        steps:
          - assert: {that: true, show: {limit_s: thresholds.limit_s}}
        """)
    assert "limit_s" in json.dumps(outcome.results["warnings"])


def test_a_check_on_medians_takes_no_show(cli):
    said = cli.refused("steps: [record: {a: 1}]\nreport: {assert: {that: row.a == 1, show: {a: row.a}}}")
    assert "`show` is for the checks of steps" in said


def test_what_is_shown_does_not_replace_what_the_check_read(cli):
    cell = cli.run("steps: [{let: {n: 5}}, {assert: {that: n == 0, show: {n: n - 5}}}]\n", code=1).cell
    assert cell["checks"][0]["observed"] == {"n": 5, "n (shown)": 0}
