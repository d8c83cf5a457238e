"""What `validate` knows of a load's result. result.py and search.py make the values."""

from runner.expr.shapes import ANY, BOOLEAN, NUMBER, TEXT, Shape, list_of, mapping_of, record


def _numbers(names: str, **others: Shape) -> Shape:
    return record(**dict.fromkeys(names.split(), NUMBER), **others)


LATENCY = _numbers("min mean p50 p90 p99 p999 max")
_LATENCIES = dict.fromkeys(("latency_ms", "ok_latency_ms", "service_time_ms"), LATENCY)

OP = _numbers("seq worker random")
RESULT = _numbers(
    "ops ok errors records bytes duration_s offered_per_s ops_per_s throughput_mibps longest_gap_s",
    **_LATENCIES,
    error_kinds=mapping_of(NUMBER),
    error_examples=mapping_of(TEXT),
    by_target=mapping_of(_numbers("ops ok errors")),
    percentiles=list_of(_numbers("percentile ms")),
    gap_open=BOOLEAN,
    faults=list_of(
        _numbers(
            "at_s errors outage_s", kind=TEXT, target=TEXT, targets=list_of(TEXT), in_window=BOOLEAN, recovered=BOOLEAN
        )
    ),
    timeline=list_of(_numbers("t_s span_s ok errors p50_ms p99_ms max_ms")),
    window=_numbers("start_s end_s"),
    generator=_numbers(
        "cpu_s cpu_share max_rss_bytes processes", lateness_ms=LATENCY, saturated=BOOLEAN, concurrency_limited=BOOLEAN
    ),
    hlog=TEXT,
    warnings=list_of(TEXT),
)
MACHINES = list_of(ANY)
SEARCH = {
    "max_rate": NUMBER,
    "limited_by": TEXT,
    "trials": list_of(
        _numbers(
            "rate ops ok errors ops_per_s",
            **_LATENCIES,
            held=BOOLEAN,
            confirming=BOOLEAN,
            reason=TEXT,
            observed=mapping_of(ANY),
            generator=(RESULT.keys or {})["generator"],
            window=_numbers("start_s end_s"),
            hlog=TEXT,
        )
    ),
}
