"""Stages and Poisson arrivals, against what a server saw."""

import json
import time

import pytest

from runner.expr import ExprError
from tests.load.generator.test_schedule import due, plan, stages
from tests.servers import after

# A stall of the machine makes an operation late, but never early. So the tests ask what was not seen too soon.


def seen_s(rig, server, result):
    """When each request arrived, from the window's start."""
    return sorted(seen.at - rig.ctx.epoch - result["window"]["start_s"] for seen in server.seen)


@pytest.mark.parametrize("arrivals", ["even", "poisson"])
@pytest.mark.parametrize("processes", [1, 3])
def test_the_server_sees_the_schedule(rig, serve, processes, arrivals):
    server = serve()
    keys = {"stages": stages((50, 0.2), (0, 0.3), ((0, 200), 0.4)), "warmup": "100ms", "arrivals": arrivals}
    result = rig(http=server.url, processes=processes, **keys)
    expected = due(plan(**keys))
    assert all(seen >= at - 1e-5 for seen, at in zip(seen_s(rig, server, result), expected, strict=True))
    assert (result["ok"], result["duration_s"]) == (sum(at >= 0 for at in expected), 0.9)
    by_stage = [sum(start <= at < end for at in expected) for start, end in [(0, 0.2), (0.2, 0.5), (0.5, 0.9)]]
    assert [stage["ops"] for stage in result["by_stage"].values()] == by_stage


def test_with_rates_concurrency_is_the_cap_and_a_backlog_crosses_stages(rig, serve):
    server = serve(after(0.05))
    result = rig(http=server.url, stages=stages((100, 0.1), (0, 0.1)), concurrency=1)
    assert (result["ok"], server.connections) == (10, 1)
    assert result["latency_ms"]["max"] > 400


@pytest.mark.parametrize("processes", [1, 2])
def test_workers_come_and_go_and_one_that_is_removed_finishes(rig, serve, processes):
    server = serve(after(0.07))
    url = server.url + "/${{ op.worker }}/${{ op.time }}"
    shape = stages((1, 0.3), (4, 0.3), (0, 0.3), ((1, 3), 0.8), key="concurrency")
    result = rig(http=url, stages=shape, warmup="200ms", processes=processes)
    opened = time.time() - time.monotonic() + rig.ctx.epoch + result["window"]["start_s"]
    began = [(int(worker), float(at) - opened) for _, worker, at in (seen.target.split("/") for seen in server.seen)]

    def workers(start_s, end_s):
        return {worker for worker, at in began if start_s + 0.005 < at < end_s - 0.005}

    spans = [(-0.3, 0), (0, 0.3), (0.3, 0.6), (0.6, 0.9), (0.9, 1.1), (1.1, 1.5), (1.5, 1.7), (1.7, 9)]
    assert all(workers(*span) <= set(range(n)) for span, n in zip(spans, (1, 1, 4, 0, 1, 2, 3, 0), strict=True))
    assert [workers(-0.3, 0.3), workers(0.3, 0.6), workers(0.9, 1.7)] == [{0}, {0, 1, 2, 3}, {0, 1, 2}]
    assert (result["errors"], result["offered_per_s"], result["by_stage"]["stage3"]["ops"]) == (0, None, 0)
    assert result["latency_ms"]["min"] > 65


def test_a_poisson_count_is_exact(rig, serve):
    server = serve()
    result = rig(http=server.url + "/${{ op.seq }}", rate=200, count=41, arrivals="poisson", processes=2)
    assert sorted(int(seen.target[1:]) for seen in server.seen) == list(range(41))
    assert result["ok"] == 41


def test_a_poisson_search_reuses_no_number(rig, serve):
    server, search = serve(), {"from": 100, "to": 200, "while": "errors == 0", "settle": "0s"}
    result = rig(http=server.url + "/${{ op.seq }}", search=search, duration="200ms", arrivals="poisson", seed=2)
    counts = [len(due(plan(rate=rate, duration="200ms", arrivals="poisson", seed=2))) for rate in (100, 200, 200)]
    assert [trial["ok"] for trial in result["trials"]] == counts != [20, 40, 40]
    assert len({seen.target for seen in server.seen}) == sum(counts)


def test_a_poisson_backlog_is_counted_as_unsent(rig, serve):
    keys = {"rate": 10**7, "duration": "200ms", "arrivals": "poisson"}
    result = rig(http=serve(after(60)).url, concurrency=2, drain="0s", **keys)
    assert result["ops"] == pytest.approx(2 * 10**6, rel=0.005) and result["ops"] != 2 * 10**6
    assert result["error_kinds"] == {"unsent": result["ops"] - 2, "abandoned": 2}


def test_a_stop_ends_the_stages(rig, serve):
    async def stop(ctx):
        ctx.stopping.set()

    for key in ("rate", "concurrency"):
        assert rig(http=serve().url, stages=stages((1, 30), (5, 30), key=key), during=stop)["duration_s"] < 30


def scenario(keys, *more):
    return json.dumps({"steps": [{"id": "it", "load": {"http": "http://127.0.0.1:1/"} | keys}, *more]}, indent=1)


