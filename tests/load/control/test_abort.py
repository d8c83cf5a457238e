"""`abort`, and `allow_errors` as a share, against real servers."""

import json

import pytest

from tests.load.generator.test_schedule import stages
from tests.load.generator.test_stages import scenario
from tests.servers import OK, after

pytestmark = pytest.mark.slow

ERROR = b"HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n"
ON_ERRORS = {"if": "errors > 0.2 * ops", "over": "1s"}


def answering(choose):
    """`choose(number)` gives the response to each request, or None for none."""

    async def answer(seen, writer):
        return choose(seen.number)

    return answer


@pytest.mark.parametrize(("share", "fails"), [("10%", False), ("9.9%", True)])
def test_a_share_is_of_what_the_server_refused(rig, serve, share, fails):
    server = serve(answering(lambda number: OK if number % 10 else ERROR))
    assert rig(http=server.url, count=50, concurrency=2, processes=2, allow_errors=share)["errors"] == 5
    assert bool(rig.ctx.failures) == fails


@pytest.mark.parametrize("keys", [{"rate": 50, "processes": 2}, {"concurrency": 1}])
def test_it_stops_the_load_after_one_full_over(rig, serve, keys):
    server, abort = serve(after(0.01, ERROR)), ON_ERRORS | {"over": "2s"}
    result = rig(http=server.url, duration="1m", warmup="1s", abort=abort, allow_errors=True, **keys)
    (reason,) = rig.ctx.failures
    assert reason.startswith("aborted after 2 s, since `errors > 0.2 * ops` held over the last 2 s (errors = ")
    assert 2 <= result["duration_s"] < 30


def test_it_reads_only_the_last_seconds(rig, serve):
    server = serve(answering(lambda number: OK if number < 200 else ERROR))
    abort = {"if": "errors > 0.6 * ops and by_status['500'] == errors", "over": "1s"}
    result = rig(http=server.url, rate=100, duration="4s", abort=abort, allow_errors=True)
    assert rig.ctx.failures[0].startswith("aborted after")
    assert result["errors"] < 0.6 * result["ops"]


def test_it_does_not_wait_for_a_backlog(rig, serve):
    abort = {"if": "latency_ms.p95 > limit", "over": "1s"}
    keys = {"rate": 200, "concurrency": 1, "duration": "1m", "drain": "1m"}
    result = rig(http=serve(after(0.1)).url, abort=abort, scope={"limit": 50}, **keys)
    assert rig.ctx.failures[0].startswith("aborted after")
    assert result["error_kinds"]["unsent"] > 100


@pytest.mark.parametrize(
    ("answer", "condition", "keys"),
    [
        (OK, "errors > 0", {"rate": 20, "duration": "1s"}),
        (OK, "ok < 1", {"stages": stages((20, 0.2), (0, 1.8))}),
        (OK, "ops < 50", {"rate": 100, "duration": "1100ms"}),
        (after(0.1), "ops < 5", {"concurrency": 1, "count": 11}),
    ],
    ids=["false", "a-rest", "a-last-part-of-a-second", "the-end-of-a-count"],
)
def test_what_does_not_abort(rig, serve, answer, condition, keys):
    rig(http=serve(answer).url, abort={"if": condition, "over": "1s"}, allow_errors=True, **keys)
    assert not rig.ctx.failures
    assert not [warning for warning in rig.ctx.warnings if "abort" in warning]


@pytest.mark.parametrize(("served", "allowed"), [(0, True), (50, "10%")])
def test_a_stall_does_not_abort_and_does_not_pass(rig, serve, served, allowed):
    server = serve(answering(lambda number: OK if number < served else None))
    abort = {"if": "ok < 5 or errors > 0", "over": "1s"}
    result = rig(http=server.url, concurrency=1, duration="2s", drain="0s", abort=abort, allow_errors=allowed)
    assert (result["duration_s"], result["error_kinds"]) == (2, {"abandoned": 1})
    assert rig.ctx.failures == ["it ended in a stall: no operation ended in its last 1 s, so `abort` had no data"]


@pytest.mark.parametrize("errors", [1, 1000])
def test_a_side_with_no_data_silences_no_other_and_gets_a_warning(rig, serve, errors):
    abort = {"if": f"latency_ms.p50 >= 0 or errors > {errors}", "over": "1s"}
    rig(http=serve(ERROR).url, rate=20, duration="2s", abort=abort, allow_errors=True)
    assert bool(rig.ctx.failures) == (errors == 1)
    assert any("`latency_ms.p50 >= 0` never had data" in warning for warning in rig.ctx.warnings)


def test_one_that_was_never_evaluated_gets_a_warning(rig, serve):
    rig(http=serve().url, count=1, abort={"if": "errors > 0"})
    assert "The load was shorter than the 10 s of its `abort`, so that was never evaluated." in rig.ctx.warnings


def test_it_ends_a_search(rig, serve):
    search = {"from": 20, "to": 80, "while": "ops > 0"}
    result = rig(http=serve(ERROR).url, search=search, duration="1m", abort=ON_ERRORS)
    (reason,) = rig.ctx.failures
    assert reason.startswith("trial 1 at 20/s: aborted after 1 s")
    assert (result["max_rate"], result["trials"]) == (None, [])


def test_a_condition_that_cannot_be_computed_is_an_error(cli, serve):
    abort = {"if": "(ops | string) + ops > 0", "over": "1s"}
    outcome = cli.run(scenario({"http": serve().url, "rate": 20, "duration": "1m", "abort": abort}), code=1)
    assert outcome.cell["status"] == "error"
    assert outcome.cell["steps"]["it"]["duration_s"] < 30


def test_the_cell_fails_its_steps_go_on_and_its_row_is_not_compared(cli, serve):
    urls = {"old": serve().url, "new": serve(ERROR).url}
    load = {"rate": 20, "duration": "1s", "abort": ON_ERRORS, "allow_errors": True, "allow_saturated": True}
    document = {
        "matrix": {"side": list(urls)},
        "steps": [
            {"let": {"urls": urls}},
            {"assert": "matrix.side == 'old'"},
            {"id": "it", "load": {"http": "${{ urls[matrix.side] }}", **load}},
            {"record": {"ops": "it.ops"}},
        ],
        "report": {"compare": {"axis": "side"}},
    }
    results = cli.run(json.dumps(document, indent=1), code=1).results
    cells = {cell["matrix"]["side"]: cell for cell in results["cells"]}
    assert [(cells[side]["status"], cells[side]["aborted"]) for side in urls] == [("passed", False), ("failed", True)]
    assert cells["new"]["values"] == {"ops": 20}
    assert "aborted after 1 s" in cells["new"]["later_errors"][0]
    (comparison,) = results["comparisons"]
    assert (comparison["ratio"], comparison["reason"]) == (None, "it has an aborted load")


@pytest.mark.parametrize(
    ("abort", "problem"),
    [
        ({"over": "1s"}, "needs `if`"),
        ({"if": "erors > 1"}, "did you mean 'errors'"),
        ({"if": "errors"}, "must give true or false"),
        ({"if": "by_name.read.errors > 0"}, "names come from"),
        ({"if": "errors > 0", "over": "1500ms"}, "reads whole seconds"),
        ({"if": "errors > 0", "over": "11m"}, "at most 600"),
    ],
)
def test_validate_refuses(cli, abort, problem):
    assert problem in cli.refused(scenario({"count": 1, "abort": abort}))
