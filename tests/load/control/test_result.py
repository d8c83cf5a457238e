"""A real load's result has exactly the keys and types that runner/results/load.py declares.

The rig holds every result to those types. These loads fill the parts that are often empty.
"""

import typing

import pytest

from runner.results import load
from runner.results.load import Measurement, SearchKeys, Window
from tests.load.control.test_verdict import BACKEND, ERROR
from tests.load.declared import differences, load_differences
from tests.servers import OK

EVERY_LOADS = Measurement.__required_keys__ | {"workload"}


def test_a_load_with_errors_and_a_fault(rig, serve):
    async def answer(seen, writer):
        return OK if seen.number else ERROR

    async def fault(ctx):
        ctx.fault("kill", "a")

    result = rig(http=serve(answer).url, rate=50, duration="300ms", during=fault)
    assert result.keys() == EVERY_LOADS
    assert all(len(result[key]) for key in ("error_examples", "by_target", "percentiles", "faults", "timeline"))


def test_a_load_with_no_success(rig, serve):
    result = rig(http=serve(ERROR).url, count=2)
    assert result["latency_ms"]["p50"] is result["offered_per_s"] is None


def test_a_search(rig, serve):
    result = rig(http=serve().url, search={"from": 50, "to": 50, "while": "ok > 0", "settle": "0s"}, duration="100ms")
    assert result.keys() == EVERY_LOADS | SearchKeys.__optional_keys__
    assert len(result["trials"]) == 2


def test_a_subscriber(rig, tmp_path):
    (tmp_path / "store.py").write_text(BACKEND)
    result = rig(stream={"addr": "store.py:Store", "verb": "subscribe", "ids": ["1"]}, duration="100ms")
    assert result.keys() == EVERY_LOADS | {"lag_ms", "streams"}
    assert load_differences(result, "http") == ["result.streams is not declared"]
    assert load_differences(result | {"streams": 1}, "stream") == ["result.streams is 1, and not list[str]"]


@pytest.mark.parametrize("key", ["latency_ms.q98", "faults[0].outage", "max_rate", "machines", "lag_ms", "engine"])
def test_an_expression_may_not_read_a_key_that_this_load_will_not_have(cli, serve, key):
    outcome = cli.run(
        f"""
        steps:
          - {{id: hits, load: {{http: "{serve().url}", count: 1}}}}
          - assert: hits.{key} != 0
        """,
        code=2,
    )
    assert f"'{key.rpartition('.')[2]}'" in outcome.stderr


def test_a_difference_is_found():
    assert differences([{"start_s": True, "length_s": 1}], list[Window]) == [
        "result[].end_s is missing",
        "result[].length_s is not declared",
        "result[].start_s is True, and not <class 'float'>",
    ]


def test_each_key_has_its_sentence():
    for declared in filter(typing.is_typeddict, vars(load).values()):
        for key, hint in typing.get_type_hints(declared, include_extras=True).items():
            assert hint.__metadata__[0].endswith("."), key
