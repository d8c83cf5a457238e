"""Figures by stage, name and second, from made-up operations whose every time is known, against plain arithmetic."""

import math
import random
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest

from runner.expr import NoData, expression
from runner.load import codec
from runner.load.control.histogram_log import HELD_S, SecondsWriter
from runner.load.control.ledger import Ledger
from runner.load.control.result import describe
from runner.load.generator import backlog
from runner.load.generator.periods import Periods
from runner.load.generator.recorder import ClockWindow, Recorder
from runner.load.generator.schedule import Schedule
from runner.load.mixing import choose_entries, entry_chooser
from runner.load.op import REQUEST, SAMPLE
from runner.load.plan import LoadPlan, MixEntry, Rate, Stage, Work
from runner.load.protocol import Finished
from runner.load.tally import Tally
from runner.results.rows import Rows
from runner.results.secrets import Secrets
from tests.judging.test_again import verdicts

CLOCK = 1_048_573.1  # the monotonic clock as the window opens: soon after, it loses a digit
ON_CELL = 2.25
STAGES = (Stage("a", 0, 2.5, Rate(1, 1)), Stage("b", 2.5, 1.5, Rate(1, 2)), Stage("c", 4, 4, Rate(2, 2)))
WORK = Work(None, ("t",), names=("x", "y", "first"), entries=(MixEntry(3, (0,), 1, 0), MixEntry(1, (1, 2), 2, 0)))
PLAN = LoadPlan("mix", WORK, Rate(1, 1), duration_s=8, stages=STAGES, seed=5)


@dataclass
class Made:
    due_s: float
    latency_s: float
    name: int = 0
    ok: bool = True

    @property
    def ended_s(self):
        return self.due_s + self.latency_s


def result_of(folder, made, plan=PLAN, unsent=lambda recorder: None, window_s=None):
    window_s, drained_s = window_s or plan.duration_s, 20
    recorder = Recorder(plan, ClockWindow(CLOCK, CLOCK + window_s))
    recorder.begin(plan.warmup_s)
    for op in sorted(made, key=lambda op: op.ended_s):
        due, ended = CLOCK + op.due_s, CLOCK + op.ended_s
        if op.ok:
            recorder.samples += SAMPLE.pack(due, due, ended, 0, 0, 0, 1, 0)
            recorder.requests.samples += REQUEST.pack(due, ended, op.latency_s, op.name, 0)
        else:
            recorder.failed(due, due, ended, 0, "broken", "")
            recorder.requests.failed(due, ended, op.latency_s, op.name, 0, "broken")
    unsent(recorder)
    log = Rows(folder / "histograms.jsonl", "histograms.jsonl", Secrets())
    writer = SecondsWriter(log)
    ledger = Ledger(plan, lambda second, tally: second >= 0 and writer.add(second, tally), lambda *row: None)
    for interval in recorder.intervals(CLOCK + drained_s, last=True):
        ledger.add(0, codec.decode(codec.encode(interval)))
    ledger.finish(0, Finished(window_s, drained_s))
    writer.close()
    return describe(ledger, ON_CELL, ledger.close(None), (), [], "", log)


def assert_figures(found, made, start_s, end_s):
    due = [op for op in made if start_s <= op.due_s < end_s]
    ok, latencies = sum(op.ok for op in due), sorted(op.latency_s * 1000 for op in due)
    assert (found["ops"], found["ok"], found["errors"]) == (len(due), ok, len(due) - ok)
    ended = sum(op.ok and start_s <= op.ended_s < end_s for op in made)
    assert found["ops_per_s"] == pytest.approx(ended / (end_s - start_s))
    exact = [found["latency_ms"][key] for key in ("min", "mean", "max")]
    assert exact == pytest.approx([latencies[0], sum(latencies) / len(due), latencies[-1]], abs=1e-5)
    for percent in (5, 50, 95, 99):
        expected = latencies[math.ceil(percent * len(due) / 100) - 1]
        assert found["latency_ms"][f"p{percent:02}"] == pytest.approx(expected, rel=1e-3)


