"""The register checker, against one that tries every order."""

import functools
import itertools
import json
import random

import pytest

from runner.judging.histories import search
from runner.judging.histories.anomaly import UNKNOWN
from runner.judging.histories.operations import MalformedHistory, events, operations
from runner.judging.histories.register import FUNCTIONS, check_registers


def check(lines, initial=None, has_time=lambda: True, warn=lambda text: None):
    text = [line if isinstance(line, str) else json.dumps(line) for line in lines]
    return check_registers(operations(events(text, "h", warn), FUNCTIONS), initial, has_time)


def written(*steps):
    """Each step is a process, a type, an `f` and a value, and perhaps more keys."""
    return [dict(zip(("process", "type", "f", "value"), step, strict=False), **(step[4:] or [{}])[0]) for step in steps]


def one_by_one(*calls, **more):
    return written(*((0, kind, f, value, more) for f, value in calls for kind in ("invoke", "ok")))


def by_every_order(lines, initial):
    """It shares no code with the checker."""
    started, calls = {}, []
    for number, line in enumerate(lines):
        at = line.get("time", number)
        if line["type"] == "invoke":
            started[line["process"]] = at, line["f"], line["value"]
            continue
        began, f, value = started.pop(line["process"])
        if line["type"] == "ok":
            calls.append((began, at, f, line["value"]))
        elif line["type"] == "info":
            started[object()] = began, f, value
    calls += [(began, None, f, value) for began, f, value in started.values() if f != "read"]

    @functools.cache
    def fits(held, left):
        ends = [calls[n][1] for n in left if calls[n][1] is not None]
        if not ends:
            return True
        for n in left:
            began, _, f, value = calls[n]
            needs, leaves = {"read": (value, value), "write": (held, value)}.get(f) or value
            if began <= min(ends) and needs == held and fits(leaves, left - {n}):
                return True
        return False

    return any(
        fits(first, frozenset(range(len(calls)))) for first in ([None, *range(20)] if initial == UNKNOWN else [initial])
    )


def made_up(rng, *, unique, cas):
    """Mostly what a sound register would give, so that valid and invalid histories are both common."""
    lines, running, held, past = [], {}, None, [None]
    processes, fresh, clock = itertools.count(), itertools.count(1), 0
    size, width, has_times = rng.randint(2, 12), rng.randint(1, 5), rng.random() < 0.3

    def say(process, kind, f, value):
        nonlocal clock
        clock += rng.random() < 0.6
        lines.append(
            {"process": process, "type": kind, "f": f, "value": value} | ({"time": clock} if has_times else {})
        )

    while size or (running and rng.random() < 0.9):
        if size and len(running) < width and (not running or rng.random() < 0.6):
            f, new = rng.choice(["read", "write", "cas"][: 2 + cas]), next(fresh) if unique else rng.randint(1, 3)
            call = running[next(processes)] = {"f": f, "value": {"write": new, "cas": [rng.choice(past), new]}.get(f)}
            say(list(running)[-1], "invoke", f, call["value"])
            size -= 1
            continue
        process, call = rng.choice(list(running.items()))
        if "type" in call:
            say(process, call["type"] if rng.random() < 0.8 else "info", call["f"], call["value"])
            del running[process]
            continue
        seen = held if rng.random() < 0.75 else rng.choice(past)
        call["type"] = "fail" if call["f"] == "cas" and call["value"][0] != seen else "ok"
        if call["f"] == "read":
            call["value"] = seen
        elif call["type"] == "ok":
            past.append(held := call["value"][1] if call["f"] == "cas" else call["value"])
    return lines


@pytest.mark.parametrize("initial", [None, 1, UNKNOWN])
@pytest.mark.parametrize("cas", [False, True])
@pytest.mark.parametrize("unique", [False, True])
def test_it_agrees_with_trying_every_order(unique, cas, initial, histories=1200):
    verdicts = []
    for seed in range(histories):
        lines = made_up(random.Random(seed), unique=unique, cas=cas)
        found = check(lines, initial)
        verdicts.append(by_every_order(lines, initial))
        assert (not found.anomalies) == verdicts[-1], (seed, lines)
        assert all(each.why and 0 < len(each.operations) <= 8 for each in found.anomalies)
    assert min(verdicts.count(True), verdicts.count(False)) > histories / 50


@pytest.mark.parametrize("extra", [[], [("cas", [2, 2])]], ids=["zones", "search"])
def test_a_stale_read_is_shown_with_the_writes_around_it(extra):
    lines = one_by_one(("write", 1), ("write", 2), ("read", 1), *extra, key="k") + one_by_one(("write", 1), key="other")
    found = check(lines)
    (anomaly,) = found.anomalies
    assert (found.valid, found.ops, found.ok_by_f["write"]) == (False, 4 + len(extra), 3)
    assert [(each.key, each.f, each.value) for each in anomaly.operations[:1]] == [("k", "read", 1)]
    assert sorted(each.value for each in anomaly.operations[1:]) == [1, 2]
    assert "write of 2 had ended" in anomaly.why


def test_keys_are_apart():
    found = check(one_by_one(("write", 1), ("read", 1), key="1") + one_by_one(("read", None), key=1))
    assert (found.valid, "two registers" in found.warnings[0]) == (True, True)


