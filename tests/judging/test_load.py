"""A load's verdict and a search's, from results that are built by hand."""

import pytest

from runner.expr import bare
from runner.expr.bounds import Side, side_of
from runner.judging import load as judging
from runner.judging.load import Allowed, TrialRule
from runner.load.control.search import Bracket

STRICT, ERRORS, SATURATED = Allowed(), Allowed(errors=True), Allowed(saturated=True)


def measured(ok=100, kinds=None, *, p99=10, service=(4, 8), late=0.1, saturated=False, limited=False, **keys):
    kinds = kinds or {}
    errors = sum(kinds.values())
    return {
        "ops": ok + errors,
        "ok": ok,
        "errors": errors,
        "error_kinds": kinds,
        "error_examples": {"reset": "by the peer"},
        "duration_s": 2.0004,
        "ops_per_s": 1e9,
        "latency_ms": {"p99": p99},
        "ok_latency_ms": {"p99": 7},
        "service_time_ms": {"p50": service[0], "p99": service[1]},
        "generator": {
            "saturated": saturated,
            "cpu_share": 0.953,
            "lateness_ms": {"p99": late},
            "concurrency_limited": limited,
        },
        "window": {"start_s": 3.0, "end_s": 5.0},
        "hlog": "load.hlog",
        "histograms": "load.histograms.jsonl",
        **keys,
    }


def unread(key):
    return False


def search(system, lowest=100, highest=1000, trials_at_most=99):
    """The trials of a search in which `system(rate)` is each result."""
    bracket, rule, trials = Bracket(lowest, highest, 0.05), TrialRule(bare("latency_ms.p99 < 20"), STRICT), []
    while (rate := bracket.next()) is not None and len(trials) < trials_at_most:
        trials.append(rule.judge(rate, system(rate), {}, trials))
        bracket.note(rate, trials[-1]["held"])
    return trials


def above(capacity, **strained):
    return lambda rate: measured(**{"p99": 100, **strained}) if rate > capacity else measured()


def test_only_a_saturated_open_loop_is_invalid():
    busy = measured(saturated=True)
    assert judging.why_invalid(busy, ERRORS, open_loop=True) == (
        "a generator used 95.3% of a core, so the latencies are partly its own: "
        "raise `processes`, lower `rate`, or set `allow_saturated: true`"
    )
    assert judging.why_invalid(busy, STRICT, open_loop=False) is None
    assert judging.why_invalid(busy, SATURATED, open_loop=True) is None
    assert judging.why_invalid(measured(), STRICT, open_loop=True) is None


def test_errors_fail_a_load_unless_they_are_allowed():
    result = measured(1000, {"reset": 2000, "timeout": 1})
    assert judging.why_failed(result, SATURATED, unread, pushed=False) == (
        "2,001 of 3,001 operations failed (2,000 reset, 1 timeout): by the peer; "
        "if that is expected, set `allow_errors: true`"
    )
    assert judging.why_failed(result, ERRORS, unread, pushed=False) is None
    assert judging.why_failed(measured(), STRICT, unread, pushed=False) is None


def test_only_the_five_most_frequent_kinds_are_named():
    reason = judging.why_failed(measured(0, dict.fromkeys("abcdef", 1)), STRICT, unread, pushed=False)
    assert reason.startswith("6 of 6 operations failed (1 a, 1 b, 1 c, 1 d, 1 e); ")


NOTHING_BEGAN = (
    "no operation began in its window of 2 s, so nothing was measured: let it run for longer than an operation takes"
)
NOTHING_ARRIVED = (
    "nothing arrived in its window, so nothing was measured; "
    "if that is expected, give the load an `id` and assert that its `records` is 0"
)


@pytest.mark.parametrize(
    ("pushed", "read", "reason"),
    [(True, "records", None), (True, "errors", NOTHING_ARRIVED), (False, "ops", NOTHING_BEGAN)],
)
def test_only_a_subscriber_whose_count_is_read_may_get_nothing(pushed, read, reason):
    assert judging.why_failed(measured(0), ERRORS, read.__eq__, pushed=pushed) == reason