@pytest.fixture
def made():
    """From the warmup on. Many end seconds after they were due, and some after the window."""
    draw = random.Random(1)
    return [
        Made(n / 200, min(draw.lognormvariate(-3, 2), 9.001), draw.randrange(2), n < 0 or draw.random() > 0.1)
        for n in range(-200, 1600)
    ]


def evaluated(source, result):
    return expression(source).evaluate({"it": result})


def test_stages_and_names(tmp_path, made):
    result = result_of(tmp_path, made, replace(PLAN, warmup_s=1))
    for index, name in enumerate("xy"):
        named = [op for op in made if op.name == index]
        assert_figures(result["by_name"][name], named, 0, 8)
        for stage in STAGES:
            assert_figures(result["by_stage"][stage.name]["by_name"][name], named, stage.start_s, stage.end_s)
    for stage in STAGES:
        found = result["by_stage"][stage.name]
        assert_figures(found, made, stage.start_s, stage.end_s)
        assert (found["start_s"], found["end_s"]) == (ON_CELL + stage.start_s, ON_CELL + stage.end_s)
        assert (found["offered_per_s"], found["error_kinds"]) == (200, {"broken": found["errors"]})
        assert found["by_name"]["first"]["ops"] == 0
    assert result["by_stage"]["b"]["rate"] == {"from": 1, "to": 2}


def test_a_stage_that_was_cut_short_or_never_reached(tmp_path):
    stages = result_of(tmp_path, [Made(2.6, 0.1)], window_s=3)["by_stage"]
    assert (stages["b"]["end_s"], stages["b"]["ops_per_s"]) == (ON_CELL + 3, 2)
    assert stages["c"]["start_s"] == stages["c"]["end_s"] == ON_CELL + 3
    assert stages["c"]["ops_per_s"] is stages["c"]["latency_ms"]["max"] is None


def test_a_name_or_stage_that_only_failed_has_no_latency(tmp_path):
    result = result_of(tmp_path, [Made(1, 0.001, ok=False), Made(5, 0.1, name=1)])
    assert result["by_name"]["x"]["latency_ms"]["p95"] is result["by_stage"]["a"]["latency_ms"]["p95"] is None


def test_the_clocks_rounding_moves_no_operation_over_an_edge():
    start = next(at for at in 2**20 - np.arange(1, 10) / 10 if at + 1 - at < 1)
    periods = Periods(ClockWindow(start, start + 8), [replace(STAGES[0], duration_s=1), replace(STAGES[1], start_s=1)])
    due = np.array([start + 1, np.nextafter(start + 8, 0)])
    assert (periods.seconds(due).tolist(), periods.stages(due).tolist()) == ([1, 7], [1, 1])


