"""What a stored result, or a threshold from the command line, is to an expression."""

import pytest

from runner.engine.rejudging.stored_values import step_result
from runner.expr.marks import Watcher
from runner.judging.checks import judge
from runner.spec.problems import BadInput
from runner.spec.thresholds import converted

ENDED = {"status": "ok", "started_s": 0, "ended_s": 1, "elapsed_s": 1}


def verdict(that, steps, folder):
    scope = {name: step_result(name, steps, folder, has_lets=name == "called") for name in steps}
    with Watcher() as read:
        check, _ = judge({"that": that}, scope)
    return "not stored" if read.secret else check.verdict


@pytest.mark.parametrize(("limited_by", "expected"), [("server", "pass"), ("generator", "no_data")])
@pytest.mark.parametrize("rate", ["found.max_rate", "called.best"])
def test_a_search_that_ended_early_still_gives_only_a_bound(tmp_path, rate, limited_by, expected):
    steps = {"found": ENDED | {"max_rate": 500, "limited_by": limited_by}, "called": ENDED | {"best": 500}}
    assert verdict(f"{rate} < 600", steps, tmp_path) == expected
    assert verdict(f"{rate} > 400", steps, tmp_path) == "pass"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1\n2\n", "pass"), ("1\n", "not stored"), ("1\n{\n", "not stored"), ('1\n"***"\n', "not stored")],
)
def test_rows_count_only_if_all_are_there(tmp_path, text, expected):
    (tmp_path / "cells").mkdir()
    (tmp_path / "cells/rows.jsonl").write_text(text)
    steps = {"seen": ENDED | {"rows": {"file": "cells/rows.jsonl", "count": 2}}}
    assert verdict("seen.rows | all(it < 3)", steps, tmp_path) == expected


@pytest.mark.parametrize(
    ("that", "expected"),
    [
        ("old.latency_ms.p99 == 9 and old.errors_by_kind.timeout | default(0) == 0", "pass"),
        ("old.latency_ms.p97 | default(0) < 1", "not stored"),
        ("old.latency_ms.p95 is not defined", "not stored"),
        ("old | windows('1s') | default([]) | count == 0", "not stored"),
        ("old.added_since | default(0) == 0", "not stored"),
        ("old.unused_ms.p97 | default(0) == 0", "pass"),
    ],
)
def test_what_an_older_load_left_out_is_not_taken_for_absent(tmp_path, that, expected):
    latency = {"p50": 5, "p99": 9, "max": 10}
    load = {"hlog": "cells/a.hlog", "latency_ms": latency, "unused_ms": dict.fromkeys(latency), "errors_by_kind": {}}
    assert verdict(that, {"old": ENDED | load}, tmp_path) == expected


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [(" 0.5 ", 1, 0.5), ("3s", "5s", "3s"), ("false", True, False), ("[1, 2]", [3], [1, 2]), ("2", None, 2)],
)
def test_a_threshold_keeps_its_kind(text, old, new):
    assert converted("limit", text, old) == new


@pytest.mark.parametrize(("text", "old"), [("0,5", 1), ("inf", 1), ("true", 1), ("1", True), ("[NaN]", [1]), ("", "a")])
def test_another_kind_is_refused(text, old):
    with pytest.raises(BadInput, match="--threshold limit"):
        converted("limit", text, old)
