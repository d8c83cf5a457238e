"""A load's result as users read it, and the warnings that go with its numbers."""

from collections.abc import Iterator, Sequence

from runner.load.control.breakdown import by_name, by_stage, measures, per_second
from runner.load.control.ledger import GeneratorState, Ledger
from runner.load.control.stored_summaries import write_summaries
from runner.load.control.stretches import LoggedSeconds
from runner.load.control.transport import Machine
from runner.load.control.waits import RESOLUTION_S
from runner.load.control.window import outside_window
from runner.load.histogram import Histogram
from runner.load.op import UNSENT
from runner.load.plan import LoadPlan
from runner.load.statuses import text_of_status
from runner.load.tally import Tally
from runner.results.load import Counts, Effort, LoadResult, MachineRow, TimelineRow
from runner.results.rows import Rows

SATURATED_SHARE = 0.9
LIMITED_SHARE = 0.01  # of operations that waited for a worker; fewer is a hiccup, and not a limit
OPEN_GAP_S = 0.25
LATE_MS = 5.0


def timeline_row(t_s: float, span_s: float, tally: Tally) -> TimelineRow:
    latency = tally.latency()
    return {
        "t_s": round(t_s, 6),
        "span_s": round(span_s, 6),
        "ok": tally.ok,
        "errors": tally.errors,
        "p50_ms": latency.percentile_ms(50),
        "p99_ms": latency.percentile_ms(99),
        "max_ms": latency.percentile_ms(100),
        "offered": None,
    }


def add_offered(timeline: Rows, due: Sequence[int], from_warmup: int) -> None:
    """How many operations were `due` in a second is known only at the end. The first holds the warmup's errors."""
    last = len(timeline) - 1

    def offered(second: int) -> dict[str, object]:
        count = sum(due[second : None if second == last else second + 1])
        return {"offered": count if second else count - from_warmup}

    timeline.amend(offered)


def describe(
    ledger: Ledger,
    start_s: float,
    window_s: float,
    machines: Sequence[Machine],
    timeline: Sequence[TimelineRow],
    hlog: str,
    histograms: Rows,
) -> LoadResult:
    """`start_s` is when the window opened, on the cell's clock."""
    plan, total, gaps = ledger.plan, ledger.total, ledger.gaps
    window_s = round(window_s, 6)
    # Failing fast is not being fast: with no success there is no latency to judge.
    latency = total.latency() if total.ok else Histogram()
    service_time = total.service_time if total.ok else Histogram()
    trailing_s = gaps.trailing_s(window_s)
    pauses = gaps.waits.are_reported
    # Where pauses are no part of a gap, the spacing of successes explains none.
    spacing_s = RESOLUTION_S if pauses else (window_s - trailing_s) / max(total.succeeded - 1, 1)
    usual_s = 2 * max(_usual_service_s(total), spacing_s)
    gap_open = trailing_s > max(OPEN_GAP_S, usual_s) if total.succeeded or (pauses and total.ok) else window_s > 0
    offered = total.ok + total.errors - total.from_warmup
    result: LoadResult = {
        "ops": total.ok + total.errors,
        "ok": total.ok,
        "errors": total.errors,
        "error_kinds": dict(total.kinds.most_common()),
        "error_examples": total.examples,
        "by_target": _by_target(plan, total),
        "by_status": {text_of_status(status): count for status, count in sorted(total.by_status.items())},
        "by_name": by_name(plan, total, window_s),
        "by_stage": by_stage(plan, total, start_s, window_s),
        "measures": measures(plan, total),
        "records": total.records,
        "bytes": total.bytes,
        "ended_in_window": {"ok": total.succeeded, "records": total.succeeded_records, "bytes": total.succeeded_bytes},
        "duration_s": window_s,
        "offered_per_s": per_second(offered, window_s) if plan.rate else None,
        "ops_per_s": per_second(total.succeeded, window_s),
        "throughput_mibps": per_second(total.succeeded_bytes / 2**20, window_s),
        "latency_ms": latency.summary(),
        "ok_latency_ms": total.ok_latency.summary(),
        "service_time_ms": service_time.summary(),
        "percentiles": latency.curve(),
        "longest_gap_s": round(gaps.longest_s(window_s), 6) if window_s else None,
        "gap_open": gap_open,
        "faults": gaps.faults(window_s, usual_s, gap_open),
        "window": {"start_s": round(start_s, 6), "end_s": round(start_s + window_s, 6)},
        "generator": {
            **_effort(ledger.generators, window_s),
            "processes": plan.generators,
            "lateness_ms": total.lateness.summary(),
            "concurrency_limited": total.waited + total.kinds[UNSENT] > LIMITED_SHARE * (total.ok + total.errors),
        },
        "warnings": [],
        "timeline": timeline,
        "hlog": hlog,
        "histograms": LoggedSeconds.of(histograms.link, histograms.path, start_s, window_s),
    }
    if plan.work.pushed:
        result["lag_ms"] = total.lag.summary()
    if plan.work.in_parts:  # as with latency, there is none to judge without a success
        result["first_message_ms"] = (total.first_message if total.ok else Histogram()).summary()
        result["message_gap_ms"] = (total.message_gap if total.ok else Histogram()).summary()
    if machines:
        result["machines"] = [_machine(machine, ledger, window_s) for machine in machines]
    result["warnings"] = list(dict.fromkeys(_warnings(result, ledger)))
    write_summaries(result, histograms)
    return result