def test_a_late_failure_of_the_warmup_is_in_the_first_stage_and_second_but_was_not_offered_there(tmp_path):
    result = result_of(tmp_path, [Made(-0.5, 6, ok=False)], replace(PLAN, warmup_s=1))
    assert (result["by_stage"]["a"]["errors"], result["by_stage"]["a"]["offered_per_s"]) == (1, 0)
    assert evaluated("it | windows('1s') | pluck(it.errors)", result) == [1, 0, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("length", [1, 3, 8])
def test_windows(tmp_path, made, length):
    windows = evaluated(f"it | windows('{length}s')", result_of(tmp_path, made, replace(PLAN, warmup_s=1)))
    assert [(each["start_s"], each["end_s"]) for each in windows] == [
        (ON_CELL + n, ON_CELL + n + length) for n in range(9 - length)
    ]
    for n, window in enumerate(windows):
        assert_figures(window, made, n, n + length)


@pytest.mark.parametrize(("a_s", "b_s", "first", "end"), [(0, 99, 0, 8), (3.25, 5.25, 1, 3), (3.26, 6.24, 2, 3)])
def test_between_takes_whole_seconds(tmp_path, made, a_s, b_s, first, end):
    found = evaluated(f"it | between({a_s}, {b_s})", result_of(tmp_path, made, replace(PLAN, warmup_s=1)))
    assert (found["start_s"], found["end_s"]) == (ON_CELL + first, ON_CELL + end)
    assert_figures(found, made, first, end)


@pytest.mark.parametrize(
    "what", ["between(3.3, 4.9)", "between(6, 3)", "between(11, 20)", "between(0, 2)", "windows('9s')"]
)
def test_too_few_seconds_are_no_data(tmp_path, what):
    with pytest.raises(NoData, match="window"):
        evaluated(f"it | {what}", result_of(tmp_path, [Made(1, 0.1)]))


def test_a_stall_in_the_last_part_of_a_second_is_in_the_last_window(tmp_path):
    made = [Made(n / 2, 0.001) for n in range(6)] + [Made(3.2, 5)]
    windows = evaluated("it | windows('2s')", result_of(tmp_path, made, window_s=3.5))
    assert [(each["end_s"] - each["start_s"], each["latency_ms"]["max"]) for each in windows] == [(2, 1), (2.5, 5000)]


@pytest.mark.parametrize("third", [[], [Made(3.5, 0.001, ok=False)]], ids=["nothing issued", "failing fast"])
@pytest.mark.parametrize("key", ["p99", "p05"])
def test_a_window_without_a_success_lets_no_limit_pass(tmp_path, third, key):
    result = result_of(tmp_path, [Made(n + 0.5, 0.001) for n in range(8) if n != 3] + third)
    assert evaluated(f"it | windows('2s') | all(it.latency_ms.{key} < 500)", result)
    with pytest.raises(NoData, match="item 4"):
        evaluated(f"it | windows('1s') | all(it.latency_ms.{key} < 500)", result)


def test_a_check_on_windows_is_not_judged_again_without_the_seconds(tmp_path):
    load = {"histograms": result_of(tmp_path, [Made(0, 0.1)])["histograms"]}
    found = verdicts("shop | windows('8s') | all(it.latency_ms.max < thresholds.limit)", 500, shop=load)
    assert found == ("fail", "it reads `shop`, which was too large to keep")


@pytest.mark.parametrize("rate", [30, 9001], ids=["one by one", "in slices"])
def test_what_was_never_sent_counts_in_its_entry_stage_and_second(tmp_path, rate):
    plan = replace(PLAN, rate=Rate(rate, rate), stages=())
    schedule, turns, choose = Schedule.of(plan, 0), range(rate + 7, 8 * rate), entry_chooser(plan)
    result = result_of(tmp_path, [], PLAN, lambda recorder: recorder.unsent(schedule, turns, CLOCK + 20, "busy", 1000))

    for stage in STAGES:
        due = [turn for turn in turns if stage.start_s <= turn / rate < stage.end_s]
        chosen = Counter(choose(1000 + turn - turns.start) for turn in due)
        found = result["by_stage"][stage.name]
        assert found["error_kinds"] == {"unsent": len(due)}
        assert {name: each["error_kinds"]["unsent"] for name, each in found["by_name"].items()} == {
            "x": chosen[0],
            "y": chosen[1],
            "first": chosen[1],
        }
    assert evaluated("it | windows('1s') | pluck(it.errors)", result) == [0, rate - 7, *[rate] * 6]


def test_a_vast_backlog_is_sampled(tmp_path):
    rate = backlog.MOST_DRAWN * 1000
    schedule = Schedule.of(replace(PLAN, rate=Rate(rate, rate), stages=()), 0)
    result = result_of(tmp_path, [], PLAN, lambda recorder: recorder.unsent(schedule, range(8 * rate), CLOCK + 20, ""))
    x, y = (result["by_name"][name]["errors"] for name in "xy")
    assert (x + y, x / y) == (8 * rate, pytest.approx(3, rel=0.05))


@pytest.mark.parametrize("seed", [0, 7, -3, 2**70])
def test_entries_are_the_same_in_bulk(seed):
    plan, seqs = replace(PLAN, seed=seed), [*range(2000), *range(2**50, 2**50 + 100)]
    assert choose_entries(plan, np.array(seqs)).tolist() == list(map(entry_chooser(plan), seqs))


def test_seconds_go_to_the_file_as_the_load_runs(tmp_path):
    log = Rows(tmp_path / "log", "log", Secrets())
    writer = SecondsWriter(log)
    for second in range(50):
        writer.add(second, Tally(succeeded=1))
    assert len(log) == 50 - HELD_S
