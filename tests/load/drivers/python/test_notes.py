"""`op.timed`, `op.measure`, `op.uuid` and `op.time`, in coroutines and on threads."""

import textwrap
import time
from collections import Counter

import pytest

from runner.load.names import MAX_NAMES
from runner.results.failures import Failure
from tests.servers import OK

pytestmark = pytest.mark.slow

KINDS = {"coroutine": ("async def", "await asyncio.sleep"), "thread": ("def", "time.sleep")}


@pytest.fixture(params=KINDS)
def operation(request, tmp_path):
    """Writes `work`, of which `SLEEP` suits its kind."""
    define, sleep = KINDS[request.param]

    def write(body):
        body = textwrap.indent(textwrap.dedent(body), "    ").replace("SLEEP", sleep)
        other = "def other(op):\n    with op.timed('of_another_load'): pass\n"
        (tmp_path / "user.py").write_text(f"import asyncio, pickle, time\n{other}{define} work(op):\n{body}\n")
        return "user.py:work"

    return write


def test_blocks_and_measures_are_counted_without_the_warmup(rig, operation):
    work = operation("""
        with op.timed("slow"):
            SLEEP(0.02)
            with op.timed("inner"):
                pass
        try:
            with op.timed("odd"):
                1 / (op.seq % 2)
        except ZeroDivisionError:
            op.measure("balance", -op.seq)
        if op.seq < 0:
            op.measure("unmeasured", 1)
            with op.timed("never"):
                pass
    """)
    result = rig(python=work, rate=100, warmup="100ms", duration="400ms", processes=2)
    names, balance = result["by_name"], result["measures"]["balance"]
    assert list(names) == ["slow", "inner", "odd", "never"]
    assert (result["ok"], names["slow"]["ok"], names["inner"]["ok"], names["odd"]["ok"]) == (40, 40, 40, 20)
    assert names["odd"]["error_kinds"].keys() == {"ZeroDivisionError"}
    assert names["inner"]["latency_ms"]["p05"] < 19 <= names["slow"]["latency_ms"]["min"]
    assert (names["never"]["ops"], names["never"]["latency_ms"]["p95"]) == (0, None)
    assert [balance[key] for key in ("count", "sum", "min", "p50", "max")] == [
        20,
        -sum(range(10, 50, 2)),
        -48,
        -30,
        -10,
    ]
    assert (result["measures"]["unmeasured"]["count"], result["measures"]["unmeasured"]["max"]) == (0, None)


@pytest.mark.parametrize(
    ("keys", "kind"), [({"request_timeout": "100ms"}, "timeout"), ({"drain": "100ms"}, "abandoned")]
)
def test_a_block_that_hangs_fails_with_its_operation(rig, operation, keys, kind):
    result = rig(python=operation("with op.timed('stuck'):\n    SLEEP(3)"), count=2, concurrency=2, **keys)
    assert result["by_name"]["stuck"]["error_kinds"] == result["error_kinds"] == {kind: 2}


def test_a_block_that_ends_after_its_timeout_counts_once(rig, operation):
    work = operation("with op.timed('late'):\n    SLEEP(0.4 if op.seq == 0 else 0)")
    result = rig(python=work, rate=10, count=7, request_timeout="200ms")
    assert [result["by_name"]["late"][key] for key in ("ops", "errors")] == [result["ops"], result["errors"]]