@pytest.mark.parametrize(
    ("more", "warning"),
    [({}, None), ({"process": "c3"}, "h:1: operations such as"), ({"time": 0}, "count as concurrent")],
)
def test_what_weakens_the_check_is_warned_of(more, warning):
    said = []
    check([line | more for line in one_by_one(("write", 1), ("read", 1))], warn=said.append)
    assert [warning in each for each in said] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("wrote", "read", "valid"),
    [(1, 1.0, True), (1, True, False), ({"a": 1, "b": [2]}, {"b": [2], "a": 1}, True), ([0], [False], False)],
)
def test_values_compare_as_json(wrote, read, valid):
    assert check(one_by_one(("write", wrote), ("read", read))).valid is valid


@pytest.mark.parametrize(
    "lines",
    [
        [],
        one_by_one(("write", 1)),
        one_by_one(("read", None)),
        written((0, "invoke", "read", None), (0, "info", "read", 1)),
    ],
)
def test_a_history_in_which_no_write_was_read_shows_nothing(lines):
    found = check(lines)
    assert found.valid is None
    assert "shows nothing" in found.why_no_data


def hard(key):
    """Thirty writes and their reads, all open at once."""
    calls = [(n, f, n % 100) for f, first in (("write", 100), ("read", 200)) for n in range(first, first + 30)]
    lines = written(*((n, kind, f, value, {"key": key}) for kind in ("invoke", "ok") for n, f, value in calls))
    return lines + one_by_one(("write", 1), key=key)


def test_running_out_of_time_is_no_data_and_hides_no_other_keys_anomaly():
    def for_a_while():
        turns = iter(range(8))
        return lambda: next(turns, None) is not None

    found = check(hard("a"), has_time=for_a_while())
    assert (found.valid, "out of time at the key 'a'" in found.why_no_data) == (None, True)
    stale = one_by_one(("write", 1), ("read", None), key="b")
    assert check(hard("a") + stale, has_time=for_a_while()).valid is False
    assert check(one_by_one(("write", 1), ("read", 1)) * 600, has_time=lambda: False).valid is None


def test_running_out_of_memory_is_no_data(monkeypatch):
    monkeypatch.setattr(search, "MAX_STATES", 1000)
    found = check(hard("a"))
    assert (found.valid, "out of memory" in found.why_no_data) == (None, True)


def test_a_nemesis_and_empty_lines_are_passed_over():
    nemesis = {"process": "nemesis", "type": "info", "f": "start"}
    assert check([nemesis, "\r\n", *one_by_one(("write", 1), ("read", 1))]).valid is True
    others = written(("nemesis", "invoke", "kill"), (":nemesis", "ok", "kill"), ("operator", "info", "note"))
    assert check([*others, *one_by_one(("write", 1), ("read", 1))]).valid is True


def test_a_stale_read_is_not_passed_over_because_its_process_is_in_quotes():
    stale = written(("2", "invoke", "read", None), ("2", "ok", "read", 1))
    with pytest.raises(MalformedHistory, match="h:7: .* is a number in quotes"):
        check([*one_by_one(("write", 1), ("write", 2), ("read", 2)), *stale])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["", '{"process": 0, "type": "inv'], "h:2: this is not a line of JSON"),
        (['{"process": 0, "type": "invoke", "f": "write", "value": NaN}'], "h:1: this is not a line of JSON"),
        (["{:process 0}"], "EDN"),
        (["[", '{"process": 0}', "]"], "no list around them"),
        (['[{"process": 0}]'], "no list around them"),
        (["{", '"process": 0', "}"], "each event on one line"),
        (["{\u201cprocess\u201d: 0}"], "straight quotes"),
        (written((0, "invoke", "read", None, {"time": "12:00:01"})), "h:1: `time` must be a number of nanoseconds"),
        (one_by_one(("read", 1), time=5) + one_by_one(("read", 1), time=4), "4 follows 5: sort the lines"),
        (written((0, "invoke", "read", [1, None])), "looks like [key, value]"),
        (['{"process": "x"} {"process": 0}'], "h:1: this is not a line of JSON"),
        (["[1]"], "h:1: an event is a mapping"),
        (written((0, "start", "read", None)), "h:1: `type` must be"),
        (written((0, "invoke", None, None)), "h:1: `f` must be"),
        (written((0, "invoke", "add", 1)), "h:1: this model takes read, write, cas"),
        (written((0, "invoke", "write")), "h:1: this write has no `value`"),
        (written((0, "invoke", "read"), (0, "ok", "read")), "h:2: this read has no `value`"),
        (written((0, "invoke", "cas", 1)), "h:1: the `value` of a cas"),
        (written((0, "ok", "read", 1)), "h:1: process 0 completes what it did not invoke"),
        (written((0, "invoke", "read"), (0, "invoke", "read")), "h:2: process 0 invokes while"),
        (written((0, "invoke", "read"), (0, "info", "read"), (0, "invoke", "read")), "h:3: process 0 is used again"),
        (written((0, "invoke", "read"), (0, "ok", "write", 1)), "h:2: this does not complete"),
        (written((0, "invoke", "write", 1), (0, "ok", "write", 2)), "h:2: this does not complete"),
        (written((0, "invoke", "read", None, {"key": 1}), (0, "ok", "read", 1, {"key": 2})), "h:2: this does not"),
        (written((0, "invoke", "read", None, {"time": 5}), (0, "ok", "read", 1, {"time": 4})), "h:2: `time` must"),
        (one_by_one(("write", 5), ("read", "5")), "only numbers had been written"),
        (one_by_one(("write", "5"), ("read", 5)), "only text had been written"),
    ],
)
def test_a_malformed_history_is_refused(lines, message):
    with pytest.raises(MalformedHistory) as raised:
        check(lines)
    assert message in str(raised.value)