ONE, WORKERS = stages((5, 1)), stages((2, 1), key="concurrency")
SEARCH = {"from": 1, "to": 2, "while": "ok > 0"}


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"stages": ONE, "rate": 5}, "`stages` replace `rate`"),
        ({"stages": ONE, "duration": "1s"}, "`stages` replace `duration`"),
        ({"stages": ONE, "count": 5}, "so it has no `count`"),
        ({"stages": ONE, "search": SEARCH}, "leave out `stages`, or `search`"),
        ({"stages": ONE + WORKERS}, "all stages have `rate`, or all have `concurrency`"),
        ({"stages": [ONE[0] | WORKERS[0]]}, "has both `rate` and `concurrency`"),
        ({"stages": [{"duration": "1s"}]}, "needs one of rate, concurrency"),
        ({"stages": []}, "must not be empty"),
        ({"stages": stages((0, 1), ((0, 0), 1))}, "every stage has `rate: 0`"),
        ({"stages": stages((0, 1), key="concurrency")}, "every stage has `concurrency: 0`"),
        ({"stages": stages((1.5, 1), key="concurrency")}, "must be a whole number"),
        ({"stages": [ONE[0] | {"name": "a"}] * 2}, "two stages are named 'a'"),
        ({"stages": WORKERS, "concurrency": 5}, "leave out the load's own"),
        ({"stages": WORKERS, "processes": 3}, "3 generators need one operation each"),
        ({"stages": WORKERS, "arrivals": "poisson"}, "`arrivals: poisson` needs a `rate`"),
        ({"stages": "${{ [{'rate': -1, 'duration': '1s'}] }}"}, "must be at least 0"),
        ({"count": 5, "arrivals": "poisson"}, "`arrivals: poisson` needs a `rate`"),
        ({"count": 5, "allow_errors": 0.01}, "must be true, false or a share such as 1%"),
        ({"count": 5, "allow_errors": "101%"}, "must be a share from 0% to 100%"),
        ({"count": 5, "allow_errors": "1"}, "must be a share from 0% to 100%"),
        ({"count": 5, "allow_errors": "${{ 'false' }}"}, "must be a share from 0% to 100%"),
    ],
)
def test_validate_refuses(cli, keys, problem):
    assert problem in cli.refused(scenario(keys))


def test_validate_knows_the_names_of_stages(cli):
    keys = {"stages": [ONE[0] | {"name": "hold"}, ONE[0]]}
    good = scenario(keys, {"assert": "it.by_stage.hold.ops == it.by_stage.stage2.ops"})
    cli("validate", cli.write("good.yaml", good).name, code=0)
    assert "did you mean 'hold'" in cli.refused(scenario(keys, {"assert": "it.by_stage.hodl.ops > 0"}))
    assert "has no `stages`" in cli.refused(scenario({"count": 1}, {"assert": "it.by_stage.hold.ops > 0"}))


def test_stages_may_be_computed(cli, serve):
    server = serve()
    cli.run(f"""
        steps:
          - let: {{shape: "${{{{ [{{'name': 'a', 'rate': 50, 'duration': '100ms'}}] }}}}"}}
          - load: {{http: "{server.url}", stages: "${{{{ shape }}}}", allow_saturated: true}}
    """)
    assert len(server.seen) == 5


def test_the_plan_shows_the_shape(cli):
    def shown(keys):
        return cli("run", cli.write("a.yaml", scenario(keys)).name, "--dry-run", code=0).stdout

    ramp = {"stages": stages(((0, 200), 30), (200, 120)), "arrivals": "poisson"}
    assert "from 0/s to 200/s for 30s, then at 200/s for 120s, poisson arrivals" in shown(ramp)
    assert "with 2 workers for 1s" in shown({"stages": WORKERS})


def test_streams_share_the_stages_rates(rig, tmp_path):
    result = rig(stream=_stream(tmp_path) | {"streams": 3}, stages=stages((30, 0.1), (0, 0.1), (60, 0.1)), processes=2)
    assert [stage["ok"] for stage in result["by_stage"].values()] == [3, 0, 6]
    assert sorted((tmp_path / "log").read_text().split()) == sorted(result["streams"] * 3)


@pytest.mark.parametrize(
    ("own", "keys", "problem"),
    [
        ({}, {"stages": WORKERS}, "its stages take `rate`"),
        ({"rate_per_stream": 5}, {"stages": ONE}, "give the total as `rate`"),
        ({"rate_per_stream": 5}, {"count": 1, "arrivals": "poisson"}, "give the total as `rate`"),
        ({"spread": True}, {"count": 1, "rate": 5, "arrivals": "poisson"}, "no phase to `spread`"),
        ({}, {"count": 1, "arrivals": "poisson"}, "needs a `rate`"),
        ({"verb": "subscribe", "ids": "a"}, {"stages": ONE}, "takes what comes, so it has no `stages`"),
    ],
)
def test_what_streams_refuse(rig, tmp_path, own, keys, problem):
    with pytest.raises(ExprError, match=problem):
        rig(stream=_stream(tmp_path) | own, **keys)


def _stream(folder):
    (folder / "own.py").write_text(
        "class Store:\n"
        "    async def create(self, name, storage_class): pass\n"
        "    async def append(self, stream, records):\n"
        f"        with open({str(folder / 'log')!r}, 'a') as file: print(stream, file=file)\n"
        "    async def read(self, stream, position, limit): return []\n"
        "    async def delete(self, stream): pass\n"
        "    async def subscribe(self, stream, position): yield []\n"
    )
    return {"addr": "own.py:Store", "verb": "append"}