def test_uuid_and_time_stay_with_an_op_that_is_kept_or_pickled(rig, operation, tmp_path):
    work = operation(f"""
        work.__dict__.setdefault("kept", []).append(op)
        if op.seq == 9:
            ops = pickle.loads(pickle.dumps(work.kept))
            with open({str(tmp_path / "seen")!r}, "a") as file:
                file.writelines(f"{{each.uuid}} {{each.time}}\\n" for each in ops)
    """)
    before = time.time()
    for _ in range(2):
        rig(python=work, count=10, concurrency=1)
    seen = dict(line.split() for line in (tmp_path / "seen").read_text().splitlines())
    assert len(seen) == len(set(seen.values())) == 20
    assert all(before < float(at) < time.time() for at in seen.values())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("op.timed(f'n{op.seq}')", f"limit of {MAX_NAMES} names"),
        ("op.measure(f'n{op.seq}', 1)", f"limit of {MAX_NAMES} names"),
        ("op.timed(7)", "takes a name"),
        ("op.measure('n', float('nan'))", "takes a number"),
        ("op.measure('n', float('inf'))", "takes a number"),
        ("op.measure('n', '5')", "takes a number"),
    ],
)
def test_a_misuse_ends_the_load_even_if_it_is_caught(rig, operation, call, message):
    with pytest.raises(Failure, match=message):
        rig(python=operation(f"try:\n    {call}\nexcept Exception:\n    pass"), count=MAX_NAMES + 1, concurrency=1)


def test_the_limit_on_names_is_for_all_generators_together(rig, operation):
    work = operation("op.measure(f'n{op.seq}', 1)")
    assert len(rig(python=work, count=MAX_NAMES, processes=2)["measures"]) == MAX_NAMES
    with pytest.raises(Failure, match="limit of"):
        rig(python=work, count=MAX_NAMES + 1, processes=2)


def test_validate_knows_the_limit_on_names(cli):
    entries = ", ".join(f"e{n}: {{http: 'http://127.0.0.1:1'}}" for n in range(MAX_NAMES + 5))
    said = cli.refused(f"steps: [{{load: {{count: 1, mix: {{{entries}}}}}}}]")
    assert said.count(f"limit of {MAX_NAMES} names") == 1
    cli.write("user.py", "def work(op):\n" + "".join(f"    op.measure('m{n}', 1)\n" for n in range(MAX_NAMES + 1)))
    assert "limit of" in cli.refused("steps: [{load: {count: 1, python: 'user.py:work'}}]")


def test_a_block_may_not_have_the_name_of_an_entry(cli):
    scenario = "steps:\n  - load: {count: 1, mix: {buy: {python: 'user.py:work'}}}\n"
    cli.write("user.py", "def work(op):\n    with op.timed('buy'): pass\n")
    assert "'buy' stands twice" in cli.refused(scenario)
    cli.write("user.py", "def work(op):\n    with op.timed('BUY'.lower()): pass\n")
    assert "'buy', which is taken" in cli.run(scenario, code=1).cell["reason"]


def test_in_a_mix_the_warmup_is_left_out_and_stages_have_the_blocks(rig, operation):
    mix = {"own": {"python": operation("with op.timed('part'):\n    op.measure('one', 1)")}}
    stages = [{"rate": 100, "duration": "100ms"}, {"rate": 50, "duration": "100ms"}]
    result = rig(mix=mix, stages=stages, warmup="100ms")
    assert [stage["by_name"]["part"]["ops"] for stage in result["by_stage"].values()] == [10, 5]
    assert result["measures"]["one"]["count"] == 15


def test_in_a_mix_each_name_has_what_the_server_saw(cli, serve):
    server = serve(OK)
    cli.write(
        "user.py",
        """
        from urllib.request import ProxyHandler, build_opener

        def work(op, url):
            for name in ["a", "b"][: op.seq % 3]:
                with op.timed(name):
                    op.measure("size", len(build_opener(ProxyHandler({})).open(f"{url}/{name}").read()))
            return op.uuid
        """,
    )
    outcome = cli.run(f"""
        steps:
          - id: it
            load:
              mix:
                plain: {{http: "{server.url}/plain"}}
                own: {{python: {{call: "user.py:work", args: {{url: "{server.url}"}}}}, expect: value == op.uuid}}
              count: 60
              concurrency: 4
              processes: 2
          - assert: it.by_name.a.latency_ms.p05 > 0 and it.measures.size.p33 == 2
    """)
    result, seen = outcome.cell["steps"]["it"], Counter(each.target[1:] for each in server.seen)
    assert {name: each["ok"] for name, each in result["by_name"].items()} == {**seen, "own": 60 - seen["plain"]}
    assert result["measures"]["size"]["count"] == seen["a"] + seen["b"]