def _by_target(plan: LoadPlan, total: Tally) -> dict[str, Counts]:
    rows: dict[str, Counts] = {name: {"ops": 0, "ok": 0, "errors": 0} for name in plan.work.targets}
    for index, name in enumerate(plan.work.targets):
        ok, errors = total.ok_by_target[index], total.errors_by_target[index]
        rows[name]["ops"] += ok + errors
        rows[name]["ok"] += ok
        rows[name]["errors"] += errors
    return rows


def _usual_service_s(total: Tally) -> float:
    if total.ok <= total.errors:  # the median would be that of the failures
        return 0.0
    return (total.service_time.percentile_ms(50) or 0.0) / 1000


def _effort(states: Sequence[GeneratorState], window_s: float) -> Effort:
    share = max(state.peak_share for state in states)
    if window_s:
        share = max(share, max(state.cpu_s for state in states) / window_s)
    return {
        "cpu_s": round(sum(state.cpu_s for state in states), 6),
        "cpu_share": round(share, 3),
        "saturated": share > SATURATED_SHARE and window_s >= 0.05,  # starting and stopping would fill a shorter one
        "max_rss_bytes": max((state.finished.max_rss_bytes for state in states if state.finished), default=None),
    }


def _machine(machine: Machine, ledger: Ledger, window_s: float) -> MachineRow:
    states = [ledger.generators[generator] for generator in machine.generators]
    total = ledger.machines[machine.generators[0] // ledger.plan.processes]
    ok = total.latency.count - total.errors
    return {
        **machine.facts,
        "ops": total.latency.count,
        "ok": ok,
        "errors": total.errors,
        "ops_per_s": per_second(total.succeeded, window_s),
        "latency_ms": (total.latency if ok else Histogram()).summary(),
        **_effort(states, window_s),
        "lost": any(state.lost for state in states),
    }


def _warnings(result: LoadResult, ledger: Ledger) -> Iterator[str]:
    plan, generator = ledger.plan, result["generator"]
    for state in ledger.generators:
        yield from state.finished.warnings if state.finished else ()
    if generator["saturated"]:
        what = "latency includes its own queueing" if plan.rate else "this ceiling is the generator's, not the server's"
        yield f"A generator used over {SATURATED_SHARE:.0%} of a core, so {what}. Raise `processes`."
    if generator["concurrency_limited"]:
        yield (
            "Operations waited because every worker was busy. That wait is part of `latency_ms`; "
            "`service_time_ms` leaves it out."
        )
    late_ms, p99_ms = generator["lateness_ms"]["p99"], result["latency_ms"]["p99"]
    if late_ms and p99_ms and late_ms > max(LATE_MS, p99_ms / 2) and not generator["saturated"]:
        yield (
            f"The generator itself ran late (p99 {late_ms:.3g} ms), which is much of the latency's tail. "
            "Give it a core of its own with `cpus`."
        )
    for fault in result["faults"]:
        if not fault["in_window"]:
            yield outside_window(fault["kind"], fault["target"], fault["at_s"], result["window"])
    if result["errors"] and not result["ok"]:
        yield "No operation succeeded, so there is no latency to judge."
    elif result["gap_open"] and result["ok"]:
        trailing_s = ledger.gaps.trailing_s(result["duration_s"])
        yield f"Nothing succeeded in the window's last {trailing_s:.3g} s, so that gap may be longer than measured."