def test_a_cancelled_load_is_not_blamed_for_what_was_cut_off():
    cut_off = {"abandoned": 5, "unsent": 4}
    assert judging.why_cancelled_load_failed(measured(1, cut_off), STRICT) is None
    failing = measured(1, cut_off | {"reset": 2})
    assert judging.why_cancelled_load_failed(failing, STRICT).startswith("2 of 12 operations failed (2 reset): by")
    assert judging.why_cancelled_load_failed(failing, ERRORS) is None


@pytest.mark.parametrize(
    ("condition", "ok", "earlier", "fails"),
    [("ops > 0", 1, [], True), ("ops > 0", 1, [{}], False), ("errors < 9", 1, [], False), ("errors < 9", 0, [], True)],
)
def test_a_cancelled_search_fails_only_if_its_lowest_rate_could_not_hold(condition, ok, earlier, fails):
    reason = TrialRule(bare(condition), STRICT).why_cancelled_search_failed(measured(ok, {"reset": 1}), earlier)
    assert bool(reason) == fails


@pytest.mark.parametrize(
    ("condition", "result", "allowed", "reason"),
    [
        ("latency_ms.p99 < limit and rate == 50", measured(), STRICT, None),
        ("latency_ms.p99 < 5", measured(9, {"reset": 1}), STRICT, "the condition was false"),
        ("latency_ms.p99 < 5", measured(saturated=True), STRICT, "a generator was saturated"),
        ("ops > 0", measured(saturated=True), SATURATED, None),
        ("ops > 0", measured(9, {"reset": 1000}), STRICT, "1,000 operations failed"),
        ("ops > 0", measured(9, {"reset": 1}), ERRORS, None),
        ("errors < 2", measured(9, {"reset": 1}), STRICT, None),
        ("errors < 2", measured(0, {"reset": 1}), STRICT, "no operation succeeded"),
    ],
)
def test_why_a_trial_does_not_hold(condition, result, allowed, reason):
    trial = TrialRule(bare(condition), allowed).judge(50, result, {"limit": 20, "ops": 0}, [])
    assert (trial["held"], trial["reason"]) == (reason is None, reason)


def test_a_condition_with_no_data_does_not_hold():
    (trial,) = search(lambda rate: measured(p99=None))
    assert trial["reason"].startswith("the condition had no data: ")
    assert judging.why_search_failed([trial]) == f"even the lowest rate, 100/s, did not hold ({trial['reason']})"


def test_a_trial_has_its_loads_figures():
    result = measured(9, {"reset": 1})
    trial = TrialRule(bare("errors < 2"), STRICT).judge(50, result, {}, [])
    figures = {key: result[key] for key in result.keys() - {"error_kinds", "error_examples", "duration_s"}}
    verdict = {"rate": 50, "held": True, "confirming": False, "reason": None, "observed": {"errors": 1}}
    assert trial == figures | verdict


def test_a_rate_that_the_server_limits_is_exact():
    trials = search(above(300))
    answer = judging.search_answer(trials)
    assert 300 / 1.05 <= answer["max_rate"] <= 300
    assert (answer["limited_by"], side_of(answer["max_rate"])) == ("server", None)
    assert judging.why_search_failed(trials) is None
    assert not list(judging.search_warnings(trials))


WARNINGS = {
    "server": [],
    "to": ["The search reached its `to` of 1,000/s, so the capacity may be higher."],
    "generator": ["The search was limited by the generator, not the server: raise `processes`, or give it `cpus`."],
    "concurrency": ["The search was limited by the operations allowed in flight, not the server: raise `concurrency`."],
}


@pytest.mark.parametrize(
    ("system", "limit"),
    [
        (above(1000), "to"),
        (above(300, saturated=True), "generator"),
        (above(300, late=51), "generator"),
        (above(300, late=50), "server"),
        (above(300, late=None), "server"),
        (above(300, late=51, kinds={"reset": 1}), "server"),
        (above(300, limited=True, service=(4.9, 79)), "concurrency"),
        (above(300, limited=True, service=(5, 79)), "server"),
        (above(300, limited=True, service=(4.9, 80)), "server"),
        (above(300, limited=True, service=(None, None), p99=None), "server"),
        (lambda rate: measured(saturated=True) if rate >= 400 else above(210)(rate), "server"),
    ],
)
def test_what_limited_a_search(system, limit):
    trials = search(system)
    answer = judging.search_answer(trials)
    assert (answer["limited_by"], answer["max_rate"]) == (limit, trials[-1]["rate"])
    assert side_of(answer["max_rate"]) == (None if limit == "server" else Side.AT_LEAST)
    assert list(judging.search_warnings(trials)) == WARNINGS[limit]


