from dataclasses import replace

import pytest

from runner.judging.cell import Outcome, Trouble, without_invalid_numbers
from runner.judging.verdict import Ending, ran_every_cell, status_of_all, verdict, was_checked, without_reports
from runner.results.records import Cell, Check, Ran, Results

FAILED, AGAIN = Trouble("failed", "a check"), Trouble("failed", "another check")
ALLOWED, DNF = Trouble("dnf", "allowed", allowed=True), Trouble("dnf", "slow")
ERROR, NO_START = Trouble("error", "died", "its log"), Trouble("error", "no start", at_setup=True)
INVALID, SIGNAL = Trouble("invalid", "a gate"), Trouble("interrupted", "a signal")


@pytest.mark.parametrize(
    ("troubles", "status", "reasons", "allowed", "at_setup"),
    [
        ([], "passed", [None], False, False),
        ([FAILED, AGAIN], "failed", ["a check"], False, False),
        ([ALLOWED], "dnf", ["allowed"], True, False),
        ([ALLOWED, FAILED], "dnf", ["a check", "allowed"], False, False),
        ([ALLOWED, DNF], "dnf", ["slow", "allowed"], False, False),
        ([FAILED, ERROR, DNF], "error", ["died", "slow", "a check"], False, False),
        ([NO_START, ERROR], "error", ["no start", "died"], False, True),
        ([FAILED, NO_START], "error", ["no start", "a check"], False, False),
        ([NO_START, INVALID], "invalid", ["no start", "a gate"], False, False),
        ([INVALID, SIGNAL], "interrupted", ["a gate", "a signal"], False, False),
    ],
)
def test_a_cells_status_and_reasons(troubles, status, reasons, allowed, at_setup):
    assert Outcome(troubles).fields() == {
        "aborted": False,
        "status": status,
        "reason": reasons[0],
        "reason_is_check": False,
        "later_errors": reasons[1:],
        "log_tail": "its log" if ERROR in troubles else "",
        "dnf_allowed": allowed,
        "setup_failed": at_setup,
    }


@pytest.mark.parametrize(
    ("check", "status", "reason"),
    [
        (Check("a", "x", "fail"), "failed", "the check `a` failed"),
        (Check("a", "x", "gap_closed"), "failed", "the check `a` holds, so its known gap is closed"),
        (Check("a", "x", "no_data", gate=True), "invalid", "the gate `a` had no data"),
    ],
)
def test_what_a_failed_check_does_to_its_cell(check, status, reason):
    found = Outcome([Trouble.of_check(check)]).fields()
    assert (found["status"], found["reason"], found["reason_is_check"]) == (status, reason, True)
    assert not Outcome([ERROR, Trouble.of_check(check)]).fields()["reason_is_check"]


GOOD = Cell("1", status="passed", reason=None)
BAD, WORSE = Cell("2", status="failed", reason="a check"), Cell("3", status="error", reason="died")
EXCUSED = Cell("4", status="dnf", reason="slow", dnf_allowed=True)
UNSTARTED = Cell("5", status="error", reason="no start", setup_failed=True)
BROKEN_OFF = Cell("6")
TEARDOWN = replace(BAD, key="teardown")


def run_of(*cells, planned=None, **more):
    return Results(cells=list(cells), planned=[{"repetitions": 1}] * (planned or len(cells)), **more)


@pytest.mark.parametrize(
    ("results", "status", "reason", "cause"),
    [
        (run_of(GOOD), "passed", None, None),
        (run_of(GOOD, EXCUSED, teardown=GOOD, checks=[Check("c", "c", "known_gap")]), "passed", None, None),
        (run_of(BAD), "failed", "a check", "cell"),
        (run_of(replace(BAD, reason=None)), "failed", "failed", "cell"),
        (run_of(GOOD, BAD), "failed", "1 of 2 cells did not pass, the first because a check", "cell"),
        (run_of(GOOD, BAD, WORSE), "failed", "2 of 3 cells did not pass, the first because a check", "cell"),
        (run_of(UNSTARTED), "setup_failed", "no start", "cell"),
        (run_of(UNSTARTED, GOOD), "failed", "1 of 2 cells did not pass, the first because no start", "cell"),
        (run_of(GOOD, teardown=TEARDOWN), "failed", "teardown failed: a check", "teardown"),
        (run_of(GOOD, checks=[Check("c", "c", "no_data")]), "failed", "the check `c` did not pass", "check"),
        (run_of(GOOD, planned=2), "failed", "not every cell was run", "incomplete"),
        (run_of(), "failed", "not every cell was run", "incomplete"),
        (run_of(GOOD, earlier=[replace(BAD, key="setup"), BROKEN_OFF, EXCUSED, GOOD]), "passed", None, None),
        (
            run_of(GOOD, earlier=[GOOD, TEARDOWN]),
            "failed",
            "before the run was resumed, teardown failed: a check",
            "earlier",
        ),
        (
            run_of(GOOD, earlier=[replace(BROKEN_OFF, first_failure="errors")]),
            "failed",
            "before the run was resumed, 6 failed: errors",
            "earlier",
        ),
    ],
)
def test_a_runs_verdict(results, status, reason, cause):
    assert verdict(results, Ending()) == (status, reason, cause)


