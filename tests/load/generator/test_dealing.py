"""How `op.seq`, rows and targets are dealt out."""

import itertools
from collections import Counter

import pytest

from runner.load.drivers.targets import Targets
from runner.load.generator.schedule import quota, sequence
from runner.load.plan import LoadPlan, Rate, Work


@pytest.mark.parametrize("rate", [None, Rate(10, 10)])
@pytest.mark.parametrize(("concurrency", "generators"), [(3, 2), (4, 2), (5, 3), (64, 7), (1, 1)])
@pytest.mark.parametrize("count", [1, 7, 300])
def test_a_count_uses_exactly_the_first_numbers(rate, concurrency, generators, count):
    plan = LoadPlan("http", Work(None, ()), rate, concurrency, count=count, generators=generators, first_seq=5)
    used = [seq for lane in range(generators) for seq in itertools.islice(sequence(plan, lane), quota(plan, lane))]
    assert sorted(used) == list(range(5, 5 + count))


@pytest.mark.parametrize(("concurrency", "generators"), [(3, 2), (5, 3), (64, 7)])
def test_workers_at_one_pace_leave_no_row_out(concurrency, generators):
    plan = LoadPlan("http", Work(None, ()), concurrency=concurrency, generators=generators)
    used = [itertools.islice(sequence(plan, lane), 10 * len(plan.workers_of(lane))) for lane in range(generators)]
    assert sorted(itertools.chain(*used)) == list(range(10 * concurrency))


def test_with_a_count_each_row_is_used_once_and_workers_share_them(rig, tmp_path):
    (tmp_path / "rows.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(30)))
    (tmp_path / "op.py").write_text(
        "async def op(op, log):\n    with open(log, 'a') as file:\n        print(op.row['n'], op.worker, file=file)\n"
    )
    python = {"call": "op.py:op", "args": {"log": str(tmp_path / "log")}}
    rig(python=python, data="rows.csv", count=30, concurrency=3, processes=2)
    used = [tuple(map(int, line.split())) for line in (tmp_path / "log").read_text().splitlines()]
    assert sorted(row for row, _ in used) == list(range(30))
    assert sum(worker == 1 for _, worker in used) == 10  # the second generator's only one


@pytest.mark.parametrize(("count", "rows"), [(2, 2), (2, 10), (3, 6), (4, 2)])
def test_targets_get_equal_shares_and_each_sees_every_row(count, rows):
    targets = Targets(count)
    picked = [targets.pick() for _ in range(600)]
    assert set(Counter(picked).values()) == {600 // count}
    assert len({(target, seq % rows) for seq, target in enumerate(picked)}) == count * rows


@pytest.mark.parametrize("keys", [{}, {"warmup": "100ms", "processes": 2}])
def test_a_searchs_trials_do_not_reuse_a_number(rig, serve, keys):
    server = serve()
    search = {"from": 50, "to": 100, "while": "errors == 0", "settle": "0s"}
    result = rig(http=server.url + "/${{ op.seq }}", search=search, duration="100ms", **keys)
    assert len(result["trials"]) == 3
    assert len({seen.target for seen in server.seen}) == len(server.seen) >= 25