def test_a_search_fails_if_its_lowest_rate_does():
    trials = search(above(0, limited=True), lowest=1000)
    assert judging.search_answer(trials) == {"max_rate": None, "limited_by": "server"}
    assert judging.why_search_failed(trials) == (
        "even the lowest rate, 1,000/s, did not hold (the condition was false, latency_ms.p99 = 100)"
    )


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_search_that_was_stopped_has_no_answer(count):
    trials = search(above(300), trials_at_most=count)
    assert judging.search_answer(trials) == {"max_rate": None, "limited_by": "stopped"}
    assert list(judging.search_warnings(trials)) == ["The search was stopped before it had an answer."]
    nothing = "the search was stopped before its first trial had ended, so nothing was measured"
    assert judging.why_search_failed(trials) == (None if count else nothing)


@pytest.mark.parametrize(("lowest", "found"), [(100, True), (200, False)])
def test_a_rate_that_fails_its_second_trial_is_no_answer(lowest, found):
    tried = []

    def flaky(rate):
        tried.append(rate)
        return measured(p99=100 if rate == 200 and tried.count(200) > 1 else 10)

    trials = search(flaky, lowest, 200)
    rate = judging.search_answer(trials)["max_rate"]
    assert 190 < rate < 200 if found else rate is None
    assert bool(judging.why_search_failed(trials)) != found
    assert list(judging.search_warnings(trials)) == [
        "A rate held once and then failed, so the search went lower. A longer `duration` steadies the answer."
    ]


@pytest.mark.parametrize(
    ("median_ms", "ops_per_s", "behind"),
    [(None, 949.5, False), (None, 949.4, True), (500, 712, False), (500, 711.9, True), (9000, 474, True)],
)
def test_an_answer_that_was_not_sustained_gets_a_warning(median_ms, ops_per_s, behind):
    trials = search(lambda rate: measured(service=(median_ms, 8), ops_per_s=ops_per_s), lowest=1000)
    warning = (
        f"At 1,000/s only {ops_per_s:.0f}/s succeeded, though the condition held: "
        "add a limit on the whole operation's `latency_ms` to find a rate that can be sustained."
    )
    assert list(judging.search_warnings(trials))[1:] == ([warning] if behind else [])


@pytest.mark.parametrize(
    ("share", "ok", "errors", "passes"),
    [("7%", 93, 7, True), ("7%", 92, 7, False), ("0.1%", 999, 1, True), ("0%", 10**6, 1, False), ("100%", 0, 5, True)],
)
def test_a_share_of_errors_fails_only_beyond_it(share, ok, errors, passes):
    allowed, result = Allowed.of({"allow_errors": share}), measured(ok, {"reset": errors})
    assert (judging.why_failed(result, allowed, unread, pushed=False) is None) == passes
    for condition in ("latency_ms.p99 < 20", "errors < 100"):
        assert TrialRule(bare(condition), allowed).judge(50, result, {}, [])["held"] == (passes and ok > 0)


def test_a_share_is_named_with_what_was_measured():
    reason = judging.why_failed(measured(97, {"reset": 3}), Allowed(share="1%"), unread, pushed=False)
    assert reason.endswith("(3 reset): by the peer; that is 3%, beyond the 1% of `allow_errors`")


def test_what_a_cancellation_cut_off_is_no_part_of_a_share():
    allowed = Allowed(share="1%")
    assert judging.why_cancelled_load_failed(measured(99, {"unsent": 900, "reset": 1}), allowed) is None
    assert "that is 2%" in judging.why_cancelled_load_failed(measured(98, {"unsent": 900, "reset": 2}), allowed)


def test_poisson_arrivals_that_never_came_are_no_shortfall():
    trials = search(lambda rate: measured(160, ops_per_s=80), highest=100)
    assert "only 80/s succeeded" in list(judging.search_warnings(trials))[-1]
    assert "only 80/s succeeded" not in list(judging.search_warnings(trials, poisson=True))[-1]