def test_the_way_in_which_a_run_ended_counts_in_this_order():
    ending = Ending("SIGINT", "no room", "other builds", "no setup", "a bug")
    for field, expected in [
        ("signal", ("interrupted", "interrupted by SIGINT", "signal")),
        ("unwritten", ("failed", "no room", "journal")),
        ("refusal", ("interrupted", "other builds", "builds")),
        ("setup_failure", ("setup_failed", "no setup", "setup")),
        ("internal_error", ("failed", "a bug", "runner")),
    ]:
        assert verdict(run_of(GOOD), ending) == expected
        ending = replace(ending, **{field: None})


def test_a_cell_that_was_broken_off_has_not_been_run():
    assert ran_every_cell(run_of(GOOD, BAD))
    assert not ran_every_cell(run_of(GOOD, BROKEN_OFF))


def test_a_run_without_its_reports_does_not_pass():
    assert without_reports(Results(status="passed"), "no room") == ("failed", "no room", "reports")
    broken_off = Results(status="interrupted", reason="a signal")
    assert without_reports(broken_off, "no room") == ("interrupted", "a signal; no room", "reports")


def test_a_run_was_checked_if_one_check_was_not_skipped():
    skipped, ran = Check("a", "a", "skipped"), Check("b", "b", "known_gap")
    assert not was_checked(run_of(GOOD))
    assert not was_checked(run_of(replace(GOOD, checks=[skipped]), checks=[skipped]))
    assert was_checked(run_of(GOOD, replace(GOOD, checks=[skipped, ran])))
    assert was_checked(run_of(GOOD, checks=[ran]))


@pytest.mark.parametrize(
    ("statuses", "together"),
    [
        (["passed", "passed"], "passed"),
        (["passed", "failed"], "failed"),
        (["passed", "interrupted"], "failed"),
        (["passed", "setup_failed"], "failed"),
        (["setup_failed", "setup_failed"], "setup_failed"),
    ],
)
def test_the_verdict_of_several_runs(statuses, together):
    assert status_of_all(statuses, interrupted=False) == together
    assert status_of_all(statuses, interrupted=True) == "interrupted"


def test_of_an_invalid_cell_only_what_its_failed_gate_read_is_kept():
    checks = [
        Check("a", "a", "fail", {"a": 1}),
        Check("b", "b", "pass", {"b": 2}, gate=True),
        Check("c", "c", "fail", {"c": 3}, gate=True),
    ]
    measured = replace(GOOD, checks=checks, values={"n": 4}, steps={"load": {"status": "ok"}}, elapsed_s=5)
    valid, invalid = without_invalid_numbers(run_of(measured, replace(measured, status="invalid"))).cells
    assert valid == measured
    assert (invalid.values, invalid.steps, invalid.elapsed_s) == ({}, {}, None)
    assert [check.observed for check in invalid.checks] == [{}, {}, {"c": 3}]


def test_an_invalid_cell_keeps_its_place_and_its_reasons_but_not_the_times_of_its_steps():
    kept = Cell("n-2", {"n": 1}, 2, "invalid", "a gate", reason_is_check=True, log_tail="oops", later_errors=["more"])
    timed = replace(kept, history=[Ran("nap", "sleep", "sleep 1s", "ok", 1, 2)], values={"n": 4})
    (shown,) = without_invalid_numbers(run_of(timed)).cells
    assert shown == replace(kept, history=[Ran("nap", "sleep", "sleep 1s", "ok")])
