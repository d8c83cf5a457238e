"""The parts of a real load's result, against what its server saw."""

import asyncio
from collections import Counter

import pytest

import runner
from runner.expr import expression
from runner.load.generator import poisson
from runner.load.mixing import ENTRY, draw
from tests.servers import OK

pytestmark = pytest.mark.slow


async def never(seen, writer):
    return None


def test_a_stalled_mix_counts_each_operation_under_its_entry_and_second(rig, serve):
    url = serve(never).url
    flow = {"steps": [{"id": "first", "http": url}, {"id": "second", "http": url}]}
    mix = {"one": {"http": url}, "other": {"flow": flow}}
    result = rig(mix=mix, rate=100, duration="1500ms", drain="50ms", concurrency=2, processes=2, seed=3)
    ones = sum(draw(3, seq, ENTRY) < 0.5 for seq in range(150))
    errors = {name: each["errors"] for name, each in result["by_name"].items()}
    assert errors == {"one": ones, "other": 150 - ones, "first": 150 - ones, "second": 0}
    assert [row["offered"] for row in result["timeline"]] == [100, 50]


def test_a_backlog_that_began_in_the_warmup_keeps_its_entries(rig, serve):
    url = serve(never).url
    mix = {"one": {"http": url}, "other": {"http": url}}
    result = rig(mix=mix, rate=200, warmup="200ms", duration="200ms", drain="50ms", concurrency=2, processes=2)
    ones = sum(draw(0, seq, ENTRY) < 0.5 for seq in range(40, 80))
    assert result["by_name"]["one"]["error_kinds"]["unsent"] == ones
    assert result["timeline"][0]["offered"] == 40


@pytest.mark.parametrize("arrivals", ["even", "poisson"])
def test_a_long_backlog_has_the_entries_stages_and_seconds_of_the_whole_schedule(rig, serve, arrivals):
    url = serve(never).url
    stages = [
        {"rate": {"from": 0, "to": 200_000}, "duration": "700ms"},
        {"rate": 0, "duration": "100ms"},
        {"rate": 50_000, "duration": "400ms"},
    ]
    mix = {"one": {"http": url}, "other": {"http": url}}
    result = rig(mix=mix, stages=stages, arrivals=arrivals, drain="50ms", concurrency=2, processes=2)
    # Where the schedule stands at the first stage's end, after one second, and at the end.
    edges = [70_000, 80_000, 90_000]
    ramped, first_second, ops = edges if arrivals == "even" else [poisson.first_from(0, edge) for edge in edges]
    ones = [draw(0, seq, ENTRY) < 0.5 for seq in range(ops)]
    assert [(stage["errors"], stage["by_name"]["one"]["errors"]) for stage in result["by_stage"].values()] == [
        (ramped, sum(ones[:ramped])),
        (0, 0),
        (ops - ramped, sum(ones[ramped:])),
    ]
    assert [row["offered"] for row in result["timeline"]][:2] == [first_second, ops - first_second]


def test_a_name_is_not_credited_with_a_rate_that_the_server_did_not_reach(rig, serve):
    async def slowly(seen, writer):
        await asyncio.sleep(0.02)
        return OK

    result = rig(mix={"only": {"http": serve(slowly).url}}, rate=100, duration="300ms", concurrency=1)
    assert result["by_name"]["only"]["ok"] == 30
    assert result["by_name"]["only"]["ops_per_s"] == pytest.approx(result["ops_per_s"], abs=4)
    assert result["by_name"]["only"]["ops_per_s"] <= 50


def test_errors_are_in_the_second_in_which_they_were_due(rig, serve):
    async def answer(seen, writer):
        return None if seen.target in ("/18", "/19", "/39") else OK

    result = rig(http=serve(answer).url + "/${{ op.seq }}", rate=20, duration="2s", request_timeout="500ms")
    assert expression("it | windows('1s') | pluck([it.ops, it.errors])").evaluate({"it": result}) == [[20, 2], [20, 1]]
    assert [row["offered"] for row in result["timeline"]] == [20, 20, 0]


def test_any_percentile_in_a_search_and_from_the_stored_run(cli, serve):
    server = serve()
    cli.write("user.py", "def work(op):\n    with op.timed('all'):\n        op.measure('seq', op.seq)\n")
    outcome = cli.run(f"""
        steps:
          - {{id: own, load: {{python: "user.py:work", count: 100}}}}
          - id: found
            load:
              mix: {{a: {{http: "{server.url}/a"}}}}
              search: {{from: 100, to: 100, while: by_name.a.latency_ms.p9999 < 5000, settle: 0s}}
              duration: 200ms
          - let: {{kept: own.by_name.all.latency_ms}}
          - record:
              named: kept.p33
              whole: found.latency_ms.p33
              first: found.trials[0].latency_ms.p33
    """)
    (cell,) = runner.load_results(outcome.folder).cells
    own, found = cell.steps["own"], cell.steps["found"]
    assert cell.values == {
        "named": own["by_name"]["all"]["latency_ms"]["p33"],
        "whole": found["latency_ms"]["p33"],
        "first": found["trials"][0]["latency_ms"]["p33"],
    }
    assert None not in cell.values.values()
    assert own["measures"]["seq"]["p33"] == 32
    assert list(found["trials"][0]["observed"]) == ["by_name.a.latency_ms.p9999"]
    assert Counter(each.target for each in server.seen) == {"/a": 2 * found["by_name"]["a"]["ops"]}


def test_a_failed_check_on_windows_shows_their_latency(cli, serve):
    outcome = cli.run(
        f"""
        steps:
          - {{id: it, load: {{http: "{serve().url}", rate: 20, duration: 1s}}}}
          - assert: it | windows('1s') | all(it.latency_ms.p99 < 0)
        """,
        code=1,
    )
    (((window,),),) = [check["observed"].values() for check in outcome.cell["checks"]]
    assert window["latency_ms"] == outcome.cell["steps"]["it"]["latency_ms"]


@pytest.mark.parametrize(
    ("that", "message"),
    [
        ("hits | windows('1500ms') | all(it.ok > 0)", "whole seconds"),
        ("hits | windows('10s') | all(it.latency_ms.p100 > 0)", "use `max`"),
        ("(hits | between(1, 2)).error > 0", "did you mean 'errors'"),
        ("(hits | between(1)).errors > 0", "between(10, 20)"),
        ("hits.timeline | windows('1s') | all(it.ok > 0)", "needs the result of a load"),
        ("hits.by_name.read.ok > 0", "names come from"),
        ("hits.by_stage.hold.ok > 0", "no `stages`"),
        ("hits.measures.rows.max > 0", "`op.measure`"),
    ],
)
def test_validate_finds_a_part_that_cannot_be_there(cli, that, message):
    load = "{id: hits, load: {http: 'http://127.0.0.1:1', count: 1}}"
    assert message in cli.refused(f'steps: [{load}, {{assert: "{that}"}}]')


def test_between_to_the_end_has_the_last_part_of_a_second(cli, serve):
    cli.run(f"""
        steps:
          - {{id: hits, load: {{http: "{serve().url}", rate: 20, count: 30}}}}
          - assert:
              - (hits | between(0, hits.window.end_s)).ops == 30
              - (hits | between(0, hits.window.end_s - 0.1)).ops == 20
    """)
